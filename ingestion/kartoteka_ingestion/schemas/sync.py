"""Keeping a collection in step with a folder or an export."""

from datetime import datetime

from pydantic import BaseModel, Field

from kartoteka_core.schemas import Request
from kartoteka_ingestion.schemas.documents import DocumentOptions, Groups, Hidden
from kartoteka_ingestion.schemas.names import DocumentPath, Line, Url


class ListedFile(Request):
    path: DocumentPath
    sha256: str = Field(max_length=64)
    options: DocumentOptions | None = None


class PlanRequest(Request):
    source: Line = Field(min_length=1, description="A name for the folder or export.")
    files: list[ListedFile]
    options: DocumentOptions = Field(DocumentOptions(), description="For every file.")
    unreadable: list[str] = Field([], description="Files and folders that are there, but unread.")
    complete: bool = Field(True, description="The source holds nothing else.")
    dry_run: bool = False


class Move(BaseModel):
    old: str
    new: str


class Failure(BaseModel):
    path: str
    error: str


class Plan(BaseModel):
    upload: list[str] = Field(description="New or changed files, to be sent with this `source`.")
    new: list[str] = Field(description="Those of them that have no document. Send them last.")
    copied_from: dict[str, str] = Field(description="To be sent with these files.")
    moved: list[Move] = Field(description="Renamed files. Their documents have followed them.")
    unchanged: int
    gone: list[str] = Field(description="Documents whose files have left the source.")
    failed: list[Failure]
    made_at: datetime


class PruneRequest(Request):
    source: Line = Field(min_length=1)
    paths: list[DocumentPath]
    since: datetime | None = Field(
        None, description="The plan's `made_at`: later documents don't add to the source's size."
    )
    force: bool = False
    dry_run: bool = False


class Prune(BaseModel):
    id: str | None = Field(description="For undoing it. None when nothing was removed.")
    collection: str
    source: str
    paths: list[str]
    pruned_at: datetime


class ArchiveOptions(Request):
    group: Groups | None = None
    base_url: Url | None = None
    prune: bool = False
    force: bool = False


class Skip(BaseModel):
    path: str
    reason: str


class Remark(BaseModel):
    path: str
    warning: str


class Change(BaseModel):
    path: str
    change: str = Field(description="`created`, `updated`, `moved` or `removed`.")
    moved_from: str | None = None


class SyncReport(BaseModel):
    created: int = 0
    updated: int = Field(0, description="Renamed files count here.")
    unchanged: int = 0
    removed: int = 0
    embedded: int = 0
    skipped: list[Skip] = []
    failed: list[Failure] = []
    warnings: list[Remark] = []
    changes: list[Change] = []
    gone: list[str] = Field([], description="No longer in the source, and not pruned.")
    hidden: Hidden = Field(Hidden(), description="In the whole collection.")
    restricted: int = Field(0, description="Documents in the collection that need a group.")
    prune_id: str | None = None
    commit: str | None = None
    dry_run: bool = False
