import threading
from datetime import UTC, datetime
from pkgutil import resolve_name

import pytest

from kartoteka import Client, KartotekaError
from support.chats import chat, user

JAN = "jan.kowalski@example.com"


def erase(client, subject, **fields):
    return client.request("POST", "/v1/erasures", json={"subject": subject, **fields})


def texts(client, subject):
    return sorted(memory.text for memory in client.memories(subject))


def remaining(receipt):
    return {one["what"]: one["count"] for one in receipt["remaining"]}


@pytest.fixture
def jan(acme):
    acme.set_aliases(JAN, ["Jan Kowalski", "+48 601 234 567"])
    acme.remember(JAN, "Works night shifts.")


def test_an_erased_subject_is_forgotten_and_others_are_not(acme, globex):
    for client, subject in ((acme, "anna"), (acme, "piotr"), (globex, "anna")):
        client.remember(subject, "Works night shifts.")
    assert acme.recall("anna", "shifts")

    receipt = acme.erase("anna")

    assert receipt.erased["memories"] == 1
    assert acme.recall("anna", "shifts") == []
    assert texts(acme, "piotr") == texts(globex, "anna") == ["Works night shifts."]


def test_more_records_than_any_page_or_batch_are_all_exported_erased_and_counted(acme):
    for batch in range(3):
        acme.remember_many("anna", [{"text": f"Order {batch}-{n}."} for n in range(400)])

    assert len(acme.export("anna")["memories"]) == 1200
    assert acme.erase("anna").erased["memories"] == 1200
    assert texts(acme, "anna") == []


def test_a_mistyped_identifier_gets_no_receipt_and_another_letter_case_is_the_same(acme, jan):
    assert (
        acme.http.post("/v1/erasures", json={"subject": "jan.kowalsky@example.com"}).status_code
        == 404
    )
    assert list(acme.items("GET", "/v1/erasures")) == []
    assert acme.erase("Jan.Kowalski@Example.COM").erased["memories"] == 1


@pytest.mark.parametrize("piece", ["anna.nowak", "example.com", "crm-4471"])
def test_a_piece_of_an_alias_erases_nobody(acme, piece):
    acme.set_aliases("cust-7", ["anna.nowak@example.com", "crm-4471-b"])
    acme.remember("cust-7", "Has a dog.")

    assert acme.http.post("/v1/erasures", json={"subject": piece}).status_code == 404
    assert acme.erase("CRM-4471-b").erased["memories"] == 1


def test_a_longer_identifier_that_starts_alike_blocks_no_erasure(acme):
    for subject in ("cust-7", "cust-7-spouse"):
        acme.remember(subject, "Has a dog.")

    assert erase(acme, "cust-7")["status"] == "completed"
    assert texts(acme, "cust-7-spouse") == ["Has a dog."]


def test_an_alias_may_be_pasted_with_hard_spaces_and_invisible_marks(acme):
    acme.set_aliases("cust-7", ["Anna\u00a0Nowak"])
    acme.remember("piotr", "Anna Nowak, 601234567")

    acme.erase("cust-7", aliases=["\u202a+48\u00a0601\u00a0234\u00a0567\u202c"])

    assert texts(acme, "piotr") == ["[redacted], [redacted]"]


def test_a_contact_among_the_aliases_finds_the_person(acme, jan):
    assert acme.erase("601-234-567").erased["memories"] == 1
    assert acme.erase(JAN).id == acme.erase("601-234-567").id


def test_a_mention_is_redacted_and_its_old_vector_no_longer_finds_it(site, tenant, acme, jan):
    acme.remember("piotr", "Spotkanie z Janem Kowalskim w sprawie umowy.")
    acme.remember("piotr", "Obiad z Janem Nowakiem.")
    acme.remember("ewa", "Call 601 234 567 or write to JAN.KOWALSKI@example.com.")
    assert acme.recall("piotr", "Jan Kowalski")[0].text.startswith("Spotkanie")

    receipt = acme.erase(JAN)

    assert receipt.mentions_redacted == 2
    assert texts(acme, "ewa") == ["Call [redacted] or write to [redacted]."]
    assert [memory.text for memory in acme.recall("piotr", "Jan Kowalski")] == [
        "Obiad z Janem Nowakiem.",
        "Spotkanie z [redacted] w sprawie umowy.",
    ]


