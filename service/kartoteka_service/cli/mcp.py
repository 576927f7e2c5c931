"""`kartoteka mcp`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from kartoteka_service.cli.options import SeveralValues
from kartoteka_service.cli.output import Json
from kartoteka_service.cli.session import Tenant, connect, load_settings

if TYPE_CHECKING:
    from kartoteka import Client

app = typer.Typer()


@app.command(cls=SeveralValues)
def mcp(
    tenant: Tenant = None,
    subject: Annotated[
        str | None, typer.Option(help="The person whose memory the model may use.")
    ] = None,
    group: Annotated[
        list[str] | None, typer.Option(help="A group whose documents it sees. Repeatable.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Serve the tools to an MCP client on standard input and output.

    With KARTOTEKA_KEY the model has that key's rights. Without it, it sees only the documents
    that are open to everyone, and those of each --group.
    """
    from kartoteka_service.mcp_server.over_stdio import serve

    settings = load_settings()
    key = settings.key.get_secret_value() if settings.key else None
    groups = group if key else group or []
    token = None

    @contextmanager
    def as_the_model() -> Iterator["Client"]:
        nonlocal token
        with connect(tenant, key=key, settings=settings) as client:
            token = client.token(subject, groups, renews=token).token
            client.http.headers["Authorization"] = f"Bearer {token}"
            yield client

    # A wrong tenant or key is an error now, not at the model's first call.
    with as_the_model():
        pass
    serve(as_the_model)
