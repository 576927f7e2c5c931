"""What holds, restrictions, erasure and restores ask of the memory room."""

from datetime import UTC, datetime, timedelta

import pytest

from kartoteka_core.errors import Conflict, NotFound
from kartoteka_core.people.recognition import Recogniser
from kartoteka_core.people.subjects import SubjectRow
from kartoteka_core.storage.keystore import Tombstone
from kartoteka_memory.marks import MARKED
from kartoteka_memory.schemas import Correction, RecallRequest, RememberRequest, Revocation
from kartoteka_memory.tables import MemoryRow
from support.forensics import traces
from support.remembering import fact

JAN = Recogniser(["Jan Kowalski", "jan@example.com"])
LABELS = ("speaker", "session", "source", "topic", "resource")


def sealed(room, memory):
    """Pieces of all that is stored for it, in its row and in the ledger."""
    tenant = room.admin.tenant
    with room.core.database.read(tenant) as tx:
        row = tx.rows(MemoryRow).where(MemoryRow.id == memory.id).first()
    decisions = room.core.keystore.of(tenant.id).decisions_after(0)
    copies = [one.payload for _, one in decisions if one.target == memory.id]
    return [value[12:44] for value in (row.record, row.search, *copies)]


def correct(room, memory, text):
    return room.memories.records.correct(room.admin, memory.id, Correction(text=text))


@pytest.mark.embedded
def test_a_correction_or_deletion_leaves_no_old_text_even_sealed(room):
    [memory] = room.says("anna", "I am ill.")
    data = room.core.settings.data

    for text in ("I was ill.", "I am well."):
        old = sealed(room, memory)
        assert len(traces(data, *old)) >= len(old)
        correct(room, memory, text)
        assert traces(data, *old) == []

    old = sealed(room, memory)
    room.memories.records.delete(room.admin, memory.id)
    assert traces(data, *old) == []


def test_a_restore_undoes_no_deletion_correction_or_revocation(room, tmp_path):
    secret, typo, _ = room.says(
        "anna", "I have diabetes.", "I live in Elk.", {"text": "Is rich.", "source": "rumour"}
    )
    room.says("anna", fact("Is diabetic", derived_from=[secret.id]))
    room.archive(tmp_path / "old")
    [later] = room.says("anna", "Written after the backup.")

    room.memories.records.delete(room.admin, secret.id)
    correct(room, typo, "I live in Gdańsk.")
    correct(room, later, "Corrected after the backup.")
    room.memories.review.revoke(room.admin, Revocation(source="rumour"))

    with room.restored(tmp_path / "old") as restored:
        assert restored.recall("anna", "Gdańsk") == ["I live in Gdańsk."]
        assert len(restored.exported("anna")) == 1


def test_the_ledgers_copy_of_a_fact_loses_the_quote_of_a_deleted_episode(room):
    first, second = room.says("anna", "I have diabetes.", "My sugar is high again.")
    quoted = [{"id": one.id, "quote": one.text} for one in (first, second)]
    room.says("anna", fact("Is diabetic", derived_from=quoted))

    room.memories.records.delete(room.admin, first.id)
    room.memories.records.delete(room.admin, second.id)

    decisions = room.core.keystore.of(room.admin.tenant.id).decisions_after(0)
    assert [one.payload for _, one in decisions if one.kind != MARKED] == [b""] * 3


def test_a_restricted_person_is_kept_but_not_recalled_or_added_to(room):
    [memory] = room.says("anna", "I like tea.")
    room.recall("anna", "tea")

    room.set("anna", "restricted", True)

    assert room.recall("anna", "tea") == []
    with pytest.raises(Conflict, match="restricted"):
        room.says("anna", "More.")
    with pytest.raises(Conflict, match="restricted"):
        room.memories.records.delete(room.admin, memory.id)
    room.set("anna", "restricted", False)
    assert room.recall("anna", "tea") == ["I like tea."]


