"""What one process's death, or a store's, means for the others."""

import signal
import threading
from contextlib import closing, contextmanager
from datetime import timedelta

import pytest

from kartoteka_core.clock import now
from kartoteka_core.core import Core
from kartoteka_core.jobs.queue import JobKind, JobRow
from kartoteka_core.ledger import Decision
from kartoteka_core.settings import Settings
from kartoteka_core.tenancy.principal import Permission, Principal
from kartoteka_service.doctor import examine
from support.services import services, stores_for
from support.site import open_site, wait_until

pytestmark = pytest.mark.shared


@contextmanager
def worker(data, run):
    with closing(Core(Settings(data=data, **stores_for(data)))) as core:
        core.jobs.kinds["test"] = JobKind(run, Permission.ADMINISTER)
        core.tenants.create("acme")
        core.worker.start()
        yield core


def test_a_job_passes_to_another_worker_only_when_its_lease_ends(tmp_path):
    started, resume = threading.Event(), threading.Event()

    def stalled(work):
        started.set()
        resume.wait(60)
        return {"by": "the stalled worker"}

    with worker(tmp_path, stalled) as first:
        admin = Principal.unlimited(first.tenants.by_name("acme"))
        with first.database.write(admin.tenant) as tx:
            job_id = first.jobs.enqueue(tx, "test").id
        assert started.wait(60)
        with worker(tmp_path, lambda work: {"by": "the second"}) as second:
            assert second.jobs.wait(admin, job_id, 1.5).attempts == 1

            def lapse():
                with second.database.write(admin.tenant) as tx:
                    tx.rows(JobRow).where(JobRow.attempts == 1).update(due_at=now())
                return second.jobs.get(admin, job_id).status == "completed"

            wait_until(lapse)
        resume.set()
        first.worker.stop()
        assert first.jobs.get(admin, job_id).result == {"by": "the second"}


def test_doctor_tells_when_no_worker_takes_the_jobs(site, tenant, monkeypatch):
    def verdict():
        return next(one for one in examine(site.instance) if one.check == "jobs").detail

    monkeypatch.setattr(site.core.worker, "takes_jobs", False)
    with site.core.database.write(site.admin(tenant).tenant) as tx:
        site.core.jobs.enqueue(tx, "reindex", delay=-timedelta(minutes=2))
    wait_until(lambda: "kartoteka worker" in verdict())

    monkeypatch.undo()
    wait_until(lambda: "kartoteka worker" not in verdict())


def test_a_decision_whose_process_died_is_carried_out_by_another(site, tenant, acme):
    made = acme.request("POST", "/v1/keys", json={"roles": ["agent"]})
    own = site.admin(tenant).tenant
    with pytest.raises(KeyError), site.core.database.write(own) as tx:
        site.core.ledger.decide(tx, [Decision("key.revoked", made["id"])])
        raise KeyError

    site.core.ledger.replay([own])

    headers = {"Authorization": f"Bearer {made['key']}"}
    assert acme.http.get("/v1/whoami", headers=headers).status_code == 401


@pytest.mark.parametrize("name", ["postgres", "vault"])
def test_an_outage_is_a_503_and_the_server_carries_on_after_it(tmp_path, name):
    service = getattr(services(), name)
    with open_site(tmp_path / "data") as site:
        acme = site.client("acme")
        acme.put("default", "leave.md", b"# Leave\n\nAsk two weeks ahead.")
        memory = acme.remember("anna", "Works nights.")
        assert acme.recall("anna", "nights")
        anna = {"subject": "anna"}
        requests = [
            ("GET", "/readyz", None),
            ("GET", f"/v1/memories/{memory.id}", None),
            ("POST", "/v1/memories/search", {**anna, "query": "nights"}),
            ("POST", "/v1/memories/list", anna),
            ("POST", "/v1/memories", {**anna, "memories": [{"text": "Works days."}]}),
            ("POST", "/v1/exports", anna),
            ("POST", "/v1/erasures", anna),
            ("DELETE", "/v1/collections/default/documents/leave.md", None),
        ]
        service.stop(signal.SIGKILL if name == "vault" else signal.SIGINT)
        try:
            answers = [acme.http.request(how, path, json=body) for how, path, body in requests]
            search = acme.http.post("/v1/search", json={"query": "leave"})
        finally:
            service.start()

        assert {answer.status_code for answer in answers} == {503}
        assert not any("127.0.0.1" in answer.text for answer in answers)
        assert search.status_code == 503 if name == "postgres" else search.json()["results"]
        assert acme.http.get("/readyz").is_success
        assert [one.text for one in acme.recall("anna", "nights")] == ["Works nights."]
        assert acme.search("leave")


def test_a_key_that_was_deleted_by_hand_in_vault_is_not_taken_for_an_unknown_subject(
    site, tenant, acme
):
    acme.remember("anna", "Works nights.")
    keys = site.core.keystore.of(site.admin(tenant).tenant.id)
    folder = stores_for(site.data)["vault_path"].partition("/")[2]
    entry = f"{folder}/{keys._keys.path_of(keys.all()[0].subject_id)}"

    services().vault.as_root("DELETE", f"kartoteka/data/{entry}")
    status = acme.http.post("/v1/memories/list", json={"subject": "anna"}).status_code
    services().vault.as_root("POST", f"kartoteka/undelete/{entry}", versions=[1])

    assert status == 503 and acme.recall("anna", "nights")