def test_someone_who_never_was_a_subject_is_erased_by_name(acme):
    acme.remember(
        "piotr", "Paczkę odbierze Maria Wiśniewska.", metadata={"for": "Marii Wisniewskiej"}
    )

    receipt = erase(acme, "Maria Wiśniewska")["receipt"]

    [memory] = acme.memories("piotr")
    assert (memory.text, memory.metadata) == ("Paczkę odbierze [redacted].", {"for": "[redacted]"})
    assert (receipt["mentions_redacted"], receipt["erased"]["subjects"]) == (1, 0)
    assert list(acme.items("POST", "/v1/subjects/search", query="Wiśniewska")) == []


def test_a_dry_run_shows_exactly_what_would_go_and_changes_nothing(acme, jan):
    named = acme.remember("piotr", "Dzwonił Kowalski Jan.")
    hinted = acme.remember("piotr", "Kowalski znowu się spóźnił.")

    preview = erase(acme, JAN, dry_run=True)["preview"]

    assert [(one["id"], one["after"]) for one in preview["redacted"]] == [
        (named.id, "Dzwonił [redacted].")
    ]
    assert [one["id"] for one in preview["to_review"]] == [hinted.id]
    assert acme.recall(JAN, "shifts") and named.text in texts(acme, "piotr")
    assert erase(acme, JAN)["receipt"]["erased"] == preview["erased"]


def test_a_dry_run_lists_a_record_that_will_be_redacted_and_still_need_review(acme, jan):
    both = acme.remember("piotr", "Był Jan Kowalski. Potem Kowalski wyszedł.")

    preview = erase(acme, JAN, dry_run=True)["preview"]

    assert [one["id"] for one in preview["to_review"]] == erase(acme, JAN)["to_review"] == [both.id]


def test_a_surname_alone_is_left_until_the_officer_redacts_it(acme, jan):
    hinted = acme.remember("piotr", "Kowalski znowu się spóźnił.")
    acme.remember("ewa", "Kowalski to nazwa naszego dostawcy.")

    erasure = erase(acme, JAN)
    assert hinted.id in erasure["to_review"]
    assert texts(acme, "piotr") == [hinted.text]

    acme.request("POST", "/v1/redactions", json={"record": hinted.id, "words": ["Kowalski"]})
    assert texts(acme, "piotr") == ["[redacted] znowu się spóźnił."]
    assert texts(acme, "ewa") == ["Kowalski to nazwa naszego dostawcy."]


@pytest.mark.parametrize(
    ("answer", "left"),
    [("keep", "Jan Kowalski, [redacted]."), ("redact", "[redacted], [redacted].")],
)
def test_the_officer_is_asked_when_another_subject_has_the_same_name(acme, jan, answer, left):
    acme.set_aliases("other-jan", ["Jan Kowalski"])
    acme.remember("other-jan", "Nazywam się Jan Kowalski.")
    acme.remember("piotr", f"Jan Kowalski, {JAN}.")

    asked = erase(acme, JAN)
    assert (asked["status"], asked["receipt"]) == ("blocked", None)
    assert [namesake["subject"] for namesake in asked["namesakes"]] == ["other-jan"]
    assert texts(acme, JAN)

    done = erase(acme, JAN, namesakes=answer)
    assert (done["id"], done["status"]) == (asked["id"], "completed")
    assert texts(acme, "piotr") == [left]
    assert texts(acme, "other-jan") == ["Nazywam się Jan Kowalski."]


def test_a_name_alone_never_erases_the_subject_who_bears_it(acme, jan):
    assert erase(acme, "Jan Kowalski")["status"] == "blocked"
    assert texts(acme, JAN) == ["Works night shifts."]


def test_a_hold_blocks_erasure_and_gives_its_reason(acme, jan):
    acme.request("POST", "/v1/holds", json={"subject": JAN, "reason": "Case I C 12/27"})

    blocked = erase(acme, JAN)
    assert (blocked["status"], blocked["receipt"]) == ("blocked", None)
    assert "Case I C 12/27" in acme.request("GET", f"/v1/erasures/{blocked['id']}")["detail"]
    assert [one["subject"] for one in acme.items("GET", "/v1/holds")] == [JAN]

    acme.request("POST", "/v1/holds/release", json={"subject": JAN})
    assert erase(acme, JAN)["receipt"]["requested_at"] == blocked["requested_at"]


