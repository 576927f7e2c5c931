"""Anthropic's memory tool, kept in Kartoteka. Give a `MemoryTool` to the SDK's tool runner."""

from anthropic.lib.tools import BetaBuiltinFunctionTool
from anthropic.tools import ToolError
from anthropic.types.beta import BetaMemoryTool20250818Param

from kartoteka.connection import Connection
from kartoteka.errors import KartotekaError
from kartoteka.tokens import Toolbox


class MemoryTool(BetaBuiltinFunctionTool):
    def __init__(self, client: Connection, subject: str | None = None) -> None:
        """`subject` may be left out when the client's key or token is bound to one."""
        self._client, self._toolbox = client, Toolbox(client, subject, groups=[])

    def to_dict(self) -> BetaMemoryTool20250818Param:
        return {"type": "memory_20250818", "name": "memory"}

    def call(self, input: object) -> str:
        """Run one command. The server checks it, and Claude is told why when it is refused."""
        steps = self._toolbox.send("POST", "/v1/memory-tool", once=True, json={"input": input})
        try:
            return str(self._client._carry_out(steps)["content"])
        except KartotekaError as error:
            raise ToolError(error.detail) from error
