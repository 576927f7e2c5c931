"""The messages of a request: the session so far, word for word, or else a written handoff."""

import json

from sqlalchemy import false

from kartoteka_core.clock import now
from kartoteka_core.errors import Unavailable
from kartoteka_core.storage.database import TenantRows, Transaction
from kartoteka_ingestion.schemas.search import Standing
from kartoteka_service.agent.endings import Status
from kartoteka_service.agent.loop import prompts
from kartoteka_service.agent.loop.citations import text_block
from kartoteka_service.agent.loop.context import Context
from kartoteka_service.agent.storage.store import OpenRun
from kartoteka_service.agent.storage.tables import RunRow
from kartoteka_service.agent.task import Json, Task, digest
from kartoteka_service.agent.views import is_withheld, standings, used_refs
from kartoteka_service.tools import TOOLS

LONG_SESSION_TOKENS = 40_000
HANDOFF_RUNS = 10
HANDOFF_CHARACTERS = 1500


def begin(context: Context) -> None:
    """Fix the prompt and the tools, and write the first message. It holds no document or memory."""
    conversation, task = context.run.conversation, context.task
    conversation.system = f"{prompts.RULES}\n\n{context.config.prompt}".strip()
    conversation.tools = _definitions(context)
    earlier = _session(context)
    if earlier and _can_continue(context, last := earlier[-1]):
        conversation.continues = [*last.conversation.continues, last.row.id]
        conversation.handoff = last.conversation.handoff
        conversation.handoff_sha256 = last.conversation.handoff_sha256
        conversation.tokens = last.conversation.tokens
        conversation.messages = [_request(context)]
        task.inherit(last.task)
        task.read = dict(last.task.read)
    else:
        start_afresh(context)


def start_afresh(context: Context) -> None:
    """Replace the messages with a handoff. Code writes it from task state, so it costs no request."""
    conversation, task, earlier = context.run.conversation, context.task, _session(context)
    conversation.handoff = {run.row.id: _may_repeat(context, run) for run in earlier}
    for run in earlier:
        if conversation.handoff[run.row.id]:
            task.inherit(run.task)
    conversation.handoff_sha256 = digest(_handoff(earlier, conversation.handoff))
    own = [_written([_record(task)])] if task.usage.tool_calls else []
    conversation.messages = [_request(context, *own)]
    conversation.continues, conversation.tokens = [], 0


def messages(context: Context) -> list[Json] | None:
    """None if an earlier run in them has since changed, gone, or become another person's."""
    conversation = context.run.conversation
    with context.app.core.database.read(context.tenant) as tx:
        needed = RunRow.id.in_([*conversation.handoff, *conversation.continues])
        rows = _before(context, tx).where(needed).order_by(RunRow.created_at)
        earlier = context.app.agent.store.open_all(tx, rows)
    handoff = _handoff(earlier, conversation.handoff)
    continued = [r for r in earlier if r.row.id in conversation.continues and not r.row.redacted]
    if (
        len(continued) < len(conversation.continues)
        or digest(handoff) != conversation.handoff_sha256
    ):
        return None
    first, *rest = [it for run in (*continued, context.run) for it in run.conversation.messages]
    today, *asked = first["content"]
    return [first | {"content": [today, *[text_block(handoff)] * bool(handoff), *asked]}, *rest]


def _definitions(context: Context) -> list[Json]:
    offers = context.offers().values()
    listed = {None: {name: tool.definition for name, tool in TOOLS.by_name.items()}} | {
        server: context.connections.definitions(server, context.seconds_left())
        for server in {offer.server for offer in offers if offer.server}
    }
    for offer in offers:
        if offer.name not in listed[offer.server]:
            raise Unavailable(f"The tool server {offer.server!r} has no tool {offer.name!r}.")
    own = [listed[offer.server][offer.name] for offer in offers]
    return own + prompts.runtime_tools(context.config.result_schema)


def _request(context: Context, *before: str) -> Json:
    today = f"Today is {now().astimezone(context.tenant.settings.time_zone):%A, %Y-%m-%d}."
    return {"role": "user", "content": [*map(text_block, (today, *before, context.task.input))]}


def _session(context: Context) -> list[OpenRun]:
    """The last runs before this one in its session, oldest first."""
    with context.app.core.database.read(context.tenant) as tx:
        newest = _before(context, tx).order_by(RunRow.created_at.desc()).limit(HANDOFF_RUNS)
        return context.app.agent.store.open_all(tx, newest)[::-1]


def _before(context: Context, tx: Transaction) -> TenantRows[RunRow]:
    row = context.run.row
    rows = tx.rows(RunRow).where(
        RunRow.session == row.session if row.session else false(),
        RunRow.subject_id == row.subject_id,
        RunRow.created_at < row.created_at,
    )
    return rows if row.subject_id else rows.where(RunRow.key_id == row.key_id)


def _can_continue(context: Context, last: OpenRun) -> bool:
    """Only while all that the model would see again is still true, and still open to the caller."""
    theirs, ours = last.conversation, context.run.conversation
    sources = standings(context.app.library, context.principal, last.task.sources)
    return (
        last.row.status == Status.COMPLETED
        and last.row.agent_version == context.run.row.agent_version
        and (theirs.system, theirs.tools) == (ours.system, ours.tools)
        and theirs.tokens <= min(LONG_SESSION_TOKENS, context.task.budget.tokens // 4)
        and _may_repeat(context, last)
        and set(sources.values()) <= {Standing.CURRENT}
    )


def _may_repeat(context: Context, earlier: OpenRun) -> bool:
    withheld = is_withheld(context.app, context.principal, earlier)
    return not withheld and _memories_hold(context, earlier.task)


def _memories_hold(context: Context, earlier: Task) -> bool:
    """Whether none that it recalled has since been deleted, corrected or superseded."""
    if not earlier.recalled or not context.has_memory:
        return not earlier.recalled
    found = context.app.memories.records.many(context.principal, [*earlier.recalled])
    return earlier.recalled == {it.id: digest(it.text) for it in found if it.status == "active"}


def _handoff(earlier: list[OpenRun], whole: dict[str, bool]) -> str:
    records = [
        _record(run.task) if whole[run.row.id] else {"goal": _short(run.task.input)}
        for run in earlier
        if run.row.id in whole
    ]
    return _written(records) if records else ""


def _written(records: list[Json]) -> str:
    return f"{prompts.HANDOFF}\n{json.dumps(records, ensure_ascii=False)}"


def _record(task: Task) -> Json:
    record = {
        "goal": _short(task.input),
        "user_answers": [[_short(it.question), _short(it.answer)] for it in task.exchanges],
        "findings": _short(task.answer or ""),
        "references": {ref: task.sources[ref].title for ref in sorted(used_refs(task))},
        "actions": [
            [step.tool, _short(json.dumps(step.arguments, ensure_ascii=False)), step.outcome]
            for step in task.steps
            if step.writes and step.tool not in TOOLS.by_name
        ],
        "open_questions": _short(task.question or ""),
    }
    return {name: value for name, value in record.items() if value}


def _short(text: str) -> str:
    return text if len(text) <= HANDOFF_CHARACTERS else f"{text[:HANDOFF_CHARACTERS]}…"
