"""Runs a tool, Kartoteka's own or an outside one, with the caller's rights and in its time."""

from functools import partial

from pydantic import BaseModel

from kartoteka_core.errors import Conflict, Unavailable
from kartoteka_service.agent.endings import End
from kartoteka_service.agent.loop.citations import blocks_of, note_shown, text_block
from kartoteka_service.agent.loop.context import Context, within
from kartoteka_service.agent.schemas import Step
from kartoteka_service.agent.task import Call, Json
from kartoteka_service.agent.toolbox.connections import Result
from kartoteka_service.agent.toolbox.offers import Offer
from kartoteka_service.agent.views import memory_digests
from kartoteka_service.privacy.recipients import SENT_TO_TOOL
from kartoteka_service.tools import TOOLS, ToolCall
from kartoteka_service.tools.memory import Forgotten, Recollections, Stored


def act(context: Context, offer: Offer, call: Call, step: Step) -> list[Json]:
    if offer.server is None:
        _start(context, step)
        return blocks_of(use_own(context, call.tool, call.arguments, step))
    context.connections.open(offer.server, context.seconds_left())
    require_time_for(context, offer)
    _start(context, step)
    proposal = context.task.proposals.get(call.approval_id or "")
    extra = {
        # A first try may have taken effect without showing it, so a second has the same key.
        "idempotency_key": f"{context.run.row.id}-{context.task.like(call)[0]}",
        "resource_version": proposal.resource_version if proposal else None,
    }
    result = use_outside(context, offer, call.tool, call.arguments, extra)
    if any(result.fields.get(name) != value for name, value in offer.declared.done_when.items()):
        raise Conflict(f"The result doesn't show it done: {result.text}")
    step.outcome = "done"
    return [text_block(result.text)]


def require_time_for(context: Context, offer: Offer) -> None:
    """An outside action that the budget cut short would have an unknown outcome."""
    if offer.server and offer.declared.writes and context.seconds_left() < offer.declared.seconds:
        raise End("budget_seconds", f"Too little is left to start {offer.name}.")


def _start(context: Context, step: Step) -> None:
    """From this commit until its result is saved, a crash leaves the action marked as unknown."""
    step.outcome = "unknown"
    try:
        if step.writes:
            context.checkpoint()
        context.seconds_left()
    except End:
        step.outcome = "not_run"
        raise


def use_own(context: Context, name: str, arguments: Json, step: Step) -> BaseModel:
    tool, task = TOOLS.by_name[name], context.task
    call = ToolCall(context.app, context.principal, read_outside=task.read_outside)
    try:
        result = within(
            min(tool.seconds, context.seconds_left()), lambda: tool.call(call, arguments)
        )
    except TimeoutError:
        raise Unavailable(f"{name} did not answer in time.") from None
    note_shown(task, result)
    step.outcome = "done"
    _note_memories(context, result)
    return result


def _note_memories(context: Context, result: BaseModel) -> None:
    """The run's text is shown for as long as these stay as they are."""
    task, stored = context.task, partial(memory_digests, context.app, context.tenant, context.run)
    if isinstance(result, Forgotten):
        # The person has yet to be told that it is done, but no later run may be sent its text.
        before, task.memories = task.memories, stored(task.memories)
        task.recalled |= {one: before[one] for one in before.keys() - task.memories.keys()}
    elif isinstance(result, Recollections | Stored):
        ids = [one.id for one in ([result] if isinstance(result, Stored) else result.results)]
        task.memories = dict.fromkeys(ids, "") | stored(ids) | task.memories


def use_outside(context: Context, offer: Offer, name: str, arguments: Json, extra: Json) -> Result:
    """The server is told for whom it acts, beside the arguments, where no model can write."""
    principal, identifiers = context.principal, None
    if principal.subject_id:
        with context.app.core.database.read(context.tenant) as tx:
            row = context.app.core.subjects.present(tx, context.run.holder)
        identifiers = context.run.holder.names(row).identifiers
    caller = {
        "tenant": context.tenant.name,
        "subject": identifiers,
        "groups": sorted(principal.groups),
        "all_groups": principal.all_groups,
    }
    server, context.task.read_outside = offer.server or "", True
    if offer.declared.groups not in context.task.gates:
        context.task.gates.append(offer.declared.groups)
    context.connections.open(server, context.seconds_left())
    context.disclose(SENT_TO_TOOL, server)
    seconds = min(offer.declared.seconds, context.seconds_left())
    return context.connections.call(server, name, arguments, {"kartoteka": caller | extra}, seconds)
