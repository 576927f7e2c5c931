"""What a search can be narrowed by, as opaque labels. The index and the check in SQL share them."""

from itertools import accumulate

from kartoteka_core.clock import now
from kartoteka_core.tenancy.principal import Principal
from kartoteka_core.text.analysis import fold
from kartoteka_ingestion.index.base import DRAFT, PUBLISHED, Narrowing, label
from kartoteka_ingestion.schemas.search import Filter, SearchRequest
from kartoteka_ingestion.store.access import admitting
from kartoteka_ingestion.store.sealed import Card

_NO_FILTER = Filter()


def labels_of(collection: str, path: str, audience: str, draft: bool, card: Card) -> list[str]:
    folders = accumulate(path.split("/")[:-1], lambda above, name: f"{above}/{name}")
    language = _language(card.language or "")
    described = [
        *(("tag", tag) for tag in card.tags),
        *(("folder", folder) for folder in folders),
        ("owner", card.owner),
        ("language", language),
        ("language", language.partition("-")[0]),
    ]
    labels = {label(kind, fold(value)) for kind, value in described if value}
    labels |= {label("collection", collection), label("audience", audience)}
    # Counting words over the points that have a label is far quicker than over those that lack one.
    return sorted(labels | ({DRAFT} if draft else {PUBLISHED, label("published for", audience)}))


def narrowing_for(request: SearchRequest, principal: Principal, audiences: str) -> Narrowing:
    wanted = request.filter or _NO_FILTER
    described = [
        *(("tag", tag) for tag in wanted.tags),
        ("folder", (wanted.folder or "").strip("/")),
        ("owner", wanted.owner),
        ("language", _language(wanted.language or "")),
    ]
    needed = [[label(kind, fold(value))] for kind, value in described if value]
    if request.collections:
        needed.append([label("collection", name) for name in request.collections])
    own = admitting(audiences, principal)
    at = principal.tenant.in_zone(wanted.valid_at) if wanted.valid_at else now()
    kind = "audience" if wanted.include_drafts else "published for"
    return Narrowing(
        audiences=None if own is None else [label(kind, audience) for audience in own],
        one_of_each=needed,
        with_drafts=wanted.include_drafts,
        valid_at=None if wanted.include_expired else int(at.timestamp()),
    )


def _language(tag: str) -> str:
    return tag.replace("_", "-")
