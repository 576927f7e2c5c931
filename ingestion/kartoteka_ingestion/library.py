"""The way into this room: its parts, wired to the core."""

from contextlib import suppress

from kartoteka_core.core import Core
from kartoteka_core.errors import Unavailable
from kartoteka_ingestion.editing.collections import Collections
from kartoteka_ingestion.editing.deletion import Deletion
from kartoteka_ingestion.editing.departed import forget_departed
from kartoteka_ingestion.editing.documents import Documents
from kartoteka_ingestion.editing.history import History
from kartoteka_ingestion.editing.ingest import Ingest
from kartoteka_ingestion.editing.overtaking import Archives
from kartoteka_ingestion.editing.planning import Planning
from kartoteka_ingestion.editing.prunes import Prunes
from kartoteka_ingestion.editing.uploads import Uploads
from kartoteka_ingestion.finding.references import References
from kartoteka_ingestion.finding.search import Search
from kartoteka_ingestion.finding.usage import Usage
from kartoteka_ingestion.index.edge_shelf import EdgeShelf
from kartoteka_ingestion.index.feed import Feed
from kartoteka_ingestion.index.rebuilds import Rebuilds
from kartoteka_ingestion.index.server_shelf import ServerShelf
from kartoteka_ingestion.insight.evaluation import Evaluations
from kartoteka_ingestion.insight.report import Reports
from kartoteka_ingestion.personal import DocumentStore
from kartoteka_ingestion.store.sizes import bytes_stored
from kartoteka_ingestion.store.vectors import VectorStore

FLUSH_SECONDS = 10
WARM_TENANTS = 8
"""A larger instance opens the rest of its indexes when they are asked for."""


class Library:
    def __init__(self, core: Core) -> None:
        self._core = core
        self.vectors = vectors = VectorStore(core)
        feed = Feed(core.database, vectors)
        self.shelf = shelf = (ServerShelf if core.settings.qdrant_url else EdgeShelf)(core, feed)
        self.rebuilds = Rebuilds(core, shelf, feed, vectors)
        self.usage = Usage(core.database)
        self.search = Search(core, shelf, vectors, self.usage)
        self.references = References(core)
        archives = Archives(core.settings.max_file_bytes)
        self.ingest = Ingest(core, shelf, vectors, archives)
        self.documents = Documents(core, shelf, vectors)
        self.history = History(core, shelf, vectors, archives)
        self.deletion = Deletion(core, shelf, self.rebuilds)
        self.collections = Collections(core, shelf)
        self.planning = Planning(core, shelf)
        self.prunes = Prunes(core, shelf, self.deletion)
        self.uploads = Uploads(
            core, self.ingest, self.planning, self.prunes, self.collections, archives
        )
        self.evaluations = Evaluations(core, self.search)
        self.reports = Reports(core, self.usage)
        self.personal_store = DocumentStore(core, shelf)
        core.quotas.measures.append(bytes_stored)
        core.worker.every(FLUSH_SECONDS, shelf.flush)
        core.worker.every(60, self.usage.flush)
        core.worker.every(60, self.uploads.sweep)
        core.worker.every(60, forget_departed)
        core.worker.every(3600, self.prunes.expire)

    def warm_up(self) -> None:
        """For a server: open indexes now, and keep their graphs built from here on."""
        self.shelf.check()
        self.rebuilds.serve()
        for tenant in self._core.tenants.all()[:WARM_TENANTS]:
            # One tenant's trouble is told to its callers, and keeps no server from starting.
            with suppress(Unavailable):
                self.shelf.catch_up(tenant)

    def close(self) -> None:
        try:
            self.usage.flush()
            self.rebuilds.close()
        finally:
            self.shelf.close()
