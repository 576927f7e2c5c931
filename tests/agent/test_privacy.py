import json
from datetime import timedelta

import pytest

from kartoteka import KartotekaError
from kartoteka_core.clock import now
from kartoteka_service.agent.storage.tables import RunRow
from support.agents import REFUNDS, Office, call, quote_last, research
from support.claude import reply
from support.forensics import traces
from support.site import open_site, restore_into

MARK = "zygzakowiec"


def keys_of(office):
    return office.site.core.keystore.of(office.site.admin(office.tenant).tenant.id)


def propose(office, claude, text=MARK, **fields):
    office.configure("send")
    claude.script(call("send", item="1", text=text))
    return office.ask(f"Write: {text}", session=MARK, **fields)


def age(office, days):
    with office.site.core.database.write(office.site.admin(office.tenant).tenant) as tx:
        tx.rows(RunRow).update(updated_at=now() - timedelta(days))
    office.site.instance.agent.upkeep.remove_expired()
    return [run["id"] for run in office.approver.items("GET", "/v1/runs")]


def test_nothing_that_a_run_says_is_readable_on_disk(office, claude, lab):
    lab.text = MARK
    for subject in (None, "anna"):
        assert MARK in str(office.approval(propose(office, claude, subject=subject)))

    assert traces(office.site.data, MARK) == []


def test_an_export_has_the_runs_and_who_got_their_text(office, claude, lab):
    lab.text = "Her ticket."
    run = propose(office, claude, subject="anna")
    propose(office, claude, "Someone else's.", subject="piotr")

    export = office.admin.export("anna")

    [exported], [approval] = export["runs"], export["approvals"]
    assert (exported["id"], exported["input"]) == (run["id"], f"Write: {MARK}")
    assert (approval["arguments"]["text"], "Her ticket." in approval["resource"]) == (MARK, True)
    got = {(it["kind"], it["times"]) for it in export["recipients"]}
    assert got == {("model_provider", 1), ("outside_tool", 1), ("application", 1)}


def test_an_erasure_deletes_the_persons_runs_and_approvals(office, claude, lab):
    hers, his = (propose(office, claude, subject=name) for name in ("anna", "piotr"))

    receipt = office.admin.erase("anna")

    assert (receipt.erased["runs"], receipt.erased["approvals"]) == (1, 1)
    with pytest.raises(KartotekaError, match="no such approval"):
        office.decide(hers)
    assert [run["id"] for run in office.agent.items("GET", "/v1/runs")] == [his["id"]]


def test_a_run_under_way_during_an_erasure_writes_and_sends_nothing_more(office, claude):
    office.configure()
    claude.script(lambda _: office.admin.erase("anna") and call("remember", text=MARK))

    with pytest.raises(KartotekaError, match="no such run"):
        office.ask(subject="anna")

    assert len(claude.requests) == 1 and list(office.admin.items("GET", "/v1/runs")) == []
    assert keys_of(office).all() == []


def test_an_attached_run_is_the_subjects_from_then_on(office, claude, lab):
    run = propose(office, claude)
    route = f"/v1/runs/{run['id']}/subject"

    office.agent.request("POST", route, json={"subject": "anna"})

    export = office.admin.export("anna")
    assert [it["id"] for it in export["runs"]] == [run["id"]]
    assert {"model_provider", "outside_tool"} <= {it["kind"] for it in export["recipients"]}
    assert office.agent.http.post(route, json={"subject": "piotr"}).status_code == 409
    assert office.admin.erase("anna").erased["runs"] == 1
    assert keys_of(office).by_id(run["id"]) is None