def test_a_hold_keeps_every_text_but_a_revoked_one_is_no_longer_recalled(room):
    [memory] = room.says("anna", {"text": "Is rich.", "source": "rumour"})
    room.set("anna", "hold", b"sealed reason")

    with pytest.raises(Conflict, match="legal hold"):
        room.memories.records.delete(room.admin, memory.id)
    with pytest.raises(Conflict, match="legal hold"):
        correct(room, memory, "Is poor.")
    outcome = room.memories.review.revoke(room.admin, Revocation(source="rumour"))

    assert (outcome.removed, outcome.quarantined) == (0, 1)
    assert room.recall("anna", "rich") == []
    assert [one["text"] for one in room.exported("anna")] == ["Is rich."]


def test_behind_the_fence_nothing_is_written_or_read(room):
    [memory] = room.says("anna", "I like tea.")
    room.recall("anna", "tea")

    with room.core.database.write(room.admin.tenant) as tx:
        tx.rows(SubjectRow).update(erasing=True)

    assert room.recall("anna", "tea") == room.listed("anna") == []
    with pytest.raises(NotFound):
        room.memories.records.get(room.admin, memory.id)
    with pytest.raises(Conflict, match="being erased"):
        room.says("anna", "More.")


def test_a_write_dated_before_an_erasure_is_refused_and_makes_no_subject(room):
    keys, erased_at = room.core.keystore.of(room.admin.tenant.id), datetime.now(UTC)
    keys.bury([keys.lookup("anna")], Tombstone("erasure", erased_at))
    replayed = {"text": "Old.", "occurred_at": erased_at - timedelta(days=1)}

    with pytest.raises(Conflict, match="erased"):
        room.says("anna", "New.", replayed)
    assert room.subject("anna") is None

    room.says("anna", "I am back.")
    with pytest.raises(Conflict, match="erased"):
        room.says("anna", replayed)


def test_what_runs_in_the_writes_transaction_fails_with_it(room):
    room.says("anna", fact("Likes tea"))
    request = RememberRequest(subject="anna", memories=[fact("Likes gin")])

    def fail(tx, subject, ids):
        raise Conflict("No.")

    with pytest.raises(Conflict):
        room.memories.writer.remember(room.admin, request, then=fail)

    assert room.recall("anna", "drinks") == ["Likes tea"]


def test_the_store_counts_exports_and_erases_all_250_and_nobody_elses(room):
    room.says("anna", *(f"Note {number}" for number in range(247)))
    room.says("anna", fact("A", topic="t"), fact("B", topic="t"))
    room.says("anna", {"text": "Skip it.", "kind": "procedure", "origin": "external"})
    room.says("piotr", "Note 1")
    store, subject = room.memories.personal_store, room.subject("anna")

    statuses = [one["status"] for one in room.exported("anna")]
    assert statuses == ["active"] * 247 + ["superseded", "active", "quarantined"]
    with room.core.database.write(room.admin.tenant) as tx:
        assert store.count(tx, subject.id) == {"memories": 250, "memory_marks": 0}
        store.erase(tx, subject.id)
        assert store.count(tx, subject.id) == {"memories": 0, "memory_marks": 0}

    assert subject.id not in room.memories.cache
    assert room.recall("piotr", "note") == ["Note 1"]


