"""What a store of personal data must do. Each room implements it; the service runs them in turn."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

from kartoteka_core.people.subjects import Subject, SubjectRow
from kartoteka_core.storage.database import Transaction
from kartoteka_core.storage.tables import TenantOwned
from kartoteka_core.tenancy.principal import Tenant

REDACTED = "[redacted]"


def leaves(value: Any) -> list[str]:
    """The keys, strings and whole numbers in a JSON value, any of which may name someone."""
    if isinstance(value, (str, int)):
        return [str(value)]
    items = [*value, *value.values()] if isinstance(value, dict) else value
    return [leaf for item in items for leaf in leaves(item)] if isinstance(items, list) else []


def held_ids(tx: Transaction) -> set[str]:
    """The subjects under a legal hold, whose records are never redacted."""
    held = tx.rows(SubjectRow).where(SubjectRow.hold.is_not(None))
    return {row.id for row in held.values(SubjectRow.id)}


class Person(Protocol):
    """Recognises one person in text."""

    def sift(self, texts: Sequence[str]) -> list[int]:
        """The positions of those that may name or hint at them. Far quicker than asking of each."""

    def named_in(self, text: str) -> bool:
        """By full name, e-mail address, phone number or identifier."""

    def hinted_in(self, text: str) -> bool:
        """By first name or surname alone, which may as well be someone else."""

    def redact(self, text: str) -> str:
        """The text with `REDACTED` wherever it names the person."""


@dataclass(frozen=True)
class Mention:
    """Another record that speaks of the person."""

    kind: str
    """Such as `memory` or `document`."""
    record_id: str
    holder_id: str | None
    """The subject whose record it is."""
    text: str
    """The record's text, or the part of it with the mention. For the officer; never stored."""
    certain: bool
    """`named_in` as opposed to `hinted_in`."""
    held: bool = False
    """Under a legal hold, so it is left as it is."""


@dataclass(frozen=True)
class Latest:
    total: int
    records: list[dict[str, Any]]
    """At least as many of the latest as were asked for, as an export has them."""


class PersonalStore(ABC):
    name: ClassVar[str]
    tables: ClassVar[tuple[type[TenantOwned], ...]]
    """The tables that it answers for. A test fails for a table that nobody answers for."""

    @abstractmethod
    def count(self, tx: Transaction, subject_id: str) -> dict[str, int]:
        """The subject's own records by kind: what an erasure would remove, or has missed."""

    @abstractmethod
    def export(self, tx: Transaction, subject: Subject) -> dict[str, Any]:
        """Those records as JSON values by kind, whatever their status."""

    def latest(self, tx: Transaction, subject: Subject, most: int) -> dict[str, Latest]:
        """For a timeline. A store that holds much can spare itself the rest of the export."""
        return {kind: Latest(len(some), some) for kind, some in self.export(tx, subject).items()}

    @abstractmethod
    def erase(self, tx: Transaction, subject_id: str) -> None:
        """Delete them and drop every cache of them. The subject's key is already destroyed."""

    @abstractmethod
    def mentions(self, tenant: Tenant, person: Person, but: str | None) -> list[Mention]:
        """Records that speak of the person in any field, except those of the subject `but`."""

    @abstractmethod
    def redact(self, tenant: Tenant, person: Person, mentions: list[Mention]) -> None:
        """Take the person out of these of its mentions, vectors included, through the ledger."""

    @abstractmethod
    def erase_tenant(self, tenant_id: str) -> None:
        """Remove what it keeps of the tenant outside SQL, whose rows are already gone."""
