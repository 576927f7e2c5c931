"""Agents: versioned configurations, and the switches that stop them."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, field_validator, model_validator
from sqlalchemy import func

from kartoteka_core.claude import PRICES
from kartoteka_core.clock import now
from kartoteka_core.core import Core
from kartoteka_core.errors import BadParameter, NotFound
from kartoteka_core.ledger import Decision
from kartoteka_core.schemas import Page, Paging, Request, page_of
from kartoteka_core.storage.database import TenantRows, Transaction
from kartoteka_core.tenancy.principal import Permission, Principal
from kartoteka_service.agent.schemas import DEFAULT_AGENT, Budget
from kartoteka_service.agent.storage.tables import AgentVersionRow, KillSwitchRow
from kartoteka_service.agent.toolbox.offers import Autonomy, Toolbox, short_name

ALL_AGENTS = "*"
SWITCHED = "agent.switched"


class AgentConfig(Request):
    model: str = Field("claude-sonnet-5-6", description=f"One of {', '.join(PRICES)}.")
    effort: Literal["low", "medium", "high", "xhigh", "max"] = "medium"
    prompt: str = Field("", max_length=20_000, description="Its job, added to the standing rules.")
    tools: list[str] = Field(
        ["search_procedures", "read_reference", "outline_document", "recall"],
        max_length=50,
        description="Kartoteka's own by name, and outside ones as `server/tool`.",
    )
    autonomy: Autonomy = "read_only"
    requires: list[str] = Field([], description="Tools that must succeed for a run to complete.")
    budget: Budget = Budget()
    approval_seconds: int = Field(86_400, ge=1, le=30 * 86_400, description="Until one expires.")
    result_schema: dict[str, Any] | None = Field(None, description="JSON Schema of an object.")

    @field_validator("model")
    @classmethod
    def _priced(cls, model: str) -> str:
        if model not in PRICES:
            raise ValueError(f"must be one whose price is known: {', '.join(PRICES)}")
        return model

    @field_validator("result_schema")
    @classmethod
    def _checkable(cls, schema: dict[str, Any] | None) -> dict[str, Any] | None:
        if schema is None:
            return None
        from jsonschema import Draft202012Validator, SchemaError

        try:
            Draft202012Validator.check_schema(schema)
        except SchemaError as error:
            raise ValueError(f"is not a JSON Schema, at {error.json_path}") from None
        if schema.get("type") != "object":
            raise ValueError('must have "type": "object"')
        if not schema.keys().isdisjoint(("oneOf", "anyOf", "allOf")):
            raise ValueError(
                "can't have oneOf, anyOf or allOf at the top; Claude refuses them there"
            )
        if keyword := next(_costly(schema), None):
            raise ValueError(f"can't use {keyword}; write the schema out, and use enum")
        return schema

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len({*map(short_name, self.tools)}) < len(self.tools):
            raise ValueError("tools: two have the same name")
        if not set(self.requires) <= set(self.tools):
            raise ValueError("requires: each must be in `tools`, written the same way")
        return self


def _costly(schema: object) -> Iterator[str]:
    """A regular expression or a reference could stall the server for every tenant."""
    if isinstance(schema, list):
        for inner in schema:
            yield from _costly(inner)
    elif isinstance(schema, dict):
        for key, inner in schema.items():
            if key in ("pattern", "$ref", "$dynamicRef") and isinstance(inner, str):
                yield key
            yield from [key] if key == "patternProperties" else _costly(inner)


class Agent(BaseModel):
    name: str
    version: int = Field(description="0 is the default agent as it is built in.")
    config: AgentConfig
    stopped: bool = Field(description="By its own kill switch, or by the tenant's.")
    created_at: datetime | None


class Rollback(Request):
    version: int | None = Field(None, ge=0, lt=2**31, description="By default, the one before.")


class KillSwitch(Request):
    stopped: bool


class Agents:
    def __init__(self, core: Core, toolbox: Toolbox) -> None:
        self._core, self._toolbox = core, toolbox
        core.ledger.on(SWITCHED, _apply_switches)

    def get(self, principal: Principal, name: str) -> Agent:
        principal.require(Permission.ADMINISTER)
        with self._core.database.read(principal.tenant) as tx:
            return find(tx, name)

    def page(self, principal: Principal, paging: Paging) -> Page[Agent]:
        principal.require(Permission.ADMINISTER)
        with self._core.database.read(principal.tenant) as tx:
            stored = tx.rows(AgentVersionRow).values(func.distinct(AgentVersionRow.name))
            names = sorted({DEFAULT_AGENT, *(row[0] for row in stored)})
            following = [name for name in names if name > (paging.cursor or "")]
            return page_of(following, paging, lambda name: find(tx, name), str)

    def versions(self, principal: Principal, name: str, paging: Paging) -> Page[Agent]:
        """Newest first."""
        numbers = range(self.get(principal, name).version, -(name == DEFAULT_AGENT), -1)
        labels = [*map(str, numbers)]
        skipped = labels.index(paging.cursor) + 1 if paging.cursor in labels else 0
        with self._core.database.read(principal.tenant) as tx:
            return page_of(numbers[skipped:], paging, lambda it: find(tx, name, it), str)

    def save(self, principal: Principal, name: str, config: AgentConfig) -> Agent:
        """A new version, unless nothing has changed."""
        principal.require(Permission.ADMINISTER)
        self._toolbox.check(principal.tenant, config.tools, config.autonomy)
        with self._core.database.write(principal.tenant) as tx:
            return self._add(tx, principal, name, config)

    def roll_back(self, principal: Principal, name: str, request: Rollback) -> Agent:
        """The earlier configuration becomes the newest version, so no run's version changes."""
        principal.require(Permission.ADMINISTER)
        with self._core.database.write(principal.tenant) as tx:
            version = request.version
            if version is None:  # A second rollback goes further back, and not to what was left.
                version = _origin(tx, name, find(tx, name).version) - 1
            if version < (name != DEFAULT_AGENT):
                raise BadParameter("version: this agent has no version as early as that.")
            config = find(tx, name, version).config
            return self._add(tx, principal, name, config, _origin(tx, name, version))

    def kill_switch(self, principal: Principal) -> KillSwitch:
        principal.require(Permission.ADMINISTER)
        with self._core.database.read(principal.tenant) as tx:
            return KillSwitch(stopped=is_stopped(tx, ALL_AGENTS))

    def switch(self, principal: Principal, name: str, switch: KillSwitch) -> KillSwitch:
        """Stop or start one agent, or `ALL_AGENTS`, in a way that a restore doesn't undo."""
        principal.require(Permission.ADMINISTER)
        with self._core.database.write(principal.tenant) as tx:
            if name != ALL_AGENTS:
                find(tx, name)
            action = "agent.stop" if switch.stopped else "agent.start"
            self._core.audit.change(tx, principal, action, target=name)
            decision = Decision(SWITCHED, f"agent/{name}", payload=b"stop" * switch.stopped)
            self._core.ledger.decide(tx, [decision])
        return switch

    def _add(
        self,
        tx: Transaction,
        principal: Principal,
        name: str,
        config: AgentConfig,
        restored_from: int | None = None,
    ) -> Agent:
        last, text = _versions(tx, name).first(), config.model_dump_json()
        if last is None or last.config != text:
            version = last.version + 1 if last else 1
            row = AgentVersionRow(name=name, version=version, config=text, created_at=now())
            row.restored_from = restored_from
            tx.add(row)
            self._core.audit.change(tx, principal, "agent.save", target=name, count=version)
        return find(tx, name)


