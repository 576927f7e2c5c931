"""What the state of a subject allows."""

from collections.abc import Iterator
from contextlib import contextmanager

from kartoteka_core.core import Core
from kartoteka_core.errors import Conflict, NotFound
from kartoteka_core.people.subjects import GONE, Subject, SubjectRow
from kartoteka_core.storage.database import Transaction, Values
from kartoteka_core.tenancy.principal import Principal, Tenant
from kartoteka_memory.cache import Cache, Dossier
from kartoteka_memory.shelf import Shelf, state_of
from kartoteka_memory.tables import MemoryRow

NO_SUCH_MEMORY = "There is no such memory. List or recall the person's memories to find its id."


def require_open(row: SubjectRow | Values) -> None:
    """For whatever adds to a person's memories."""
    if row.erasing:
        raise Conflict(GONE)
    if row.restricted:
        raise Conflict("Processing of this person's data is restricted, so nothing was stored.")
    if row.memory_off:
        raise Conflict("This person has switched memory off, so nothing was stored.")


def is_frozen(row: SubjectRow) -> bool:
    return row.hold is not None or row.restricted


def require_unfrozen(row: SubjectRow) -> None:
    """For whatever takes something away."""
    if is_frozen(row):
        cause = "restricted" if row.hold is None else "under a legal hold"
        raise Conflict(f"This person's data is {cause}, and must stay. Ask your privacy officer.")


class Access:
    def __init__(self, core: Core, cache: Cache) -> None:
        self._core, self._cache = core, cache

    @contextmanager
    def reading(
        self,
        tenant: Tenant,
        subject: Subject | None,
        *,
        recalling: bool = False,
        model: str | None = None,
    ) -> Iterator[Dossier]:
        """The subject's dossier, or an empty one if there is nothing that may be shown."""
        if subject is not None:
            with self._core.database.read(tenant) as tx:
                if (revision := _revision(tx, subject, recalling)) is not None:
                    with self._cache.open(Shelf(tx, subject), revision, model) as dossier:
                        yield dossier
                    return
        yield Dossier(tenant.id)

    def owner(self, principal: Principal, memory_id: str) -> Subject:
        """Whose memory it is. One that the principal can't reach does not exist."""
        with self._core.database.read(principal.tenant) as tx:
            found = tx.rows(MemoryRow).where(MemoryRow.id == memory_id).values(MemoryRow.subject_id)
        subjects = self._core.subjects
        reached = found and subjects.reaches(principal, found[0][0])
        if reached and (subject := subjects.by_id(principal.tenant, found[0][0])):
            return subject
        raise NotFound(NO_SUCH_MEMORY)


def _revision(tx: Transaction, subject: Subject, recalling: bool) -> int | None:
    state = state_of(tx, subject.id)
    if state is None or state.erasing or (recalling and (state.restricted or state.memory_off)):
        return None
    return int(state.revision)
