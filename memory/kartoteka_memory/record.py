"""A memory as it is sealed. Fields are stored by position, so a new one goes last."""

import hashlib
import re
import unicodedata
from collections.abc import Callable
from datetime import date, datetime, timedelta
from typing import Self

import msgspec
from msgspec.structs import replace

from kartoteka_core.tenancy.principal import Tenant
from kartoteka_memory.schemas import MemoryKind, Origin

TRUST: dict[Origin, int] = {"external": 0, "agent": 1, "user": 2}

# Punctuation counts only inside a word or a number: "1.5" is not "15", nor "-5" "5".
_LOOSE_PUNCTUATION = re.compile(r"""(?<!\w)[.,;:!"'„”“…]+(?!\d)|[.,;:!"'„”“…]+(?!\w)""")


class Frozen(msgspec.Struct, frozen=True, array_like=True, gc=False):
    pass


class Support(Frozen, frozen=True):
    id: str
    quote: str | None


class Days(Frozen, frozen=True):
    text: str
    start: date
    end: date


class Statement(Frozen, frozen=True):
    """One occasion on which a memory was said. An episode has one; a fact may gain more."""

    at: datetime
    key_id: str
    session: str | None = None
    speaker: str | None = None
    source: str | None = None
    metadata: str | None = None
    """As JSON."""
    expires_at: datetime | None = None
    evidence: tuple[Support, ...] = ()
    replaces: tuple[str, ...] = ()


class Record(Frozen, frozen=True):
    id: str
    position: int
    """Its place in the order in which the subject's memories arrived."""
    created_at: datetime
    kind: MemoryKind
    origin: Origin
    text: str
    wording: bytes
    """Equal for facts or procedures that say the same in the same words."""
    statements: tuple[Statement, ...]
    """In the order of their times."""
    topic: str | None = None
    resource: str | None = None
    dates: tuple[Days, ...] = ()
    quarantined: bool = False
    ended_at: datetime | None = None
    """When it was superseded by a fact that has since expired."""
    in_ledger: bool = False
    """The ledger holds a copy, which has to follow every later deletion."""
    split_off: bool = False
    """Its statements were another record's, which is where an older archive has them."""

    @property
    def first_at(self) -> datetime:
        return self.statements[0].at

    @property
    def last_at(self) -> datetime:
        return self.statements[-1].at

    @property
    def expires_at(self) -> datetime | None:
        """As it was last stated. A repeat drawn from a short-lived chat can only prolong it."""
        if len(self.statements) == 1:
            return self.statements[0].expires_at
        stated = [one for one in self.statements if not one.evidence][-1:]
        ends = [one.expires_at for one in self.statements if one.evidence or one in stated]
        return None if None in ends else max(filter(None, ends))

    @property
    def trust(self) -> int:
        return TRUST[self.origin]

    @property
    def evidence(self) -> list[Support]:
        return [support for statement in self.statements for support in statement.evidence]

    @property
    def replaces(self) -> set[str]:
        return {other for one in self.statements for other in one.replaces if other != self.id}

    def kept_until(self, tenant: Tenant) -> datetime | None:
        """The earlier of its own expiry and the end of the tenant's retention."""
        days = tenant.settings.retention_days.get(self.kind)
        if days is None:
            return self.expires_at
        retained = self.last_at + timedelta(days)
        return min(retained, self.expires_at or retained)

    def expired(self, tenant: Tenant, moment: datetime) -> bool:
        until = self.kept_until(tenant)
        return until is not None and until <= moment

    def supported_by(self, holds: Callable[[Support], bool]) -> Self | None:
        """What is left of it when only some evidence holds: nothing, if it rested on the rest."""
        statements = []
        for statement in self.statements:
            evidence = tuple(filter(holds, statement.evidence))
            if evidence or not statement.evidence:
                statements.append(replace(statement, evidence=evidence))
        return replace(self, statements=tuple(statements)) if statements else None


def plain(text: str) -> str:
    """The text, apart from letter case and white space."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().replace("’", "'").split())


def wording_of(kind: MemoryKind, text: str) -> bytes:
    if kind == "episode":
        return b""
    words = " ".join(_LOOSE_PUNCTUATION.sub(" ", plain(text)).split())
    return hashlib.blake2b(words.encode(), digest_size=16).digest()


def quotes(quote: str, text: str) -> bool:
    return plain(quote) in plain(text)
