"""The library's part in an erasure. Documents are nobody's own records, but they name people."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

import msgspec
from pydantic import BaseModel
from sqlalchemy import bindparam

from kartoteka_core.core import Core
from kartoteka_core.errors import KartotekaError
from kartoteka_core.people.stores import Mention, Person, PersonalStore, leaves
from kartoteka_core.people.subjects import Subject
from kartoteka_core.storage.database import Transaction, Values, prepare
from kartoteka_core.tenancy.principal import Principal, Tenant
from kartoteka_ingestion.editing.pending import data_of
from kartoteka_ingestion.index.shelf import Shelf
from kartoteka_ingestion.parsed import ParsedDocument, Range
from kartoteka_ingestion.parsing import parse
from kartoteka_ingestion.sources import scan_archive
from kartoteka_ingestion.store.catalog import Place, at_place, versions_of, visible
from kartoteka_ingestion.store.sealed import Envelope
from kartoteka_ingestion.store.tables import TABLES, DocumentRow, UploadRow, VersionRow

EXCERPT_LENGTH = 500

_PATH_SIGNS = str.maketrans("-_/.", "    ")
# With a join, SQLite would start from the documents and sort them all again for each page.
_VERSIONS = prepare(
    VersionRow,
    lambda rows: (
        rows.where(VersionRow.id > bindparam("reached"))
        .order_by(VersionRow.id)
        .limit(100)
        .selection(
            VersionRow.id,
            VersionRow.document_id,
            VersionRow.number,
            VersionRow.key,
            VersionRow.card,
            VersionRow.body,
        )
    ),
)


class NamingVersion(BaseModel):
    version: int
    lines: list[Range]
    pages: list[Range]
    """Of the passages that name them. With neither, it is the title, path or front matter."""


@dataclass
class NamingDocument:
    """A document that names a person. It holds no text, so it can be kept for the editors."""

    document_id: str
    """For a new file or an archive that still waits in a job, the upload's id. The file's
    document will have the same."""
    versions: list[NamingVersion] = field(default_factory=list)
    pending: bool = False
    """An upload that has not been indexed yet names them."""


class _Text(NamedTuple):
    document_id: str
    text: str
    version: Values | None = None
    """A row of `_VERSIONS`, unless the text is an upload's."""


class _Wording(msgspec.Struct):
    """The part of a stored `ParsedDocument` that is searched, which is far quicker to read."""

    title: str
    text: str
    front_matter: dict[str, Any] = {}
    broken_front_matter: str | None = None


_decode_wording = msgspec.json.Decoder(_Wording).decode


