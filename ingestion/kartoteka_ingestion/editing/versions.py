"""Writes a document's state: a new version, or new options for the current one."""

from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from urllib.parse import quote

from kartoteka_core.clock import now
from kartoteka_core.ids import new_id
from kartoteka_core.limits.quotas import note_stored
from kartoteka_core.storage.database import Transaction
from kartoteka_core.tenancy.principal import Principal, Tenant
from kartoteka_ingestion.dates import moment
from kartoteka_ingestion.editing.departed import note_departure, sketch_of
from kartoteka_ingestion.finding.links import slug_of
from kartoteka_ingestion.finding.snippets import units_of
from kartoteka_ingestion.insight.gist import gist_of
from kartoteka_ingestion.parsed import ParsedDocument, Passage
from kartoteka_ingestion.schemas.documents import CollectionSettings
from kartoteka_ingestion.store.access import audience_of
from kartoteka_ingestion.store.catalog import Found, publish, settings_of
from kartoteka_ingestion.store.sealed import (
    Card,
    Envelope,
    Excerpt,
    Gates,
    Gist,
    Origin,
    origin_of,
    padded_key,
)
from kartoteka_ingestion.store.sizes import PASSAGE_BYTES
from kartoteka_ingestion.store.tables import DocumentRow, PassageRow, VersionRow
from kartoteka_ingestion.store.vectors import Embedded, Progress, VectorStore, encoder_inputs, keep


@dataclass(frozen=True)
class Content:
    """A version that is ready to be written, with all slow work done."""

    body: ParsedDocument
    own_title: str
    sha256: str
    sketch: list[int]
    gist: Gist
    excerpts: list[Excerpt]
    embedded: Embedded
    commit: str | None = None
    restored_from: int | None = None


def titled(body: ParsedDocument, title: str | None) -> ParsedDocument:
    return replace(body, title=title) if title else body


def content_of(
    vectors: VectorStore,
    tenant: Tenant,
    parsed: ParsedDocument,
    title: str | None,
    sha256: str,
    progress: Progress | None = None,
) -> Content:
    body = titled(parsed, title)
    embedded = vectors.embed(tenant, vectors.in_use(tenant), encoder_inputs(body), progress)
    excerpts = [_excerpt(body, passage) for passage in body.passages]
    return Content(
        body, parsed.title, sha256, sketch_of(body.text), gist_of(body), excerpts, embedded
    )


def add_version(
    tx: Transaction, principal: Principal, document: DocumentRow, content: Content, origin: Origin
) -> Found:
    """Make the content the document's current version. The row may be new, and not added yet."""
    body, is_new = content.body, not document.version
    version = VersionRow(
        id=new_id(),
        document_id=document.id,
        number=document.version + 1,
        sha256=content.sha256,
        passages=len(body.passages),
        commit=content.commit,
        author=principal.key_id,
        restored_from=content.restored_from,
        created_at=now(),
        key=padded_key(),
    )
    envelope = Envelope.of(version)
    version.body, version.gist = envelope.close_body(body), envelope.close_gist(content.gist)
    note_stored(tx, len(version.body) + version.passages * PASSAGE_BYTES)
    document.version, document.version_id = version.number, version.id
    found = Found(document, version)
    restate(
        tx, found, origin.model_copy(update={"title": content.own_title, "sketch": content.sketch})
    )
    if is_new:
        tx.add(document)
    else:
        tx.rows(PassageRow).where(PassageRow.document_id == document.id).delete()
    tx.add(version)
    rows = []
    for position, excerpt in enumerate(content.excerpts):
        row = {"document_id": document.id, "position": position, "excerpt": envelope.close(excerpt)}
        rows.append({**row, "digest": content.embedded.digests[position]})
    tx.rows(PassageRow).insert(rows)
    keep(tx, content.embedded)
    return found


def restate(tx: Transaction, found: Found, origin: Origin, *, live: bool = True) -> None:
    """Work out the document's card, audience and dates. Unless `live`, it stays pruned."""
    document, version = found
    options, stated = origin.options, origin.stated
    gates = _own_gates(origin) + rule_gates(settings_of(tx, document.collection), document.path)
    document.audience = version.audience = audience_of(gates)
    document.draft = version.draft = bool(options.draft) or stated.draft
    zone = tx.tenant.settings.time_zone
    document.valid_from = moment(options.valid_from or stated.valid_from, zone)
    document.valid_until = moment(options.valid_until or stated.valid_until, zone, end=True)
    document.review_by = moment(options.review_by or stated.review_by, zone, end=True)
    card = _card(document.path, origin)
    document.slug = slug_of(document.path)
    document.alias = slug_of(stated.page_id or (card.url or "").partition("?")[0] or document.path)
    document.updated_at = now()
    envelope = Envelope.of(version)
    version.card, version.origin = envelope.close(card), envelope.close(origin)
    if document.missing or document.left_version_id == version.id:
        note_departure(tx)
    if live:
        publish(tx, document, version.passages)


def rule_gates(settings: CollectionSettings, path: str) -> Gates:
    """The groups that the collection and the folders above the path call for."""
    above = [
        groups
        for folder, groups in settings.folders.items()
        if path.lower().startswith(f"{folder.lower()}/")
    ]
    return [sorted(set(gate)) for gate in (settings.groups, *above) if gate]


def carrying(origin: Origin, gates: Gates, settings: CollectionSettings, path: str) -> Origin:
    """The origin with those of the gates that nothing else would put on the path."""
    there = _own_gates(origin) + rule_gates(settings, path)
    lost = [gate for at, gate in enumerate(gates) if gate not in there + gates[:at]]
    return origin.model_copy(update={"carried": origin.carried + lost})


def moved_origin(tx: Transaction, found: Found, path: str) -> Origin:
    """A document that leaves a restricted folder takes the restriction along."""
    settings = settings_of(tx, found.document.collection)
    gates = rule_gates(settings, found.document.path)
    return carrying(origin_of(found.version), gates, settings, path)


def _own_gates(origin: Origin) -> Gates:
    given = (origin.options.group, origin.options.source_group)
    return [*(sorted(set(gate)) for gate in given if gate), *origin.stated.gates, *origin.carried]


def _excerpt(body: ParsedDocument, passage: Passage) -> Excerpt:
    section, text = body.sections[passage.section], body.text[passage.start : passage.end]
    return Excerpt(
        heading_path=list(section.heading_path),
        anchor=section.anchor,
        lead=passage.lead,
        text=text,
        units=units_of(text),
        lines=passage.lines,
        pages=passage.pages,
    )


def _card(path: str, origin: Origin) -> Card:
    options, stated = origin.options, origin.stated
    url = options.url or None
    if not url and (base := options.base_url):
        page = path.rpartition(".")[0]
        folder, _, name = page.rpartition("/")
        page = folder if name.lower() in ("index", "_index") else page
        template = base if "{path}" in base or "{page}" in base else f"{base.rstrip('/')}/{{path}}"
        if not page:
            template = template.replace("{page}/", "")
        url = template.replace("{page}", quote(page)).replace("{path}", quote(path))
    return Card(
        title=options.title or origin.title or PurePosixPath(path).stem,
        url=url,
        anchors=not options.url,
        tags=list(dict.fromkeys([*(options.tag or []), *stated.tags])),
        owner=options.owner or stated.owner,
        language=options.language or stated.language,
        parents=options.parent or [],
    )
