"""The library's tables. Text is sealed: see `sealed.py`."""

from datetime import date, datetime

from sqlalchemy import BigInteger, ForeignKey, Index, PrimaryKeyConstraint, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from kartoteka_core.storage.tables import ROW_KEY, TenantOwned


class LibraryRow(TenantOwned):
    """What a search needs to know of a tenant before it asks the index."""

    __tablename__ = "libraries"
    __table_args__ = (PrimaryKeyConstraint("tenant_id"),)

    revision: Mapped[int] = mapped_column(BigInteger)
    """Counts the changes that the index must follow."""
    audiences: Mapped[str]
    """Every audience that a document has had, one to a line."""
    embedder: Mapped[str]
    landmarks: Mapped[bytes]
    departures: Mapped[str | None]
    """A new id whenever a text leaves its path, or one that has left changes."""


class CollectionRow(TenantOwned):
    __tablename__ = "collections"
    __table_args__ = (PrimaryKeyConstraint("tenant_id", "name"),)

    name: Mapped[str]
    settings: Mapped[str]


class DocumentRow(TenantOwned):
    __tablename__ = "documents"
    __table_args__ = (
        UniqueConstraint("tenant_id", "collection", "path"),
        UniqueConstraint("tenant_id", "revision"),
        # Without it SQLite scans a tenant's documents for a list of ids.
        UniqueConstraint("tenant_id", "id"),
        Index("ix_documents_slug", "tenant_id", "slug"),
        Index("ix_documents_alias", "tenant_id", "alias"),
        Index("ix_documents_missing", "tenant_id", "missing"),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    collection: Mapped[str]
    path: Mapped[str]
    slug: Mapped[str]
    alias: Mapped[str]
    """Hashes of two names by which a link may know it."""
    version_id: Mapped[str]
    version: Mapped[int]
    passages: Mapped[int]
    revision: Mapped[int | None] = mapped_column(BigInteger)
    """Its points in the index are numbered from this. None while it is pruned."""
    file_sha256: Mapped[str]
    """Of the last upload, which after a rollback is not the current version's."""
    parser_version: Mapped[int]
    source: Mapped[str | None]
    missing: Mapped[bool] = mapped_column(default=False)
    """The last sync of its source did not find its file."""
    left_version_id: Mapped[str | None]
    """A restricted version whose file now has another text, so it may have been renamed."""
    audience: Mapped[str]
    draft: Mapped[bool]
    valid_from: Mapped[datetime | None]
    valid_until: Mapped[datetime | None]
    review_by: Mapped[datetime | None]
    prune_id: Mapped[str | None]
    pruned_at: Mapped[datetime | None]
    retrieved: Mapped[int] = mapped_column(default=0)
    created_at: Mapped[datetime]
    updated_at: Mapped[datetime]


class VersionRow(TenantOwned):
    __tablename__ = "versions"
    __table_args__ = (UniqueConstraint("document_id", "number"),)

    id: Mapped[str] = mapped_column(primary_key=True)
    document_id: Mapped[str] = mapped_column(ForeignKey("documents.id", ondelete="CASCADE"))
    number: Mapped[int]
    sha256: Mapped[str]
    passages: Mapped[int]
    audience: Mapped[str]
    draft: Mapped[bool]
    """The last two as they were while it was current. They guard it beside the document's."""
    commit: Mapped[str | None]
    author: Mapped[str]
    restored_from: Mapped[int | None]
    created_at: Mapped[datetime]
    key: Mapped[bytes] = mapped_column(ROW_KEY)
    card: Mapped[bytes]
    origin: Mapped[bytes]
    body: Mapped[bytes] = mapped_column(deferred=True)
    gist: Mapped[bytes | None] = mapped_column(deferred=True)
    """Without one, the content report works it out from the body."""


class PassageRow(TenantOwned):
    """A passage of a current version, so that a hit need not open its whole document."""

    __tablename__ = "passages"
    __table_args__ = (PrimaryKeyConstraint("document_id", "position"),)

    document_id: Mapped[str] = mapped_column(ForeignKey("documents.id", ondelete="CASCADE"))
    position: Mapped[int]
    digest: Mapped[bytes]
    excerpt: Mapped[bytes]


class VectorRow(TenantOwned):
    __tablename__ = "vectors"
    __table_args__ = (PrimaryKeyConstraint("tenant_id", "space", "digest"),)

    space: Mapped[str]
    digest: Mapped[bytes]
    vector: Mapped[bytes]


class RetiredRow(TenantOwned):
    """Points that the index must drop."""

    __tablename__ = "retired_points"
    __table_args__ = (PrimaryKeyConstraint("tenant_id", "at_revision"),)

    at_revision: Mapped[int] = mapped_column(BigInteger)
    revision: Mapped[int] = mapped_column(BigInteger)
    passages: Mapped[int]


class UploadRow(TenantOwned):
    """A file that waits for its job, and afterwards the job's report."""

    __tablename__ = "uploads"
    __table_args__ = (Index("ix_uploads_place", "tenant_id", "collection", "path"),)

    id: Mapped[str] = mapped_column(primary_key=True)
    job_id: Mapped[str] = mapped_column(index=True)
    collection: Mapped[str]
    path: Mapped[str | None]
    """None for an archive."""
    author: Mapped[str]
    pending: Mapped[bool]
    withdrawn: Mapped[list[str]]
    """Hashes of the paths that were deleted or replaced since an archive came."""
    created_at: Mapped[datetime]
    key: Mapped[bytes] = mapped_column(ROW_KEY)
    note: Mapped[bytes]
    """The request while it is pending, then the report."""
    data: Mapped[bytes] = mapped_column(deferred=True)


class SearchDayRow(TenantOwned):
    __tablename__ = "search_days"
    __table_args__ = (PrimaryKeyConstraint("tenant_id", "day", "view"),)

    day: Mapped[date]
    view: Mapped[str]
    """The groups of the keys that searched."""
    searches: Mapped[int]
    weak_matches: Mapped[int]


class BaselineRow(TenantOwned):
    """How an editor's question fared. The question itself is only a keyed hash."""

    __tablename__ = "baselines"
    __table_args__ = (PrimaryKeyConstraint("tenant_id", "digest"),)

    digest: Mapped[bytes]
    rank: Mapped[int | None]
    asked_at: Mapped[datetime]


TABLES = (
    LibraryRow,
    CollectionRow,
    DocumentRow,
    VersionRow,
    PassageRow,
    VectorRow,
    RetiredRow,
    UploadRow,
    SearchDayRow,
    BaselineRow,
)