@pytest.mark.embedded
def test_an_erasure_leaves_no_key_or_sealed_byte_of_a_run_on_disk(office, claude, lab):
    def secrets():
        with office.site.core.database.read(office.site.admin(office.tenant).tenant) as tx:
            sealed = [
                it[:24] for row in tx.rows(RunRow).all() for it in (row.task, row.conversation)
            ]
        return {*sealed, *(owner.key for owner in keys_of(office).all())}

    propose(office, claude, subject="anna")
    later = propose(office, claude)
    before = secrets()
    office.agent.request("POST", f"/v1/runs/{later['id']}/subject", json={"subject": "anna"})
    assert {found for _, found in traces(office.site.data, *secrets())} == secrets()
    everything = before | secrets()

    office.admin.erase("anna")

    assert traces(office.site.data, *everything) == []


def test_runs_follow_a_merge_even_while_under_way(office, claude):
    claude.script(lambda _: office.admin.merge("guest", "anna") and reply("Hello."))

    run = office.ask(subject="guest")

    assert (
        [it["answer"] for it in office.admin.export("anna")["runs"]]
        == [run["answer"]]
        == ["Hello."]
    )


def test_a_mention_in_any_run_is_redacted_and_stops_its_action(office, claude, lab):
    lab.text = "Zadzwonił Jan Kowalski."
    waiting = propose(office, claude, "Spotkanie z Janem Kowalskim i Janem Nowakiem.")
    office.configure("look")
    claude.script(call("look", item="1"), reply("Read."), reply("Hello."))
    office.ask(subject="piotr", session="1")

    receipt = office.admin.erase("jan", aliases=["Jan Kowalski"])
    office.ask(subject="piotr", session="1")

    assert receipt.mentions_redacted == 2
    assert office.run(waiting)["input"] == "Write: Spotkanie z [redacted] i Janem Nowakiem."
    assert office.approval(waiting)["status"] == "cancelled"
    seen = [office.approval(waiting), office.run(waiting), office.admin.export("piotr")]
    assert "Kowalsk" not in json.dumps([*seen, claude.requests[-1]])


def test_runs_expire_with_their_keys_unless_they_are_held(office):
    alone, _, held = (office.ask(subject=it, workflow=True) for it in (None, "anna", "piotr"))
    office.admin.hold("piotr", "A dispute.")
    key = keys_of(office).by_id(alone["id"]).key

    assert len(age(office, 29)) == 3
    assert age(office, 31) == [held["id"]]
    assert traces(office.site.data, key) == []
    assert office.agent.http.delete(f"/v1/runs/{held['id']}").status_code == 409


def test_with_memory_off_a_run_has_no_memory_tools_and_is_kept_for_a_day(office, claude):
    office.admin.remember("anna", "Likes tea.")
    office.admin.switch_memory("anna", False)
    claude.script(reply("Hello."))

    office.ask(subject="anna")

    assert "recall" not in [tool["name"] for tool in claude.requests[0]["tools"]]
    assert age(office, 2) == []


def test_no_run_starts_for_a_restricted_subject(office, claude):
    office.admin.remember("anna", "Likes tea.")
    office.admin.restrict("anna")

    with pytest.raises(KartotekaError, match="restricted"):
        office.ask(subject="anna")
    assert claude.requests == []


@pytest.mark.parametrize(
    "close",
    [
        lambda admin: admin.delete_document("handbook", "refunds.md"),
        lambda admin: admin.put("handbook", "refunds.md", REFUNDS, groups=["finance"]),
    ],
)
def test_a_run_stops_showing_a_document_that_is_deleted_or_closed(office, claude, close):
    claude.script(*research(), quote_last)
    run = office.ask()

    close(office.admin)

    assert office.run(run)["withheld"] and "14 days" not in str(office.run(run))


def test_a_run_stops_showing_a_deleted_document_that_it_only_saw_as_a_hit(office, claude):
    claude.script(call("search_procedures", query="refund"), reply("It is paid in 14 days."))
    run = office.ask()

    office.admin.delete_document("handbook", "refunds.md")

    assert "14 days" in run["answer"] and "14 days" not in str(office.run(run))


