"""One Kartoteka, opened on a data folder that this process owns."""

from contextlib import ExitStack

from kartoteka_core.core import Core
from kartoteka_core.encoder import load_encoder
from kartoteka_core.settings import Settings
from kartoteka_ingestion.library import Library
from kartoteka_memory.memories import Memories
from kartoteka_service.agent.runtime import Runtime
from kartoteka_service.console.sessions import Sessions
from kartoteka_service.privacy.office import PrivacyOffice


class Instance:
    def __init__(self, settings: Settings) -> None:
        with ExitStack() as opened:
            self.core = core = Core(settings)
            opened.callback(core.close)
            self.library = Library(core)
            opened.callback(self.library.close)
            self.memories = Memories(core)
            self.agent = Runtime(self)
            opened.callback(self.agent.close)
            stores = [part.personal_store for part in (self.memories, self.agent, self.library)]
            self.privacy = PrivacyOffice(core, self.library, self.memories, stores)
            self.sessions = Sessions(core)
            # Jobs use the rooms, so they stop first.
            opened.callback(core.worker.stop)
            core.ledger.replay(core.tenants.all())
            self.agent.upkeep.after_restore()
            self._opened = opened.pop_all()

    def warm_up(self) -> None:
        """Load what the first request would otherwise wait for, and start background work."""
        load_encoder(self.core.settings.embedder, self.core.settings.cache).widen()
        self.library.warm_up()
        self.core.claude.warm_up()
        self.agent.upkeep.start()
        self.core.worker.start()

    def close(self) -> None:
        self._opened.close()
