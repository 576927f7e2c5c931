from datetime import UTC, datetime, timedelta

import pytest

from kartoteka_core.errors import NotFound
from kartoteka_core.tenancy.principal import TenantSettings
from support.remembering import fact
from support.site import wait_until


def ago(days):
    return datetime.now(UTC) - timedelta(days)


def keep(room, **days):
    room.core.tenants.configure(room.admin, TenantSettings(retention_days=days))


def sweep_until(room, subject, left):
    room.memories.retention.start()
    wait_until(lambda: len(room.exported(subject)) == left)


def test_an_expired_memory_vanishes_at_once_and_the_job_removes_it(room, monkeypatch):
    soon, _ = room.says("anna", {"text": "Away this week.", "expires_at": ago(-7)}, "I like tea.")
    assert len(room.recall("anna", "away")) == 2

    for module in ("recall", "records", "cache", "retention"):
        monkeypatch.setattr(f"kartoteka_memory.{module}.now", lambda: ago(-8))

    assert (
        room.recall("anna", "away") == room.recall("anna", "away", as_of=ago(0)) == ["I like tea."]
    )
    assert len(room.listed("anna")) == 1
    with pytest.raises(NotFound):
        room.memories.records.get(room.admin, soon.id)
    sweep_until(room, "anna", 1)


def test_retention_is_by_kind_and_a_fact_outlives_its_episode_without_the_quote(room):
    [old, _] = room.says("anna", {"text": "I adore tea.", "occurred_at": ago(40)}, "Hello.")
    quoted = [{"id": old.id, "quote": "adore tea"}]
    room.says("anna", fact("Likes tea", ago(40), derived_from=quoted))

    keep(room, episode=30, fact=365)

    assert room.recall("anna", "tea") == ["Likes tea", "Hello."]
    sweep_until(room, "anna", 2)
    assert "adore" not in str(room.exported("anna"))


def test_a_repeat_starts_the_retention_anew(room):
    room.says(
        "anna", fact("Likes tea", ago(40)), fact("Likes tea", ago(5)), fact("Likes gin", ago(40))
    )

    keep(room, fact=30)

    assert room.recall("anna", "likes") == ["Likes tea"]


def test_what_rests_on_a_message_expires_with_it(room):
    [message] = room.says("anna", {"text": "I am in hospital.", "expires_at": ago(-3)})

    [drawn] = room.says("anna", fact("Is ill", derived_from=[message.id]))

    assert drawn.expires_at == message.expires_at


def test_a_lasting_fact_outlives_a_short_lived_chat_that_repeats_it(room):
    [lasting] = room.says("anna", fact("Allergic to nuts", ago(30)))
    [message] = room.says("anna", {"text": "No nuts, please.", "expires_at": ago(-1)})

    [repeated] = room.says("anna", fact("Allergic to nuts", derived_from=[message.id]))

    assert (repeated.id, repeated.expires_at) == (lasting.id, None)


def test_a_superseded_fact_does_not_return_when_its_successor_expires(room):
    room.says(
        "anna", fact("At Alfa", ago(90), "job"), fact("At Beta", ago(30), "job", expires_at=ago(1))
    )
    assert room.recall("anna", "job") == []

    sweep_until(room, "anna", 1)

    assert room.recall("anna", "job") == []
    assert room.recall("anna", "job", as_of=ago(60)) == ["At Alfa"]


def test_a_hold_blocks_expiry(room):
    for subject in ("anna", "piotr"):
        room.says(subject, {"text": "Old.", "expires_at": ago(1)})
    room.set("anna", "hold", b"sealed reason")

    sweep_until(room, "piotr", 0)

    assert len(room.exported("anna")) == 1 and room.recall("anna", "old") == []
    room.set("anna", "hold", False)
    sweep_until(room, "anna", 0)


def test_a_restore_from_before_a_retention_was_set_undoes_no_removal(room, tmp_path):
    room.says("anna", {"text": "Met Jan Kowalski.", "occurred_at": ago(40)}, "Hello.")
    room.says("anna", fact("Likes tea", ago(40)))
    room.archive(tmp_path / "old")
    keep(room, episode=30)
    sweep_until(room, "anna", 2)

    with room.restored(tmp_path / "old") as restored:
        assert [one["text"] for one in restored.exported("anna")] == ["Hello.", "Likes tea"]
