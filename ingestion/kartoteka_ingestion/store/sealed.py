"""A version's text, sealed under a key of its own, so that deleting the row deletes the text.

SQLite overwrites a deleted row, but not the copies of it that rebalancing left in other pages. It
never moves the part of a row that lies in overflow pages, though. So the key stands behind a
page's worth of padding: it has one copy on disk, and what else survives can't be opened.
"""

import zlib
from datetime import datetime
from typing import Any, Self

import msgspec
from pydantic import BaseModel
from sqlalchemy import LargeBinary, func

from kartoteka_core.sealing import Seal, new_key
from kartoteka_ingestion.parsed import ParsedDocument, Range
from kartoteka_ingestion.schemas.documents import DocumentOptions
from kartoteka_ingestion.store.tables import VersionRow

PAGE_BYTES = 4096
KEY_BYTES = 32

Gates = list[list[str]]
"""A key passes a gate with any one of its groups, and must pass them all."""

_BODY = msgspec.json.Decoder(ParsedDocument)


def padded_key() -> bytes:
    return bytes(PAGE_BYTES) + new_key()


def bare_key(shared: bool) -> Any:
    """A version's key without its padding. In PostgreSQL it is sealed, and can only be read whole."""
    return (
        VersionRow.key if shared else func.substr(VersionRow.key, PAGE_BYTES + 1, type_=LargeBinary)
    )


def seal_of(padded: bytes, row_id: str) -> Seal:
    return Seal(padded[-KEY_BYTES:], row_id)


class Card(BaseModel):
    """What a hit shows of its document, and what a filter asks about."""

    title: str
    url: str | None
    anchors: bool
    """Whether the page at `url` has the document's heading anchors."""
    tags: list[str]
    owner: str | None
    language: str | None
    parents: list[str]


class Stated(BaseModel):
    """What front matter has said, in this version or, for a restriction, in an earlier one."""

    gates: Gates = []
    draft: bool = False
    tags: list[str] = []
    owner: str | None = None
    language: str | None = None
    valid_from: str | None = None
    valid_until: str | None = None
    review_by: str | None = None
    page_id: str | None = None
    """The name that a site generator gives the page in place of its file's."""


class Setting(BaseModel):
    """When an option was set by hand, and the groups of who set it. None stands for all."""

    at: datetime
    groups: frozenset[str] | None


class Origin(BaseModel):
    """All that a document's card, audience and dates are worked out from."""

    options: DocumentOptions = DocumentOptions()
    by_hand: dict[str, Setting] = {}
    """An upload that was sent earlier leaves these options alone."""
    stated: Stated = Stated()
    carried: Gates = []
    """Restrictions that came with it from another path."""
    title: str = ""
    """The one that the file gives, if any."""
    sketch: list[int] = []
    warnings: list[str] = []


class Excerpt(BaseModel):
    heading_path: list[str]
    anchor: str | None
    lead: str
    text: str
    units: list[tuple[int, int]]
    """The spans of the text that a snippet takes whole."""
    lines: Range | None
    pages: Range | None


class Gist(msgspec.Struct, array_like=True, gc=False):
    """What the content report needs of every document."""

    phrases: bytes
    links: list[tuple[str, str, Range | None]]
    """The text and target of each, with the lines of its passage."""
    anchors: list[str]


_GIST = msgspec.msgpack.Decoder(Gist)


class Envelope:
    """Seals and opens the parts of one version."""

    def __init__(self, key: bytes, version_id: str) -> None:
        self._seal = seal_of(key, version_id)

    @classmethod
    def of(cls, version: VersionRow) -> Self:
        return cls(version.key, version.id)

    def close(self, part: Card | Origin | Excerpt) -> bytes:
        return self._seal.close(part.model_dump_json().encode(), type(part).__name__)

    def close_body(self, body: ParsedDocument) -> bytes:
        return self._seal.close(zlib.compress(msgspec.json.encode(body), 1), "Body")

    def close_gist(self, gist: Gist) -> bytes:
        return self._seal.close(msgspec.msgpack.encode(gist), "Gist")

    def gist(self, sealed: bytes) -> Gist:
        return _GIST.decode(self._seal.open(sealed, "Gist"))

    def card(self, sealed: bytes) -> Card:
        return Card.model_validate_json(self._seal.open(sealed, "Card"))

    def origin(self, sealed: bytes) -> Origin:
        return Origin.model_validate_json(self._seal.open(sealed, "Origin"))

    def excerpt(self, sealed: bytes) -> Excerpt:
        return Excerpt.model_validate_json(self._seal.open(sealed, "Excerpt"))

    def body(self, sealed: bytes) -> ParsedDocument:
        return _BODY.decode(self.body_json(sealed))

    def body_json(self, sealed: bytes) -> bytes:
        return zlib.decompress(self._seal.open(sealed, "Body"))


def card_of(version: VersionRow) -> Card:
    return Envelope.of(version).card(version.card)


def origin_of(version: VersionRow) -> Origin:
    return Envelope.of(version).origin(version.origin)


def body_of(version: VersionRow) -> ParsedDocument:
    """Call it inside the transaction that found the row. The title is "" if none was stated."""
    return Envelope.of(version).body(version.body)