def test_a_held_record_is_left_reported_and_redacted_after_its_release(acme, jan):
    acme.remember("piotr", "Świadkiem był Jan Kowalski.")
    acme.request("POST", "/v1/holds", json={"subject": "piotr", "reason": "Litigation"})

    assert remaining(erase(acme, JAN)["receipt"])["held_records"] == 1
    assert texts(acme, "piotr") == ["Świadkiem był Jan Kowalski."]

    acme.request("POST", "/v1/holds/release", json={"subject": "piotr"})
    assert acme.erase(JAN, aliases=["Jan Kowalski"]).mentions_redacted == 1


def test_the_receipt_says_when_no_name_was_known(acme, jan):
    acme.remember("cust-1", "Works days.")
    assert "no_name_known" in remaining(erase(acme, "cust-1")["receipt"])
    assert "no_name_known" not in remaining(erase(acme, JAN)["receipt"])


def test_the_receipt_says_when_mentions_were_not_searched_for(acme, jan):
    acme.remember("piotr", "Świadkiem był Jan Kowalski.")

    receipt = erase(acme, JAN, search_mentions=False)["receipt"]

    assert "mentions_not_searched" in remaining(receipt)
    assert "no_mention_left" not in {check["name"] for check in receipt["checks"]}
    assert (texts(acme, JAN), receipt["erased"]["memories"]) == ([], 1)
    assert acme.erase(JAN, aliases=["Jan Kowalski"]).mentions_redacted == 1


def test_documents_that_name_the_person_go_to_the_editors_with_old_versions(
    site, tenant, acme, jan
):
    route = "/v1/collections/default/documents/duty.md"
    acme.put(
        "default", "duty.md", "# Dyżur\n\nZadzwoń do Jana Kowalskiego.".encode(), groups=["ops"]
    )
    acme.put("default", "duty.md", "# Dyżur\n\nZadzwoń do kierownika.".encode())
    editor = site.client(tenant, "editor", groups=["ops"])

    assert acme.erase(JAN).documents_to_review == 1

    [review] = editor.items("GET", "/v1/document-reviews")
    assert review["path"] == "duty.md"
    assert review["versions"] == [{"version": 1, "current": False, "lines": [[3, 3]], "pages": []}]
    assert list(site.client(tenant, "editor").items("GET", "/v1/document-reviews")) == []

    editor.request("POST", "/v1/collections/default/purges/duty.md", json={"versions": [1]})
    assert editor.http.get(route, params={"version": 1}).status_code == 404
    assert list(editor.items("GET", "/v1/document-reviews")) == []


def test_a_replayed_write_is_refused_but_the_person_may_come_back(acme, jan):
    [old] = acme.memories(JAN)
    first = acme.erase(JAN)

    with pytest.raises(KartotekaError, match="eras"):
        acme.remember(JAN, old.text, occurred_at=old.occurred_at)
    assert acme.erase(JAN).id == first.id

    acme.remember(JAN, "I am back.")
    assert texts(acme, JAN) == ["I am back."]
    second = acme.erase(JAN)
    found = acme.request("POST", "/v1/erasures/search", json={"subject": JAN})["items"]
    assert [erasure["id"] for erasure in found] == [second.id, first.id]


def test_an_undated_chat_is_not_replayed_but_the_person_may_chat_again(acme):
    old = user("I have diabetes.")
    chat(acme, old, subject="guest", session="kept")
    acme.merge("guest", JAN)
    [deleted] = chat(acme, old, subject=JAN, session="deleted")["memories"]
    acme.request("DELETE", f"/v1/memories/{deleted['id']}")
    acme.erase(JAN)

    for subject, session in ((JAN, "kept"), ("guest", "kept"), (JAN, "deleted")):
        with pytest.raises(KartotekaError, match="chat was erased"):
            chat(acme, old, user("Hello?"), subject=subject, session=session)
        assert list(acme.find_people(subject)) == []

    chat(acme, user("I am back."), subject=JAN, session="new")
    dated = user("Here too.", occurred_at=datetime.now(UTC).isoformat())
    chat(acme, dated, subject=JAN, session="kept")
    with pytest.raises(KartotekaError, match="chat was erased"):
        chat(acme, old, dated, subject=JAN, session="kept")
    assert texts(acme, JAN) == ["Here too.", "I am back."]
    assert chat(acme, old, subject="piotr", session="kept")["memories"]


