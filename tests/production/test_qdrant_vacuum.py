"""qdrant-client's local mode has no optimizer, so a stand-in keeps the settings that it is sent."""

from datetime import UTC, datetime
from types import SimpleNamespace

from qdrant_client import QdrantClient

from kartoteka_ingestion.index import server, server_shelf
from kartoteka_ingestion.index.server_shelf import ServerShelf


class Optimizing(QdrantClient):
    status, threshold, changes = "green", server.USUAL_LITTER, 0

    def get_collection(self, name):
        found = super().get_collection(name)
        found.status, found.config.optimizer_config.deleted_threshold = self.status, self.threshold
        return found

    def update_collection(self, name, optimizers_config):
        self.threshold, self.changes = optimizers_config.deleted_threshold, self.changes + 1


def test_every_half_hour_the_server_is_told_to_vacuum_until_it_is_done(monkeypatch):
    client = Optimizing(":memory:")
    client.create_collection(f"{server.PREFIX}one")
    monkeypatch.setattr(server, "connect", lambda settings: client)
    shelf = SimpleNamespace(_qdrant=server.Qdrant(None))

    def threshold_at(minute, status):
        client.status = status
        monkeypatch.setattr(
            server_shelf, "now", lambda: datetime(2026, 1, 1, 0, minute, tzinfo=UTC)
        )
        ServerShelf._vacuum(shelf)
        return client.threshold

    course = [(29, "yellow"), (30, "green"), (31, "green"), (40, "yellow"), (41, "green")]
    assert [threshold_at(*moment) for moment in course] == [0.02, 0, 0, 0, 0.02]
    assert client.changes == 2