class DocumentStore(PersonalStore):
    name = "documents"
    tables = TABLES

    def __init__(self, core: Core, shelf: Shelf) -> None:
        self._database, self._settings, self._shelf = core.database, core.settings, shelf

    def count(self, tx: Transaction, subject_id: str) -> dict[str, int]:
        return {}

    def export(self, tx: Transaction, subject: Subject) -> dict[str, Any]:
        return {}

    def erase(self, tx: Transaction, subject_id: str) -> None:
        """There is nothing of a subject's own here."""

    def mentions(self, tenant: Tenant, person: Person, but: str | None) -> list[Mention]:
        """One for each document that names the person in any version.

        A first name or surname alone is no mention here: a handbook is full of them.
        """
        found: dict[str, Mention] = {}
        for document_id, text, _ in self._naming(tenant, person):
            if document_id not in found:
                line = next(filter(person.named_in, text.splitlines()), "")
                found[document_id] = Mention(
                    "document", document_id, None, line[:EXCERPT_LENGTH], certain=True
                )
        return list(found.values())

    def naming(self, tenant: Tenant, person: Person) -> list[NamingDocument]:
        """The same documents, each with the versions that name the person."""
        found: dict[str, NamingDocument] = {}
        for document_id, _, version in self._naming(tenant, person):
            document = found.setdefault(document_id, NamingDocument(document_id))
            if version is None:
                document.pending = True
            else:
                document.versions.append(_places(person, version))
                document.versions.sort(key=lambda one: one.version)
        return list(found.values())

    @staticmethod
    def versions_left(
        tx: Transaction, principal: Principal, document_id: str
    ) -> tuple[DocumentRow | None, set[int]]:
        """A document that the principal may know of, pruned or not, and its versions' numbers."""
        document = visible(tx, principal, pruned=True).where(DocumentRow.id == document_id).first()
        numbers = versions_of(tx, document).values(VersionRow.number) if document else []
        return document, {number for (number,) in numbers}

    def redact(self, tenant: Tenant, person: Person, mentions: list[Mention]) -> None:
        """Editors decide what a document should say."""

    def erase_tenant(self, tenant_id: str) -> None:
        self._shelf.discard(tenant_id)

    def _naming(self, tenant: Tenant, person: Person) -> Iterator[_Text]:
        # Uploads come first, so one that is indexed meanwhile is met among the versions.
        for found in chain(self._waiting(tenant), self._sifted(tenant, person)):
            if person.named_in(found.text):
                yield found

    def _sifted(self, tenant: Tenant, person: Person) -> Iterator[_Text]:
        reached = ""
        while True:
            with self._database.read(tenant) as tx:
                rows = tx.run(_VERSIONS, reached=reached)
                theirs = DocumentRow.id.in_({row.document_id for row in rows})
                places = tx.rows(DocumentRow).where(theirs).values(DocumentRow.id, DocumentRow.path)
            if not rows:
                return
            paths = {place.id: place.path for place in places}
            texts = [_text_of(row, paths[row.document_id]) for row in rows]
            for position in person.sift(texts):
                row = rows[position]
                yield _Text(row.document_id, texts[position], row)
            reached = rows[-1].id

    def _waiting(self, tenant: Tenant) -> Iterator[_Text]:
        with self._database.read(tenant) as tx:
            waiting = tx.rows(UploadRow).where(UploadRow.pending.is_(True)).values(UploadRow.id)
        for (upload_id,) in waiting:
            with self._database.read(tenant) as tx:
                rows = tx.rows(UploadRow).where(UploadRow.pending.is_(True))
                if (upload := rows.where(UploadRow.id == upload_id).first()) is None:
                    continue
                data = data_of(upload)
                found = upload.path and at_place(tx, Place(upload.collection, upload.path))
            for text in self._read(upload.path, data):
                yield _Text(found.document.id if found else upload_id, text)

    def _read(self, path: str | None, data: bytes) -> Iterator[str]:
        """What can't be read is never indexed, and leaves when its job fails."""
        with suppress(KartotekaError):
            if path:
                yield _all_of(path, parse(path, data))
                return
            for file in scan_archive(data, self._settings.max_file_bytes).files:
                with suppress(KartotekaError):
                    yield from self._read(file.path, file.read())


def _places(person: Person, version: Values) -> NamingVersion:
    body = Envelope(version.key, version.id).body(version.body)
    naming = [one for one in body.passages if person.named_in(body.text[one.start : one.end])]
    return NamingVersion(
        version=version.number,
        lines=[one.lines for one in naming if one.lines],
        pages=sorted({one.pages for one in naming if one.pages}),
    )


def _text_of(version: Values, path: str) -> str:
    envelope = Envelope(version.key, version.id)
    wording, card = _decode_wording(envelope.body_json(version.body)), envelope.card(version.card)
    return _all_of(path, wording, *filter(None, vars(card).values()))


def _all_of(path: str, body: ParsedDocument | _Wording, *card: object) -> str:
    fields = leaves([body.front_matter, *card])
    parts = [body.text, body.title, body.broken_front_matter or "", *fields, path]
    return "\n|\n".join([*parts, path.translate(_PATH_SIGNS)])
