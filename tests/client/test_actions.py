"""Every test here runs on `Client` and on `AsyncClient`, against a real server."""

from datetime import UTC, date, datetime

import pytest
from anthropic.types import TextBlock

from kartoteka import BadParameter, Conflict, Forbidden, NotFound, Unauthenticated, privacy, wire
from kartoteka_service.privacy import erasures
from kartoteka_service.privacy.signatures import verify


def texts(memories):
    return [memory.text for memory in memories]


def test_a_hit_leads_to_its_section_and_its_source(client, handbook):
    hits = client.search("who approves a refund above 500 PLN?", 1, collections=["handbook"])

    assert len(hits) == 1 and not hits.weak_match
    assert hits[0].source.path == "finance/refunds.md"
    assert "shift manager" in client.read(hits[0].ref).text
    assert client.outline(hits[0].ref).sections[-1].heading_path[-1] == "Gift cards"
    assert client.search("refund", filter={"folder": "legal"}).weak_match


def test_a_document_is_added_updated_listed_and_deleted(client):
    assert client.put("notes", "a.md", b"First.", title="A").status == "created"
    assert client.put("notes", "a.md", b"Second.").version == 2

    assert "First." in client.document("notes", "a.md", 1).text
    assert [(it.path, it.title) for it in client.documents("notes")] == [("a.md", "A")]
    client.delete_document("notes", "a.md")
    with pytest.raises(NotFound):
        client.document("notes", "a.md")


def test_groups_stay_until_an_empty_list_clears_them(client):
    client.put("notes", "a.md", b"First.", groups=["hr", "legal"])
    client.put("notes", "a.md", b"Second.")
    assert client.document("notes", "a.md").groups == [["hr", "legal"]]

    client.put("notes", "a.md", b"Second.", groups=[])
    assert client.document("notes", "a.md").groups == []


@pytest.mark.parametrize("path", ["zażółć/co? #1 & 100%.md", "a%2Fb/..c;d+e.md"])
def test_a_path_arrives_as_it_was_written(client, path):
    client.put("Dział HR", path, b"Text.")

    assert [document.path for document in client.documents("Dział HR")] == [path]


def test_a_name_cannot_lead_to_another_route(client, handbook):
    for attempt in (
        lambda: client.forget("../collections/handbook/documents/finance/refunds.md"),
        lambda: client.delete_document("notes", "../../handbook/documents/finance/refunds.md"),
        lambda: client.delete_document("handbook/documents/finance", "refunds.md"),
        lambda: client.memory(""),
    ):
        with pytest.raises(BadParameter):
            attempt()
    assert len(list(client.documents("handbook"))) == 1


def test_a_later_fact_supersedes_an_earlier_one(client):
    march, june = datetime(2026, 3, 10, 12, tzinfo=UTC), "2026-06-01T12:00:00Z"
    home = {"kind": "fact", "topic": "home"}
    old = client.remember("anna", "Moved to Łódź yesterday.", occurred_at=march, **home)
    new = client.remember("anna", "Lives in Gdańsk.", occurred_at=june, **home)

    assert (old.occurred_at, old.dates[0].start) == (march, date(2026, 3, 9))
    assert texts(client.recall("anna", "where does she live?")) == [new.text]
    assert texts(client.recall("anna", "Łódź", 5, as_of=march)) == [old.text]
    assert texts(client.history(new.id)) == [old.text, new.text]
    assert texts(client.memories("anna", "superseded")) == [old.text]
    assert texts(client.profile("anna").memories) == [new.text]


def test_a_memory_is_corrected_and_forgotten(client):
    memory = client.remember("anna", "Has a cat.")

    assert client.correct(memory.id, "Has a dog.") == client.memory(memory.id)
    assert texts(client.memories("anna")) == ["Has a dog."]
    client.forget(memory.id)
    assert client.recall("anna", "dog") == []


def test_a_list_is_read_page_after_page(client, monkeypatch):
    monkeypatch.setattr(wire, "PAGE_SIZE", 2)
    notes = [f"Order {number} has come." for number in range(5)]
    client.remember_many("anna", [*notes[:4], {"text": notes[4], "resource": "order-4"}])

    assert texts(client.memories("anna")) == notes
    assert texts(client.memories("anna", resource="order-4")) == notes[4:]
    assert len(list(client.items("POST", "/v1/memories/list", subject="anna"))) == 5


def test_a_chat_is_stored_as_the_anthropic_sdk_holds_it(client):
    chat = [
        {"role": "user", "content": "My parcel is late."},
        {"role": "assistant", "content": [TextBlock(type="text", text="It comes on Friday.")]},
    ]
    client.remember_conversation("anna", "chat-1", chat[:1])

    assert texts(client.remember_conversation("anna", "chat-1", chat).memories) == [
        "It comes on Friday."
    ]


