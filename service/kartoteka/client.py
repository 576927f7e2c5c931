"""The two clients. Each action is written once, in the module of its topic."""

from typing import TYPE_CHECKING

from kartoteka.administration import AdministrationActions
from kartoteka.connection import AsyncConnection, Connection
from kartoteka.documents import DocumentActions
from kartoteka.editing import EditingActions
from kartoteka.memories import MemoryActions
from kartoteka.privacy import PrivacyActions
from kartoteka.runs import RunActions
from kartoteka.tokens import TokenActions, Toolbox

if TYPE_CHECKING:
    from kartoteka.anthropic_tools import AsyncTool, Tool


class Actions(
    AdministrationActions,
    DocumentActions,
    EditingActions,
    MemoryActions,
    PrivacyActions,
    RunActions,
    TokenActions,
):
    pass


class Client(Connection, Actions):
    """A Kartoteka server, as one key sees it. Threads may share it."""

    def tools(self, subject: str | None = None, groups: list[str] | None = None) -> list["Tool"]:
        """Tools for the anthropic SDK's tool runner. With a subject, they reach that memory too."""
        from kartoteka.anthropic_tools import Tool

        toolbox = Toolbox(self, subject, groups)
        return [Tool(it, toolbox, self._carry_out) for it in self._carry_out(toolbox.definitions())]


class AsyncClient(AsyncConnection, Actions):
    """The same methods as `Client`, to be awaited. Lists are read with `async for`."""

    async def tools(
        self, subject: str | None = None, groups: list[str] | None = None
    ) -> list["AsyncTool"]:
        """Tools for the tool runner of `AsyncAnthropic`."""
        from kartoteka.anthropic_tools import AsyncTool

        toolbox = Toolbox(self, subject, groups)
        definitions = await self._carry_out(toolbox.definitions())
        return [AsyncTool(it, toolbox, self._carry_out) for it in definitions]
