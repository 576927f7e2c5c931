import threading
from contextlib import closing, contextmanager

import pytest

from kartoteka_core.core import Core
from kartoteka_core.errors import BadParameter, NotFound
from kartoteka_core.jobs.queue import JobKind, JobRow
from kartoteka_core.schemas import Paging
from kartoteka_core.settings import Settings
from kartoteka_core.tenancy.principal import Permission, Principal
from support.services import stores_for
from support.site import wait_until


@contextmanager
def opened(folder, run):
    with closing(Core(Settings(data=folder, **stores_for(folder)))) as core:
        core.jobs.kinds["test"] = JobKind(run, Permission.WRITE_DOCUMENTS, attempts=2)
        yield core, admin_of(core, "acme")


def enqueue(core, admin, kind="test"):
    with core.database.write(admin.tenant) as tx:
        return core.jobs.enqueue(tx, kind).id


def admin_of(core, name):
    core.tenants.create(name)
    return Principal.unlimited(core.tenants.by_name(name))


def endless(started):
    def run(work):
        while True:
            work.progress(1, 2)
            started.set()

    return run


def test_a_job_is_enqueued_with_its_transaction_or_not_at_all(tmp_path):
    with opened(tmp_path, lambda work: None) as (core, admin):
        with pytest.raises(KeyError), core.database.write(admin.tenant) as tx:
            raise KeyError(core.jobs.enqueue(tx, "test"))
        assert core.jobs.page(admin, Paging()).items == []


def test_an_unexpected_error_is_retried_and_its_text_kept_nowhere(tmp_path, caplog):
    secret = "Anna Zielona"

    def run(work):
        raise ValueError(secret)

    with opened(tmp_path, run) as (core, admin):
        job = core.jobs.wait(admin, enqueue(core, admin), 30)
    assert (job.status, job.attempts) == ("failed", 2)
    assert "ValueError" in job.error
    assert secret not in job.error + caplog.text


def test_a_job_whose_process_keeps_dying_is_given_up(tmp_path):
    with opened(tmp_path, lambda work: None) as (core, admin):
        with core.database.write(admin.tenant) as tx:
            job_id = core.jobs.enqueue(tx, "test").id
            tx.rows(JobRow).update(status="running", attempts=2)
        job = core.jobs.wait(admin, job_id, 30)
    assert job.status == "failed" and "died" in job.error


def test_a_refusal_is_final(tmp_path):
    def run(work):
        raise BadParameter("The file is damaged.")

    with opened(tmp_path, run) as (core, admin):
        job = core.jobs.wait(admin, enqueue(core, admin), 30)
    assert (job.status, job.attempts, job.error) == ("failed", 1, "The file is damaged.")


def test_a_job_that_was_stopped_resumes_at_the_next_start(tmp_path):
    started = threading.Event()
    with opened(tmp_path, endless(started)) as (core, admin):
        job_id = enqueue(core, admin)
        assert started.wait(30)
    with opened(tmp_path, lambda work: {"resumed": True}) as (core, admin):
        core.worker.start()
        assert core.jobs.wait(admin, job_id, 30).result == {"resumed": True}


def test_only_its_own_tenant_can_cancel_a_job(tmp_path):
    started = threading.Event()
    with opened(tmp_path, endless(started)) as (core, admin):
        job_id = enqueue(core, admin)
        assert started.wait(30)
        with pytest.raises(NotFound):
            core.jobs.cancel(admin_of(core, "globex"), job_id)
        core.jobs.cancel(admin, job_id)
    with opened(tmp_path, lambda work: None) as (core, admin):
        assert core.jobs.get(admin, job_id).status == "cancelled"


def test_a_tenants_long_jobs_hold_up_no_other_tenant_and_no_other_kind(tmp_path):
    go = threading.Event()

    def run(work):
        if work.tenant.name == "acme":
            go.wait(30)

    with opened(tmp_path, run) as (core, acme):
        core.jobs.kinds["other"] = JobKind(lambda work: None, Permission.WRITE_DOCUMENTS)
        globex, backlog = admin_of(core, "globex"), [enqueue(core, acme) for _ in range(5)]

        theirs = core.jobs.wait(globex, enqueue(core, globex), 10)
        other = core.jobs.wait(acme, enqueue(core, acme, "other"), 10)
        waiting = [core.jobs.get(acme, job_id).status for job_id in backlog]
        go.set()

    assert (theirs.status, other.status) == ("completed", "completed")
    assert waiting == ["running", *["queued"] * 4]


def test_tenants_take_turns_whoever_enqueued_first(tmp_path):
    begun, steps = [], threading.Semaphore(0)

    def run(work):
        begun.append(work.tenant.name)
        steps.acquire(timeout=30)

    with opened(tmp_path, run) as (core, _):
        core.worker.takes_jobs = False
        for admin in [admin_of(core, name) for name in "abcd" for _ in range(3)]:
            enqueue(core, admin)
        core.worker.takes_jobs = True
        core.worker.start()
        for count in (2, 3, 4):
            wait_until(lambda count=count: len(begun) == count)
            steps.release()
        steps.release(12)

    assert sorted(begun[:4]) == [*"abcd"]
