from concurrent.futures import ThreadPoolExecutor

import pytest

from kartoteka import KartotekaError
from kartoteka_core.clock import now
from kartoteka_service.agent.loop import consent
from kartoteka_service.agent.storage import lease
from kartoteka_service.agent.storage.tables import RunRow
from support.agents import REFUNDS, call, research
from support.claude import reply
from support.services import stores_for
from support.site import open_site, wait_until

ARGUMENTS = {"item": "1", "text": "You get your refund."}


@pytest.fixture
def propose(office, claude, lab):
    def run(tool="send", config=None, **fields):
        office.configure(tool, **config or {})
        claude.script(*research(), call(tool, **ARGUMENTS))
        return office.ask(**fields)

    return run


@pytest.mark.parametrize("tool", ["send", "undeclared"])
def test_an_action_waits_and_then_runs_exactly_as_approved(office, claude, lab, propose, tool):
    run = propose(tool)
    [waiting] = office.approver.items("GET", "/v1/approvals", status="pending")
    assert (run["status"], lab.sent) == ("awaiting_approval", [])
    assert (waiting["tool"], waiting["arguments"]) == (tool, ARGUMENTS)
    assert "A manager signs" in waiting["evidence"][0]["quote"]
    assert "uses the network" in waiting["policy_reason"]
    claude.script(reply("Sent."))

    approval = office.decide(run)

    [(*sent, meta)] = lab.sent
    assert sent == [*ARGUMENTS.values()] and meta["idempotency_key"]
    assert meta["resource_version"] == waiting["resource_version"] == {"send": "1"}.get(tool)
    assert (approval["status"], approval["outcome"]) == ("approved", "done")
    assert office.run(run)["status"] == "completed"
    assert office.run(run)["steps"][-2]["access"] == "approved"


def test_of_many_approvers_at_once_one_decides(office, claude, lab, propose):
    route = f"/v1/approvals/{propose()['approval_id']}"
    claude.script(reply("Sent."))
    approvers = [office.client("approver") for _ in range(6)]

    with ThreadPoolExecutor(6) as pool:
        answers = pool.map(lambda it: it.http.post(route, json={"decision": "approve"}), approvers)

    assert sorted(answer.status_code for answer in answers) == [200] + [409] * 5
    assert len(lab.sent) == 1


def test_one_approval_does_not_cover_a_second_sending(office, claude, lab, propose):
    run = propose()
    claude.script(call("send", **ARGUMENTS), call("send", item="1", text="And a bonus."))

    office.decide(run)

    assert len(lab.sent) == 1
    assert office.run(run)["approval_id"] not in (None, run["approval_id"])


def test_the_key_that_asked_cannot_approve_nor_can_its_token(office, lab, propose):
    run = propose(by=office.admin)
    token = office.admin.request("POST", "/v1/tokens", json={})["token"]
    route, body = f"/v1/approvals/{run['approval_id']}", {"decision": "approve"}

    for headers in ({}, {"Authorization": f"Bearer {token}"}):
        assert office.admin.http.post(route, json=body, headers=headers).status_code == 403
    assert (office.approval(run)["status"], lab.sent) == ("pending", [])


def test_a_rejection_ends_the_run_with_the_approvers_note(office, lab, propose):
    run = propose()

    office.decide(run, "reject", note="Too generous.")

    ended = office.run(run)
    assert (ended["status"], ended["stop_reason"], lab.sent) == ("stopped", "approval_rejected", [])
    assert "Too generous." in ended["report"]["reason"]
    with pytest.raises(KartotekaError, match="rejected already"):
        office.decide(run)


def _edit(office, lab):
    office.admin.put("handbook", "refunds.md", REFUNDS.replace(b"14", b"30"))


def _revoke(office, lab):
    [key] = [key for key in office.admin.items("GET", "/v1/keys") if key["roles"] == ["agent"]]
    office.admin.request("DELETE", f"/v1/keys/{key['id']}")


def _stop(office, lab):
    office.admin.request("PUT", "/v1/kill-switch", json={"stopped": True})