def test_a_guest_becomes_a_customer_who_can_switch_memory_off(client):
    client.remember("guest-7", "Wants a red bicycle.")

    assert client.merge("guest-7", "anna").moved == 1
    assert texts(client.recall("anna", "bicycle")) == ["Wants a red bicycle."]
    client.switch_memory("anna", False)
    assert client.set_aliases("anna", ["Anna Nowak"]).memory_off


def test_a_token_reaches_one_person_and_stays_out_of_logs(client, connect):
    client.remember("piotr", "Works weekend shifts.")
    token = client.token("anna", ttl=60)
    annas = connect(token.token)

    annas.remember(None, "Works night shifts.")

    assert texts(client.memories("anna")) == ["Works night shifts."]
    with pytest.raises((Forbidden, NotFound)):
        annas.recall("piotr", "shifts")
    assert token.token not in f"{token} {token!r}"


def test_a_saved_receipt_still_verifies(client, tmp_path):
    client.remember("anna", "Works night shifts.")
    client.set_aliases("anna", ["Anna Nowak"])
    assert [person.subject for person in client.find_people("Anna Nowak")] == ["anna"]
    assert "night shifts" in str(client.export("anna"))
    assert client.preview_erasure("anna").preview.erased["memories"] == 1

    receipt = client.erase("anna", reason="She asked.")
    receipt.save(tmp_path / "receipt.json")

    assert receipt.erased["memories"] == 1
    assert client.erasure(receipt.id).receipt == receipt
    saved = (tmp_path / "receipt.json").read_bytes()
    assert verify(saved, client.public_key().encode())["id"] == receipt.id


def test_erase_waits_for_as_long_as_the_erasure_is_pending(client, monkeypatch):
    monkeypatch.setattr(erasures, "WAIT_SECONDS", 0)
    monkeypatch.setattr(privacy, "POLL_SECONDS", 0.02)
    client.remember("anna", "Works night shifts.")

    assert client.erase("anna").erased["memories"] == 1


def test_a_blocked_erasure_is_a_conflict_that_says_why(client):
    client.remember("anna", "Works night shifts.")
    client.hold("anna", "Case 12/27")

    with pytest.raises(Conflict, match="Case 12/27"):
        client.erase("anna")
    assert not client.release_hold("anna").held
    assert client.restrict("anna").restricted
    assert not client.lift_restriction("anna").restricted
    assert client.erase("anna").erased["memories"] == 1


def test_a_refusal_has_its_own_class_and_names_the_cause(client, connect, site, tenant):
    with pytest.raises(BadParameter, match="colour") as refusal:
        client.remember("anna", "Text.", colour="red")
    assert refusal.value.kind == "parameter"
    with pytest.raises(BadParameter):
        client.remember("anna", "Half a character: \ud83d")
    with pytest.raises(Unauthenticated):
        connect("wrong").search("refund")
    with pytest.raises(Forbidden):
        connect(site.key(tenant, "agent")).erase("anna")


def test_a_request_takes_its_headers_in_any_form_that_httpx_does(acme):
    for headers in (None, {"Accept": "*/*"}, [("Accept", "*/*")]):
        answer = acme.request("PUT", "/v1/subjects", json={"subject": "anna"}, headers=headers)
        assert answer["subject"] == "anna"


def test_an_editor_compares_rolls_back_evaluates_and_reads_the_report(client):
    for days in (b"ten", b"thirty"):
        client.put("hr", "a b/leave.md", b"# Leave\n\nAsk %s days ahead. [More](gone.md)" % days)
    place = "hr", "a b/leave.md"

    assert "+Ask thirty" in client.diff(*place).sections[0].diff
    assert client.roll_back(*place, version=1).version == 3
    assert [one.restored_from for one in client.versions(*place)] == [1, None, None]
    assert client.configure_document(*place, review_by=date(2020, 1, 31), owner="HR").owner == "HR"
    assert [(one.name, one.documents) for one in client.collections()] == [("hr", 1)]
    evaluation = client.evaluate([{"question": "When do I ask for leave?", "expected": ["Leave"]}])
    assert evaluation.passed and evaluation.questions[0].rank == 1
    report = client.content_report("hr")
    assert report.broken_links.items[0].target == "gone.md"
    assert report.overdue.items[0].review_by == date(2020, 1, 31)


def test_an_admin_makes_and_revokes_a_key_that_asks_for_a_persons_link(client, connect):
    made = client.create_key(["agent"], label="Shop", groups=["support"])
    shop = connect(made.key)

    link = shop.memory_link("anna", language="pl")
    assert "/console/me/open?language=pl#" in link.url and link.url not in repr(link)
    assert shop.whoami().key_id == made.id and made.key not in repr(made)
    client.revoke_key(made.id)
    assert [one.label for one in client.list_keys() if one.revoked_at] == ["Shop"]


def test_a_job_is_followed_by_its_id(client):
    route, later = "/v1/collections/hr/documents/a.md", {"Prefer": "respond-async"}
    sent = client.request("PUT", route, content=b"A page.", headers=later)

    assert client.job(sent["id"]).kind == sent["kind"]