def test_what_was_written_while_an_erasure_was_blocked_is_not_replayed_either(acme, jan):
    acme.hold(JAN, "A dispute.")
    assert erase(acme, JAN)["status"] == "blocked"
    meanwhile = acme.remember(JAN, "Said during the dispute.")
    acme.request("POST", "/v1/holds/release", json={"subject": JAN})
    acme.erase(JAN)

    with pytest.raises(KartotekaError, match="eras"):
        acme.remember(JAN, meanwhile.text, occurred_at=meanwhile.occurred_at)


def test_the_persons_keys_and_tokens_stop_working(site, tenant, acme, jan):
    key = site.client(tenant, "agent", subject=JAN)
    token = Client(site.url, acme.request("POST", "/v1/tokens", json={"subject": JAN})["token"])

    acme.erase(JAN)
    acme.remember(JAN, "A new person with the old address.")

    assert [one.http.get("/v1/whoami").status_code for one in (key, token)] == [401, 401]


def test_linked_identifiers_are_exported_and_erased_as_one(acme, jan):
    acme.remember("cust-7", "Has a dog.")
    acme.recall("cust-7", "pets")
    acme.request(
        "POST",
        "/v1/privacy-requests",
        json={"subject": "cust-7", "kind": "access", "note": "By post"},
    )

    linked = acme.request("POST", "/v1/subjects/link", json={"subject": JAN, "other": "cust-7"})

    assert linked["identifiers"] == [JAN, "cust-7"]
    assert [one["note"] for one in acme.export(JAN)["requests"]] == ["By post"]
    assert acme.export(JAN)["recipients"][0]["times"] == 2  # The recall, and the export above.
    receipt = acme.erase("cust-7")
    assert receipt.erased["memories"] == 2
    assert acme.erase(JAN).id == receipt.id


def test_a_failed_check_means_no_receipt(site, acme, jan, monkeypatch):
    monkeypatch.setattr("kartoteka_service.privacy.erasures.WAIT_SECONDS", 2)
    with monkeypatch.context() as patch:
        patch.setattr(site.instance.memories.personal_store, "erase", lambda *_: None)
        patch.setattr(site.instance.memories.personal_store, "count", lambda *_: {"memories": 1})
        stuck = erase(acme, JAN)
        assert (stuck["status"], stuck["receipt"]) == ("pending", None)
        assert "memories_empty" in stuck["detail"]
    monkeypatch.undo()
    assert acme.erase(JAN).id == stuck["id"]


@pytest.mark.parametrize(
    ("step", "path", "body"),
    [
        (
            "kartoteka_memory.conversations.turns._episodes",
            "/v1/conversations",
            {"session": "1", "turns": [{"role": "user", "content": "Erase me."}]},
        ),
        (
            "kartoteka_memory.files.keeping.with_text",
            "/v1/memory-tool",
            {"input": {"command": "create", "path": "/memories/a.md", "file_text": "Notes."}},
        ),
    ],
)
def test_a_write_that_an_erasure_overtakes_starts_no_new_subject(
    acme, jan, monkeypatch, step, path, body
):
    original = resolve_name(step)

    def overtaken(*arguments):
        monkeypatch.undo()
        acme.erase(JAN)
        return original(*arguments)

    monkeypatch.setattr(step, overtaken)

    assert acme.http.post(path, json={"subject": JAN, **body}).status_code == 409
    assert list(acme.find_people(JAN)) == []


def test_writers_racing_an_erasure_leave_nothing(site, tenant, acme, jan):
    [person] = acme.items("POST", "/v1/subjects/search", query=JAN)
    bound = site.key(tenant, "agent", subject=JAN)
    stop, wrote = threading.Event(), threading.Semaphore(0)

    def write(key, **body):
        memory = {"text": "Said long ago.", "occurred_at": "2026-01-01T10:00:00"}
        with Client(site.url, key) as client:
            while not stop.is_set():
                client.http.post("/v1/memories", json={**body, "memories": [memory]})
                wrote.release()

    writers = [threading.Thread(target=write, args=[bound]) for _ in range(2)]
    unbound = {"key": site.key(tenant, "agent"), "subject": JAN}
    writers += [threading.Thread(target=write, kwargs=unbound) for _ in range(2)]
    for writer in writers:
        writer.start()
    try:
        assert all(wrote.acquire(timeout=60) for _ in range(8))
        acme.erase(JAN)
    finally:
        stop.set()
        for writer in writers:
            writer.join()

    assert list(acme.items("POST", "/v1/subjects/search", query=JAN)) == []
    with site.core.database.read(site.admin(tenant).tenant) as tx:
        for store in site.instance.privacy.stores:
            assert not any(store.count(tx, person["id"]).values())
