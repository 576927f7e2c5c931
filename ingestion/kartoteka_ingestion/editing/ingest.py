"""From an uploaded file to a searchable version. All slow work comes before one commit."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime

from kartoteka_core.clock import now
from kartoteka_core.core import Core
from kartoteka_core.encoder.machine import usable_cores
from kartoteka_core.errors import Conflict, TooLarge
from kartoteka_core.ids import new_id
from kartoteka_core.limits.turns import Turns
from kartoteka_core.storage.database import Transaction
from kartoteka_core.tenancy.principal import Permission, Principal
from kartoteka_ingestion.editing.departed import ALIKE, Departed, likeness
from kartoteka_ingestion.editing.front_matter import read_stated
from kartoteka_ingestion.editing.overtaking import Archives, Overtaken
from kartoteka_ingestion.editing.pending import with_options, withdraw
from kartoteka_ingestion.editing.versions import (
    Content,
    add_version,
    carrying,
    content_of,
    moved_origin,
    restate,
    titled,
)
from kartoteka_ingestion.index.base import SLOTS
from kartoteka_ingestion.index.shelf import Shelf
from kartoteka_ingestion.parsed import EmptyDocument, ParsedDocument
from kartoteka_ingestion.parsing import PARSER_VERSION, parse
from kartoteka_ingestion.readers import suffix_of
from kartoteka_ingestion.schemas.documents import Stored, UploadOptions
from kartoteka_ingestion.store.access import admits, gates_of, other_source
from kartoteka_ingestion.store.catalog import (
    DocumentNotFound,
    Found,
    Place,
    at_place,
    settings_of,
)
from kartoteka_ingestion.store.sealed import Gates, Origin, origin_of
from kartoteka_ingestion.store.tables import DocumentRow
from kartoteka_ingestion.store.vectors import Progress, VectorStore, encoder_inputs

UNTITLED = "kartoteka-untitled"
"""The name under which files are parsed. A title from the real name would change with a rename."""


@dataclass(frozen=True)
class Ticket:
    """What a job adds to an upload."""

    document_id: str | None
    sent_at: datetime
    progress: Progress | None
    confirm: Callable[[Transaction], None]
    """Called in the transaction that commits. It raises if the upload is no longer wanted."""


@dataclass(frozen=True)
class _Upload:
    principal: Principal
    place: Place
    sha256: str
    options: UploadOptions
    overtaken: Overtaken

    def applied_to(self, tx: Transaction, origin: Origin) -> Origin:
        """As if every request for the path had taken effect when it was sent."""
        earlier = self.overtaken.restricting(tx, origin)
        return with_options(earlier, self.options, self.overtaken.before)


def is_unchanged(document: DocumentRow, version_sha256: str, sha256: str) -> bool:
    """Whether the file has nothing new. A newer parser reads it again, unless it is rolled back."""
    rolled_back = version_sha256 != document.file_sha256
    read_as_now = document.parser_version == PARSER_VERSION
    return document.file_sha256 == sha256 and (read_as_now or rolled_back)


class Ingest:
    def __init__(self, core: Core, shelf: Shelf, vectors: VectorStore, archives: Archives) -> None:
        self._core, self._shelf, self._vectors, self._archives = core, shelf, vectors, archives
        workers = core.settings.parse_workers or max(4, usable_cores())
        self._parsers = Turns(workers, each=max(1, workers // 2))

    def admit(
        self, principal: Principal, place: Place, data: bytes, options: UploadOptions
    ) -> Found | None:
        """The checks that need no parsing. Returns the document that would be replaced."""
        principal.require(Permission.WRITE_DOCUMENTS)
        if len(data) > (limit := self._core.settings.max_file_bytes):
            raise TooLarge(f"The file is over the limit of {limit:,} bytes. Split it.")
        with self._core.database.read(principal.tenant) as tx:
            return _writable(tx, principal, place, options.source)

    def put(
        self,
        principal: Principal,
        place: Place,
        data: bytes,
        options: UploadOptions | None = None,
        ticket: Ticket | None = None,
    ) -> Stored:
        options, sent_at = options or UploadOptions(), ticket.sent_at if ticket else now()
        before = self.admit(principal, place, data, options)
        overtaken = Overtaken(self._archives, place, sent_at)
        upload = _Upload(principal, place, hashlib.sha256(data).hexdigest(), options, overtaken)
        with self._core.database.read(principal.tenant) as tx:
            origin = upload.applied_to(tx, _origin(before))
        try:
            parsed = None if _adds_nothing(upload, before, origin) else self._read(upload, data)
        except EmptyDocument as cause:
            if not options.source:
                raise
            held = before.version.number if before and not before.document.pruned_at else 0
            return Stored(
                status="skipped", version=held, passages=0, embedded=0, warnings=[str(cause)]
            )
        title = origin.options.title
        if options.dry_run:
            return self._rehearse(upload, before, origin, parsed and titled(parsed, title))
        progress = ticket.progress if ticket else None
        content = parsed and content_of(
            self._vectors, principal.tenant, parsed, title, upload.sha256, progress
        )
        with self._shelf.changing(principal.tenant) as tx:
            if ticket:
                ticket.confirm(tx)
            found = _writable(tx, principal, place, options.source)
            if before and (not found or found.document.id != before.document.id):
                raise Conflict("The document was deleted or moved while this file was being read.")
            origin = upload.applied_to(tx, _origin(found))
            if found and _adds_nothing(upload, found, origin):
                stored = _keep_version(tx, upload, found, origin)
            elif content:
                document_id = (ticket and ticket.document_id) or new_id()
                content = replace(content, commit=options.commit)
                stored, found = _new_version(tx, upload, found, origin, content, document_id)
            else:
                raise Conflict("The document changed during this upload. Send the file again.")
            withdraw(tx, place, before=sent_at)
            if stored.status != "unchanged":
                action, target = f"document.{stored.status[:-1]}", found.document.id
                self._core.audit.change(tx, principal, action, target=target)
        return stored

    def _read(self, upload: _Upload, data: bytes) -> ParsedDocument:
        tenant = upload.principal.tenant
        self._core.quotas.require_room(tenant)
        with self._parsers.of(tenant.id):
            return _parse(upload.place, data)

    def _rehearse(
        self, upload: _Upload, before: Found | None, origin: Origin, body: ParsedDocument | None
    ) -> Stored:
        tenant = upload.principal.tenant
        is_live = before is not None and not before.document.pruned_at
        stored = Stored(
            status="updated" if is_live else "created",
            version=(before.version.number if before else 0) + (body is not None),
            passages=before.version.passages if before else 0,
            embedded=0,
            warnings=[],
        )
        if body:
            with self._core.database.read(tenant) as tx:
                keys = settings_of(tx, upload.place.collection).front_matter
            stored.warnings = [*body.warnings, *read_stated(body, keys, origin.stated)[1]]
            stored.passages = len(body.passages)
            stored.embedded = self._vectors.unknown(tenant, encoder_inputs(body))
        elif is_live and origin == _origin(before):
            stored.status = "unchanged"
        return stored


def _writable(
    tx: Transaction, principal: Principal, place: Place, source: str | None
) -> Found | None:
    found = at_place(tx, place)
    if found and not admits(found.document.audience, principal):
        raise DocumentNotFound(place)
    if found and (refusal := other_source(found.document, source)):
        raise Conflict(refusal)
    return found


def _parse(place: Place, data: bytes) -> ParsedDocument:
    parsed = parse(UNTITLED + suffix_of(place.path), data)
    if len(parsed.passages) >= SLOTS:
        raise TooLarge(f"The file has more than {SLOTS - 1:,} passages. Split it.")
    return replace(parsed, title="") if parsed.title == UNTITLED else parsed


def _origin(found: Found | None) -> Origin:
    return origin_of(found.version) if found else Origin()


def _adds_nothing(upload: _Upload, found: Found | None, origin: Origin) -> bool:
    """Whether the current version stays. A title is part of what is embedded."""
    if not found or not is_unchanged(found.document, found.version.sha256, upload.sha256):
        return False
    kept = origin_of(found.version)
    return origin.stated == kept.stated and (origin.options.title or "") == (
        kept.options.title or ""
    )


def _keep_version(tx: Transaction, upload: _Upload, found: Found, origin: Origin) -> Stored:
    document, version = found
    document.source, document.missing = upload.options.source or document.source, False
    stored = Stored(
        status="created" if document.pruned_at else "updated",
        version=version.number,
        passages=version.passages,
        embedded=0,
        warnings=list(origin.warnings),
    )
    if document.pruned_at or origin != origin_of(version):
        restate(tx, found, origin)
    else:
        stored.status = "unchanged"
    if version.sha256 != upload.sha256:
        stored.warnings.append(
            f"It stays rolled back to version {version.restored_from} until the file changes."
        )
    return stored


def _new_version(
    tx: Transaction,
    upload: _Upload,
    found: Found | None,
    origin: Origin,
    content: Content,
    document_id: str,
) -> tuple[Stored, Found]:
    (collection, path), options = upload.place, upload.options
    settings, moved_from = settings_of(tx, collection), None
    departed = Departed.of(tx, collection, options.source) if options.source else None
    replaced = _origin(found)
    if departed and not found:
        namesakes = departed.namesakes(tx, content.sketch, content.own_title)
        heirs = (one for one in namesakes if admits(one.document.audience, upload.principal))
        if found := next(heirs, None):
            origin = upload.applied_to(tx, moved_origin(tx, found, path))
            moved_from = found.document.path
            withdraw(tx, Place(collection, moved_from))
    is_live = found is not None and not found.document.pruned_at
    gates = _copied_gates(tx, upload)
    if departed:
        own_id = found.version.id if found else None
        gates += departed.gates(tx, content.sketch, content.own_title, replaced, but=own_id)
    only_edited = (
        origin.title == content.own_title and likeness(origin.sketch, content.sketch) >= ALIKE
    )
    if found and only_edited and found.document.left_version_id == found.version.id:
        found.document.left_version_id = None
    origin.stated, warnings = read_stated(content.body, settings.front_matter, origin.stated)
    carried, origin = origin.carried, carrying(origin, gates, settings, path)
    if origin.carried != carried:
        warnings.append("It reads like a restricted file that was renamed, and gets its groups.")
    origin.warnings = [*content.body.warnings, *warnings]
    document = (
        found.document
        if found
        else DocumentRow(id=document_id, collection=collection, version=0, created_at=now())
    )
    document.path, document.source = path, options.source or document.source
    document.file_sha256, document.parser_version = upload.sha256, PARSER_VERSION
    document.missing = False
    found = add_version(tx, upload.principal, document, content, origin)
    stored = Stored(
        status="updated" if is_live else "created",
        version=document.version,
        passages=document.passages,
        embedded=content.embedded.encoded,
        warnings=origin.warnings,
        moved_from=moved_from,
    )
    if not admits(document.audience, upload.principal):
        stored.warnings.append("This key lacks its groups, so it can't read or change it again.")
    return stored, found


def _copied_gates(tx: Transaction, upload: _Upload) -> Gates:
    path = upload.options.copied_from
    named = at_place(tx, Place(upload.place.collection, path)) if path else None
    is_seen = named and admits(named.document.audience, upload.principal)
    return gates_of(named.document.audience) if named and is_seen else []
