from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kartoteka import KartotekaError
from kartoteka_core.audit import AuditRow
from kartoteka_service.privacy.deadlines import due_at

WARSAW = ZoneInfo("Europe/Warsaw")
REQUESTS = "/v1/privacy-requests"


def add(client, subject, kind="access", days_ago=0, **fields):
    received = (datetime.now(UTC) - timedelta(days=days_ago)).isoformat()
    body = {"subject": subject, "kind": kind, "received_at": received, **fields}
    return client.request("POST", REQUESTS, json=body)


def update(client, request, **fields):
    return client.request("PATCH", f"{REQUESTS}/{request['id']}", json=fields)


@given(st.integers(1_600_000_000, 2_200_000_000), st.booleans())
def test_the_due_date_is_the_same_day_of_a_later_month_or_its_last(seconds, extended):
    received = datetime.fromtimestamp(seconds, UTC)
    local, due = received.astimezone(WARSAW), due_at(received, WARSAW, extended=extended)

    assert (due.year - local.year) * 12 + due.month - local.month == (3 if extended else 1)
    assert due.day == local.day or (due.day < local.day and (due + timedelta(days=1)).day == 1)


def test_requests_are_listed_by_due_date_and_flagged_when_overdue(acme):
    fresh, late = add(acme, "anna"), add(acme, "piotr", days_ago=40)

    listed = list(acme.items("GET", REQUESTS, limit=1))

    assert [(one["id"], one["overdue"]) for one in listed] == [
        (late["id"], True),
        (fresh["id"], False),
    ]
    assert [one["subject"] for one in acme.items("GET", REQUESTS, status="overdue")] == ["piotr"]


def test_a_request_is_extended_once_and_only_in_its_first_month(acme):
    request = add(acme, "anna", days_ago=20)
    extended = update(acme, request, extension_reason="Many systems")

    gained = datetime.fromisoformat(extended["due_at"]) - datetime.fromisoformat(request["due_at"])
    assert 58 <= gained.days <= 63
    for too_late in (request, add(acme, "piotr", days_ago=40)):
        with pytest.raises(KartotekaError, match="once|within"):
            update(acme, too_late, extension_reason="More time")


def test_closing_needs_an_identity_check_or_a_reason(acme):
    request = add(acme, "anna")
    with pytest.raises(KartotekaError, match="identity_check"):
        update(acme, request, outcome="fulfilled")
    with pytest.raises(KartotekaError, match="refusal_reason"):
        update(acme, request, outcome="refused")

    closed = update(acme, request, outcome="refused", refusal_reason="No proof of identity")

    assert (closed["outcome"], closed["refusal_reason"]) == ("refused", "No proof of identity")
    assert list(acme.items("GET", REQUESTS, status="open")) == []


def test_an_erasure_closes_its_request_which_then_names_nobody(acme):
    acme.set_aliases("anna", ["Anna Zielińska"])
    own = add(acme, "anna", "erasure", identity_check="signed_in", note="Anna Zielińska wrote")
    other = add(acme, "piotr", note="Husband of Anna Zielińska")

    receipt = acme.erase("anna")

    closed = acme.request("GET", f"{REQUESTS}/{own['id']}")
    assert (closed["outcome"], closed["erasure_id"]) == ("fulfilled", receipt.id)
    assert (closed["subject"], closed["note"], closed["identity_check"]) == (
        None,
        None,
        "signed_in",
    )
    assert acme.request("GET", f"{REQUESTS}/{other['id']}")["note"] == "Husband of [redacted]"


def test_an_erasure_leaves_its_request_open_until_the_identity_check_is_recorded(acme):
    acme.remember("anna", "Works nights.")
    request = add(acme, "anna", "erasure")

    for dry_run in (True, False):
        erasure = acme.request("POST", "/v1/erasures", json={"subject": "anna", "dry_run": dry_run})
        assert erasure["unverified_requests"] == [request["id"]]

    [left] = acme.items("GET", REQUESTS, status="open")
    assert (left["subject"], left["erasure_id"]) == (None, erasure["id"])
    update(acme, request, identity_check="document", outcome="fulfilled")
    assert acme.request("GET", f"/v1/erasures/{erasure['id']}")["unverified_requests"] == []


def test_the_trail_tells_who_did_what_and_needs_no_change_on_erasure(site, tenant, acme):
    agent = site.client(tenant, "agent")
    agent.remember("anna", "Works nights.")
    agent.recall("anna", "nights")
    acme.export("anna")
    before = list(acme.items("GET", "/v1/audit"))

    acme.erase("anna")

    after = list(acme.items("GET", "/v1/audit", limit=2))
    assert after[-len(before) :] == before
    actions = {entry["action"]: entry["actor"] for entry in after}
    assert actions["memory.recall"] == agent.request("GET", "/v1/whoami")["key_id"]
    assert {"subject.export", "erasure.request", "erasure.complete"} <= actions.keys()
    assert acme.request("GET", "/v1/audit/verify")["intact"]


@pytest.mark.parametrize(
    "tamper", [lambda row: row.update(actor="nobody"), lambda row: row.delete()]
)
def test_a_changed_or_removed_entry_breaks_the_chain(site, tenant, acme, tamper):
    for subject in ("anna", "piotr"):
        acme.remember(subject, "Works nights.")
    with site.core.database.write(site.admin(tenant).tenant) as tx:
        tamper(tx.rows(AuditRow).where(AuditRow.position == 2))

    report = acme.request("GET", "/v1/audit/verify")

    assert (report["intact"], report["broken_at"]) == (False, 2)


def test_a_mistyped_identifier_in_the_register_gets_no_receipt_until_it_is_closed(acme):
    acme.remember("anna@example.com", "Works nights.")
    typo = {"subject": "ana@example.com"}
    request = acme.request("POST", "/v1/privacy-requests", json={**typo, "kind": "erasure"})
    route = f"/v1/privacy-requests/{request['id']}"

    refused = acme.http.post("/v1/erasures", json=typo)

    assert refused.status_code == 404 and "spelling" in refused.json()["detail"]
    assert acme.request("GET", route)["outcome"] is None
    acme.request("PATCH", route, json={"outcome": "withdrawn"})
    acme.erase(typo["subject"])
    assert acme.request("GET", route)["subject"] is None


def test_a_registered_name_is_not_erased_past_the_subject_who_bears_it(acme):
    acme.set_aliases("cust-7", ["Anna Nowak"])
    acme.request("POST", "/v1/privacy-requests", json={"subject": "Anna Nowak", "kind": "erasure"})

    asked = acme.request("POST", "/v1/erasures", json={"subject": "Anna Nowak"})

    assert (asked["status"], asked["namesakes"][0]["subject"]) == ("blocked", "cust-7")


def test_a_due_date_is_written_as_the_tenants_own_day(acme):
    acme.request("PATCH", "/v1/settings", json={"time_zone": "America/New_York"})
    body = {"subject": "anna", "kind": "access", "received_at": "2026-01-05T10:00:00"}

    assert acme.request("POST", "/v1/privacy-requests", json=body)["due_at"][:10] == "2026-02-05"
