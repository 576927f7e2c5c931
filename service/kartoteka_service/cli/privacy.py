"""`kartoteka export`, `erase` and `redact`."""

import json
import sys
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from kartoteka_core.errors import Kind
from kartoteka_service.cli.output import Json, confirm, note, say, show, table
from kartoteka_service.cli.receipts import Language, describe
from kartoteka_service.cli.session import Tenant, connect
from kartoteka_service.outcomes import OUTCOMES

app = typer.Typer()


@app.command()
def export(
    subject: str,
    tenant: Tenant = None,
    page: Annotated[
        Path | None, typer.Option(help="Also write a page for the person here.")
    ] = None,
    language: Language = "en",
    review: Annotated[
        bool, typer.Option("--review", help="Instead, list what to look at before release.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Print everything held on a person, as JSON."""
    body = {"subject": subject, "language": language}
    with connect(tenant) as client:
        if review:
            found = client.request("POST", "/v1/exports/review", json={"subject": subject})
            show(found, as_json, _describe_review)
            return
        exported = client.request("POST", "/v1/exports", json=body)
        if page:
            html = client.request("POST", "/v1/exports", json={**body, "format": "html"})
            page.write_text(html, encoding="utf-8")
    show(exported, True, say)
    if count := sum(map(len, exported["review"].values())):
        note(f"Records to look at before you release this: {count}. Add --review to see them.")


def _describe_review(review: dict[str, Any]) -> None:
    say("The person's records that may name others", bold=True)
    rows = [
        (one["record"], ", ".join(one["found"]) or "a subject") for one in review["third_parties"]
    ]
    table(("Record", "Names"), rows)
    _mentions("Other records that name the person", review["mentions"])
    _mentions("Other records that may mean the person", review["possible_mentions"])


@app.command()
def erase(
    subject: str,
    tenant: Tenant = None,
    alias: Annotated[
        list[str] | None, typer.Option(help="A name, e-mail or phone to search for. Repeatable.")
    ] = None,
    reason: str | None = None,
    namesakes: Annotated[
        str | None, typer.Option(help="When another subject has the name: keep or redact.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would go.")] = False,
    receipt: Annotated[Path | None, typer.Option(help="Write the signed receipt here.")] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Don't ask first.")] = False,
    as_json: Json = False,
) -> None:
    """Erase a person everywhere, for good, and get a signed receipt."""
    body = {"subject": subject, "aliases": alias, "reason": reason, "namesakes": namesakes}
    if dry_run or (not yes and sys.stdin.isatty() and not as_json):
        with connect(tenant) as client:
            preview = client.request("POST", "/v1/erasures", json={**body, "dry_run": True})
        _report(preview, as_json)
        if dry_run:
            return
    confirm("Erase this person for good?", yes)
    with connect(tenant) as client:
        erasure = client.request("POST", "/v1/erasures", json=body)
        while erasure["status"] == "pending" and not erasure["detail"]:
            time.sleep(0.5)
            erasure = client.request("GET", f"/v1/erasures/{erasure['id']}")
    _report(erasure, as_json)
    if receipt:
        receipt.write_text(json.dumps(erasure["receipt"], indent=2), encoding="utf-8")


def _report(erasure: dict[str, Any], as_json: bool) -> None:
    show(erasure, as_json, _describe_erasure)
    if erasure["detail"]:
        note(f"Not erased. {erasure['detail']}")
        sys.exit(OUTCOMES[Kind.CONFLICT].exit_code)


def _describe_erasure(erasure: dict[str, Any]) -> None:
    if erasure["receipt"]:
        describe(erasure["receipt"])
    if erasure["to_review"]:
        say("To see the records left for review, add --dry-run and each --alias to this command.")
    for request in erasure["unverified_requests"]:
        say(f"Request {request} has no identity check. It stays open until you record one.")
    for namesake in erasure["namesakes"]:
        say(f"Namesake: {namesake['subject']} ({', '.join(namesake['aliases'])})")
    if preview := erasure["preview"]:
        say("Would be erased", bold=True)
        table(("Kind", "Count"), preview["erased"].items())
        rewritten = [{**one, "text": one["after"]} for one in preview["redacted"]]
        _mentions("Would be rewritten as", rewritten)
        _mentions("Would stay, under a legal hold", preview["held"])
        _mentions(
            "Would stay for your review; `kartoteka redact` changes one", preview["to_review"]
        )
        _mentions("Would go to the editors' review list", preview["documents"])
        if not preview["searched_by_name"]:
            say("No full name is known, so mentions by name are not searched for. Add --alias.")


def _mentions(heading: str, mentions: list[dict[str, Any]]) -> None:
    if mentions:
        say(f"\n{heading}", bold=True)
        table(("Kind", "Record", "Text"), [(m["kind"], m["id"], m["text"]) for m in mentions])


@app.command()
def redact(record: str, words: list[str], tenant: Tenant = None, as_json: Json = False) -> None:
    """Take these exact words out of one record that an erasure left for review."""
    with connect(tenant) as client:
        client.request("POST", "/v1/redactions", json={"record": record, "words": words})
    show({"redacted": record}, as_json, lambda _: say(f"Redacted {record}."))
