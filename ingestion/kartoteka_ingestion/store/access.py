"""Who sees a document. Its audience is its gates, written as one canonical string."""

import json
from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache

from kartoteka_core.tenancy.principal import Permission, Principal
from kartoteka_ingestion.schemas.search import Standing
from kartoteka_ingestion.store.sealed import Gates
from kartoteka_ingestion.store.tables import DocumentRow, VersionRow

EVERYONE = "[]"


def audience_of(gates: Iterable[Iterable[str]]) -> str:
    return json.dumps(sorted({tuple(sorted(set(gate))) for gate in gates} - {()}))


def gates_of(audience: str) -> Gates:
    gates: Gates = json.loads(audience)
    return gates


def admits(audience: str, principal: Principal) -> bool:
    return principal.all_groups or audience == EVERYONE or _passes(audience, principal.groups)


@lru_cache(maxsize=20_000)
def _passes(audience: str, groups: frozenset[str]) -> bool:
    return not any(groups.isdisjoint(gate) for gate in gates_of(audience))


def admitting(audiences: str, principal: Principal) -> list[str] | None:
    """Those of a library's audiences that the principal belongs to, or None for all of them."""
    if principal.all_groups:
        return None
    known = audiences.splitlines()
    own = [audience for audience in known if admits(audience, principal)]
    return None if len(own) == len(known) else own


def may_read(principal: Principal, document: DocumentRow, version: VersionRow) -> bool:
    """Opening a document to more people does not open what it said while it was restricted."""
    return (
        admits(document.audience, principal)
        and admits(version.audience, principal)
        and (not version.draft or principal.may(Permission.WRITE_DOCUMENTS))
    )


def other_source(document: DocumentRow, source: str | None) -> str | None:
    """Why this source may not write the document, if it may not."""
    if source and document.source not in (None, source) and not document.pruned_at:
        return (
            f"This path already comes from the source {document.source!r}. Rename one of the "
            "files, use another collection, or name that source if this is the same one, moved."
        )
    return None


def standing_of(
    draft: bool, valid_from: datetime | None, valid_until: datetime | None, at: datetime
) -> Standing:
    if draft:
        return Standing.DRAFT
    if valid_until and valid_until <= at:
        return Standing.EXPIRED
    return Standing.NOT_YET_VALID if valid_from and at < valid_from else Standing.CURRENT