@pytest.mark.parametrize(
    ("change", "status", "cause"),
    [
        (_edit, "stale", "no longer current"),
        (lambda office, lab: setattr(lab, "version", 2), "stale", "resource has changed"),
        (lambda office, lab: office.configure(), "stale", "may no longer use"),
        (_revoke, "cancelled", "revoked"),
        (_stop, "cancelled", "has stopped"),
        (lambda office, lab: office.admin.restrict("anna"), "cancelled", "restricted"),
    ],
)
def test_everything_is_checked_again_on_approval(office, lab, propose, change, status, cause):
    run = propose(subject="anna")
    change(office, lab)

    approval = office.decide(run)

    assert (approval["status"], approval["outcome"], lab.sent) == (status, "not_run", [])
    assert cause in approval["report"]["reason"]
    assert office.run(run, by=office.approver)["status"] == "stopped"


def test_an_approval_expires(office, lab, propose):
    run = propose(config={"approval_seconds": 1})
    wait_until(lambda: office.approval(run)["status"] == "expired")

    with pytest.raises(KartotekaError, match="expired already"):
        office.decide(run)
    office.site.instance.agent.upkeep.tend()

    assert (office.run(run)["stop_reason"], lab.sent) == ("approval_expired", [])


def test_cancelling_a_run_cancels_its_approval(office, propose):
    run = propose()

    office.agent.request("POST", f"/v1/runs/{run['id']}/cancel")

    with pytest.raises(KartotekaError, match="cancelled already"):
        office.decide(run)


def test_nobody_is_asked_to_approve_what_there_is_no_time_left_to_do(propose):
    run = propose(budget={"seconds": 20})

    assert (run["stop_reason"], run["approval_id"]) == ("budget_seconds", None)


def test_an_approver_sees_and_approves_only_what_their_groups_open(office, claude, lab, propose):
    office.admin.put("handbook", "refunds.md", REFUNDS, groups=["finance"])
    run = propose(by=office.client("agent", groups=["finance"]))
    claude.script(reply("A manager signs it."))

    with pytest.raises(KartotekaError, match="groups don't open"):
        office.decide(run)
    insider = office.client("approver", groups=["finance"])
    office.decide(run, by=insider)

    for seen in (office.approval(run), office.run(run, by=office.approver)):
        assert seen["withheld"] and "manager" not in str(seen) and "You get" not in str(seen)
    assert office.run(run, by=insider)["answer"] == "A manager signs it."


def test_a_lease_is_renewed_during_a_long_step(office, claude, monkeypatch):
    monkeypatch.setattr(lease, "RENEW_SECONDS", 0.02)
    database, tenant = office.site.core.database, office.site.admin(office.tenant).tenant

    def lease_end():
        with database.read(tenant) as tx:
            return tx.rows(RunRow).first().lease_until

    def think(_):
        first = lease_end()
        wait_until(lambda: lease_end() > first, 10)
        return reply("Hello.")

    claude.script(think)

    assert office.ask()["answer"] == "Hello."


def test_a_stalled_driver_that_lost_its_run_does_not_act_too(
    office, claude, lab, propose, monkeypatch
):
    run, confirm = propose(), consent.confirm
    tenant = office.site.admin(office.tenant).tenant

    def stall(*arguments):
        monkeypatch.setattr(consent, "confirm", confirm)
        offer = confirm(*arguments)
        with office.site.core.database.write(tenant) as tx:
            tx.rows(RunRow).update(lease_until=now())
        office.site.instance.agent.upkeep.tend()
        wait_until(lambda: office.run(run)["status"] == "completed")
        return offer

    monkeypatch.setattr(consent, "confirm", stall)
    claude.script(reply("Sent."))

    assert (office.decide(run)["outcome"], len(lab.sent)) == ("done", 1)


@pytest.mark.shared
def test_a_process_that_starts_later_leaves_a_live_run_alone(office, claude, tmp_path):
    def start_another(_):
        with open_site(tmp_path / "other", **stores_for(office.site.data)) as other:
            other.instance.agent.upkeep.tend()
        return reply("Hello.")

    claude.script(start_another)

    assert (office.ask()["answer"], len(claude.requests)) == ("Hello.", 1)