def test_mentions_are_found_in_every_field_and_status_and_redacted_for_good(room, tmp_path):
    [said] = room.says("anna", "Mam spotkanie z Janem Kowalskim.")
    named = room.says(
        "anna",
        fact("Has a meeting", derived_from=[{"id": said.id, "quote": "z Janem Kowalskim"}]),
        fact("Her boss is Jan Kowalski", "2026-01-01", "boss"),
        {"text": "Always ask Jan Kowalski.", "origin": "external"},
        *({"text": "A call.", label: "jan@example.com"} for label in LABELS),
        {"text": "A mail.", "metadata": {"cc": ["Hi,\nJan\nKowalski"]}},
        {"text": "A note.", "metadata": {"Jan Kowalski": 1}},
    )
    hint, _, _ = room.says("anna", "Jan dzwonił.", "Jan Nowak też.", fact("None", topic="boss"))
    room.says("jan", "I am Jan Kowalski.")
    room.archive(tmp_path / "old")
    store, tenant = room.memories.personal_store, room.admin.tenant

    mentions = store.mentions(tenant, JAN, room.subject("jan").id)

    certain = [one for one in mentions if one.certain]
    assert {one.record_id for one in certain} == {one.id for one in (said, *named)}
    assert hint.id in {one.record_id for one in mentions if not one.certain}

    old = sealed(room, said)
    store.redact(tenant, JAN, certain)

    assert traces(room.core.settings.data, *old) == []
    with room.restored(tmp_path / "old") as restored:
        for each in (room, restored):
            everything = str(each.exported("anna"))
            assert "Kowalsk" not in everything and "jan@" not in everything
            assert "Mam spotkanie z [redacted]." in everything and "Jan Nowak też." in everything
            assert "Has a meeting" in everything


def test_a_redacted_memory_is_found_as_if_it_had_never_held_the_name(room):
    room.says("anna", "Spotkanie z Janem Kowalskim.", "Kupiłam rower.")
    room.says("ewa", "Spotkanie z [redacted].", "Kupiłam rower.")
    store, tenant = room.memories.personal_store, room.admin.tenant
    room.recall("anna", "Jan Kowalski")

    store.redact(tenant, JAN, store.mentions(tenant, JAN, None))

    def scores(subject):
        request = RecallRequest(subject=subject, query="Jan Kowalski")
        return [
            (one.text, one.score)
            for one in room.memories.recall.search(room.admin, request).results
        ]

    assert scores("anna") == scores("ewa")


def test_a_held_persons_mention_is_reported_and_left(room):
    room.says("anna", "I met Jan Kowalski.")
    store, tenant = room.memories.personal_store, room.admin.tenant
    before_the_hold = store.mentions(tenant, JAN, None)
    room.set("anna", "hold", b"sealed reason")

    store.redact(tenant, JAN, before_the_hold)

    [mention] = store.mentions(tenant, JAN, None)
    assert (mention.text, mention.held) == ("I met Jan Kowalski.", True)


def test_the_scan_crosses_pages_and_leaves_the_cache_alone(room):
    for subject in "abc":
        room.says(subject, *["I met Jan Kowalski."] * 170)

    assert len(room.memories.personal_store.mentions(room.admin.tenant, JAN, None)) == 510
    assert room.memories.cache.bytes == 0


def test_metadata_keys_that_are_masked_alike_keep_their_values(room):
    limits = {"4111111111111111": 500, "5500000000000004": 900}
    [stored] = room.says("anna", {"text": "Her cards' limits.", "metadata": limits})
    assert stored.metadata == {"[card]": 500, "[card] #2": 900}


@pytest.mark.parametrize(
    ("later", "times_said"),
    [
        ([fact("Works at Beta", "2026-02-01", "job")], [1, 1]),
        ([fact("Works at Alfa", "2026-04-01", "job", session=str(n)) for n in range(50)], [50]),
    ],
    ids=["split off", "crowded out"],
)
def test_a_restore_brings_back_no_mention_in_a_repeat_that_has_left_its_fact(
    room, tmp_path, later, times_said
):
    room.says("anna", fact("Works at Alfa", "2026-01-01", "job"))
    room.says("anna", fact("Works at Alfa", "2026-03-01", "job", metadata={"by": "Jan Kowalski"}))
    room.archive(tmp_path / "old")
    room.says("anna", *later)
    store, tenant = room.memories.personal_store, room.admin.tenant

    store.redact(tenant, JAN, store.mentions(tenant, JAN, None))

    with room.restored(tmp_path / "old") as restored:
        assert "Kowalski" not in str(restored.exported("anna"))
        assert [one["times_said"] for one in restored.exported("anna")] == times_said