def find(tx: Transaction, name: str, version: int | None = None) -> Agent:
    """The newest version, or the one with this number."""
    rows = _versions(tx, name)
    row = (rows if version is None else rows.where(AgentVersionRow.version == version)).first()
    if row is None and (name != DEFAULT_AGENT or version):
        raise NotFound("There is no such agent or version. `kartoteka agents list` shows them.")
    return Agent(
        name=name,
        version=row.version if row else 0,
        config=AgentConfig.model_validate_json(row.config) if row else AgentConfig(),
        stopped=is_stopped(tx, name),
        created_at=row.created_at if row else None,
    )


def is_stopped(tx: Transaction, name: str) -> bool:
    return bool(tx.rows(KillSwitchRow).where(KillSwitchRow.agent.in_([name, ALL_AGENTS])).count())


def _versions(tx: Transaction, name: str) -> TenantRows[AgentVersionRow]:
    named = tx.rows(AgentVersionRow).where(AgentVersionRow.name == name)
    return named.order_by(AgentVersionRow.version.desc())


def _origin(tx: Transaction, name: str, version: int) -> int:
    row = _versions(tx, name).where(AgentVersionRow.version == version).first()
    return version if row is None or row.restored_from is None else row.restored_from


def _apply_switches(tx: Transaction, decisions: Sequence[Decision]) -> None:
    for decision in decisions:
        name = decision.target.removeprefix("agent/")
        tx.rows(KillSwitchRow).where(KillSwitchRow.agent == name).delete()
        if decision.payload:
            tx.rows(KillSwitchRow).insert([{"agent": name}])