@pytest.mark.parametrize("method", ["DELETE", "PATCH"])
def test_a_run_stops_showing_a_memory_that_is_deleted_or_corrected(office, claude, method):
    office.configure()
    claude.script(call("remember", text=f"Keeps a {MARK}."), reply("Noted."))
    claude.script(call("recall", query="pets"), reply(f"A {MARK}."), reply("Hello."))
    runs = [office.ask(subject="anna", session=session) for session in "12"]
    [memory] = office.admin.recall("anna", "pets")
    assert all(MARK in str(run) for run in runs)

    correction = {"text": "Keeps a cat."} if method == "PATCH" else None
    office.admin.request(method, f"/v1/memories/{memory.id}", json=correction)
    office.ask(subject="anna", session="1")

    seen = [office.run(run, by) for run in runs for by in (office.agent, office.admin)]
    assert MARK not in str([seen, claude.requests[-1]])


def test_a_run_that_forgets_a_memory_can_say_so(office, claude):
    office.configure()
    memory = office.admin.remember("anna", "Likes tea.")
    claude.script(call("recall", query="tea"), call("forget", id=memory.id), reply("Forgotten."))
    run = office.ask(subject="anna")

    office.decide(run)

    assert office.run(run)["answer"] == "Forgotten."


def test_an_approver_sees_what_would_be_forgotten_and_no_copy_stays(office, claude):
    office.configure()
    memory = office.admin.remember("anna", f"Keeps a {MARK}.")
    claude.script(call("forget", id=memory.id), reply("Forgotten."))
    run = office.ask(subject="anna")

    assert office.approval(run)["resource"] == memory.text
    assert MARK not in str([office.decide(run), office.approval(run)])


def test_a_forget_of_someone_elses_memory_does_not_show_it(office, claude):
    office.configure()
    office.admin.remember("anna", "Likes tea.")
    claude.script(call("forget", id=office.admin.remember("piotr", f"Keeps a {MARK}.").id))

    assert MARK not in str(office.approval(office.ask(subject="anna")))


def test_a_restore_undoes_no_decision_and_repeats_no_action(agent_settings, claude, lab, tmp_path):
    with open_site(tmp_path / "old", **agent_settings[2]) as site:
        office = Office(site, "acme")
        waiting = propose(office, claude)
        names = ("Hello", "Hello", "Hello", "Ask Jan Kowalski")
        deleted, erased, attached, naming = (office.ask(it, workflow=True) for it in names)
        archive = site.core.backups.create(tmp_path / "backup").archive
        claude.script(reply("Sent."))
        office.decide(waiting)
        office.agent.request("DELETE", f"/v1/runs/{deleted['id']}")
        for run, subject in ((erased, "jan"), (attached, "anna")):
            office.agent.request("POST", f"/v1/runs/{run['id']}/subject", json={"subject": subject})
        office.admin.request("PUT", "/v1/kill-switch", json={"stopped": True})
        office.admin.erase("jan", aliases=["Jan Kowalski"])

    restore_into(tmp_path / "new", archive, tmp_path / "backup" / "keys.db")

    with open_site(tmp_path / "new", **agent_settings[2]) as site:
        office = Office(site, "acme")
        with pytest.raises(KartotekaError, match="cancelled already"):
            office.decide(waiting)
        runs = {
            it["id"]: office.run(it, by=office.admin)
            for it in office.admin.items("GET", "/v1/runs")
        }
        assert runs.keys() == {waiting["id"], attached["id"], naming["id"]}
        assert (runs[waiting["id"]]["stop_reason"], len(lab.sent)) == ("restored", 1)
        assert office.approval(waiting)["outcome"] == "unknown"
        assert runs[naming["id"]]["input"] == "Ask [redacted]"
        assert runs[attached["id"]]["subject_id"]
        assert office.admin.request("GET", "/v1/kill-switch") == {"stopped": True}


def test_an_export_leaves_out_the_section_that_the_workflow_quoted(office):
    office.admin.put("handbook", "refunds.md", REFUNDS, groups=["finance"])
    assert "14 days" in office.ask(by=office.admin, subject="anna", workflow=True)["answer"]

    assert "14 days" not in json.dumps(office.client("privacy").export("anna"))
