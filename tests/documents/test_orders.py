"""No order of uploads, jobs, changes and renames shows a text to a key that it wasn't meant for."""

import threading
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from documents.desk import PARKING, REFUNDS, SALARIES, Desk, page, write
from kartoteka_core.errors import Conflict
from kartoteka_core.ids import new_id
from kartoteka_core.jobs.queue import JobRow, Work
from kartoteka_ingestion.editing import departed

in_one_tenant = settings(
    max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


@pytest.fixture
def run(site, tenant, monkeypatch):
    """Jobs wait until the test runs them, in the order that it chooses."""
    monkeypatch.setattr(site.core.worker, "takes_jobs", False)

    def run_job(job):
        own, row = site.admin(tenant).tenant, JobRow.id == job["id"]
        work = Work(job["id"], own, None, {}, row, site.core.database, threading.Event())
        with suppress(Conflict):  # A later upload has taken its place.
            site.core.jobs.kinds[job["kind"]].run(work)

    return run_job


def needed(desk, path):
    return {group for [group] in desk.get(path)["groups"]}


GROUP = st.sampled_from([None, "a", "b"])
UPLOAD = st.tuples(
    st.sampled_from(["put", "put_later", "archive"]),
    st.fixed_dictionaries({"group": GROUP, "stated": GROUP, "manifest": GROUP}),
)
CHANGE = st.tuples(st.just("change"), st.fixed_dictionaries({"group": st.sampled_from("ab")}))
RUN = st.tuples(st.just("run"), st.integers(0, 3))


@in_one_tenant
@given(st.lists(UPLOAD | CHANGE | RUN, min_size=2, max_size=6))
@example([("put_later", {"group": "a"}), ("change", {"group": "b"})])
@example([("archive", {"group": "a"}), ("change", {"group": "b"}), ("put", {})])
@example([("archive", {"group": "a", "stated": "b", "manifest": "b"}), ("put", {})])
@example([("put_later", {"stated": "a"}), ("put_later", {}), ("run", 1)])
@example([("archive", {"group": "a"}), ("put", {"group": "b"}), ("put", {})])
def test_groups_are_those_that_the_requests_give_in_the_order_of_sending(acme, run, steps):
    desk, meant, jobs = Desk(acme, new_id()), {}, []
    desk.put("a.md", PARKING)

    for number, (kind, asked) in enumerate(steps):
        if kind == "run":
            if jobs:
                run(jobs.pop(asked % len(jobs)))
            continue
        named = {
            place: f"{place}-{group}"
            for place, group in asked.items()
            if group and (place != "manifest" or kind == "archive")
        }
        meant |= named
        text = page(f"edition: {number}\ngroups: {named.get('stated', '')}", PARKING)
        options = {"group": [named["group"]]} if "group" in named else {}
        if kind == "change":
            desk.change("a.md", **options)
        elif kind == "put":
            desk.put("a.md", text, **options)
            assert needed(desk, "a.md") == set(meant.values())
        elif kind == "put_later":
            jobs.append(desk.put_later("a.md", text, **options))
        else:
            manifest = f"path,groups\na.md,{named.get('manifest', '')}\n"
            jobs.append(desk.send_archive({"a.md": text, "kartoteka.csv": manifest}, **options))
    for job in reversed(jobs):
        run(job)

    assert needed(desk, "a.md") == set(meant.values())


def test_a_change_by_a_key_outside_a_waiting_uploads_groups_does_not_open_it(desk, desk_of, run):
    desk.put("a.md", PARKING)
    job = desk.put_later("a.md", SALARIES, group="hr")

    desk_of("editor").change("a.md", group=[])
    run(job)

    assert (desk.get("a.md")["text"], needed(desk, "a.md")) == (SALARIES, {"hr"})


def test_an_archive_that_may_not_write_a_document_gives_it_no_groups(desk, desk_of, run):
    desk.put("pay.md", SALARIES, group="hr")
    desk_of("editor", "it").send_archive({"pay.md": PARKING}, group="it")

    desk.put("pay.md", SALARIES + "More.")

    assert needed(desk, "pay.md") == {"hr"}


def test_a_waiting_archive_restricts_only_its_own_paths_and_what_it_renames(desk, run):
    run(desk.send_archive({"pay.md": SALARIES}, group="hr"))
    desk.send_archive({"bands.md": SALARIES})

    desk.put("bands.md", SALARIES + "More.")
    desk.put("parking.md", PARKING)

    assert (needed(desk, "bands.md"), needed(desk, "parking.md")) == ({"hr"}, set())


def test_a_rollback_keeps_the_restrictions_of_the_upload_that_it_overtakes(desk, run):
    desk.put("a.md", PARKING)
    desk.put("a.md", REFUNDS)
    job = desk.put_later("a.md", SALARIES, group="hr", draft=True)

    desk.post("rollbacks", "a.md", version=1)
    run(job)

    assert (needed(desk, "a.md"), desk.get("a.md")["status"]) == ({"hr"}, "draft")


def test_a_waiting_upload_makes_no_open_twin_of_a_renamed_document(desk, run, tmp_path):
    desk.sync(write(tmp_path, {"pay.md": SALARIES}))
    desk.change("pay.md", group=["hr"])
    job = desk.put_later("pay.md", SALARIES + "New.")
    (tmp_path / "pay.md").unlink()

    desk.sync(write(tmp_path, {"bands.md": SALARIES + "More."}))
    run(job)

    assert desk.paths() == ["bands.md"]


TEXTS = {"a.md": SALARIES, "b.md": REFUNDS, "c.md": PARKING}
PATH = st.sampled_from([*TEXTS, "d.md"])
STEP = st.tuples(st.sampled_from(["rename", "edit", "create", "remove"]), PATH, PATH)
EDIT, ONTO_B, ONTO_D = ("edit", "a.md", ""), ("rename", "a.md", "b.md"), ("rename", "a.md", "d.md")


@in_one_tenant
@given(st.lists(st.lists(STEP, min_size=1, max_size=4), min_size=1, max_size=2), st.booleans())
@example([[EDIT, ONTO_B]], False)
@example([[("remove", "b.md", "")], [EDIT, ONTO_B]], True)
@example([[EDIT, ONTO_D, ("create", "a.md", "")]], False)
@example([[EDIT, ONTO_D, ("rename", "b.md", "a.md"), ("rename", "d.md", "b.md")]], False)
def test_a_restricted_text_needs_its_group_wherever_it_is_moved(
    acme, tmp_path_factory, rounds, prune
):
    desk, files, folder = Desk(acme, new_id()), dict(TEXTS), tmp_path_factory.mktemp("moved")
    desk.sync(write(folder, files))
    desk.change("a.md", group=["hr"])
    desk.change("b.md", group=["finance"])

    for steps in rounds:
        for kind, path, other in steps:
            if kind == "create":
                files[path] = "# Travel\n\nTake the train."
            elif kind == "edit" and path in files:
                files[path] += "Checked. "
            elif path in files:
                text = files.pop(path)
                files |= {other: text} if kind == "rename" else {}
        for file in folder.iterdir():
            file.unlink()
        desk.sync(write(folder, files), prune=prune)

        for path, text in files.items():
            assert "hr" in needed(desk, path) or not text.startswith(SALARIES)
            assert "finance" in needed(desk, path) or not text.startswith(REFUNDS)


def test_pages_of_one_template_keep_their_own_groups_when_it_changes(desk, tmp_path):
    def pages(footer, *teams):
        return {f"{team}.md": f"# {team}\n\n{REFUNDS}{footer}" for team in teams}

    desk.sync(write(tmp_path, pages("", "hr", "it", "all")))
    for team in ("hr", "it"):
        desk.change(f"{team}.md", group=[team])

    desk.sync(write(tmp_path, pages("Checked.", "hr", "it", "all", "new")))

    groups = [needed(desk, f"{team}.md") for team in ("hr", "it", "all", "new")]
    assert groups == [{"hr"}, {"it"}, set(), set()]


@pytest.mark.parametrize("sibling", ["all.md", "staff.md"])  # sent before hr.md, and after it
@pytest.mark.parametrize(
    ("title", "secret", "refill"),
    [("# Board", "", PARKING), ("# Staff", SALARIES[16:], PARKING), ("# Board", "", REFUNDS)],
    ids=["by its title", "by its wording", "refilled from the template"],
)
def test_a_restricted_page_keeps_its_group_over_a_sibling_from_its_template(
    desk, tmp_path, sibling, title, secret, refill
):
    restricted = f"{title}\n\n{REFUNDS}{secret}"
    desk.sync(write(tmp_path, {"hr.md": restricted, sibling: f"# Staff\n\n{REFUNDS}"}))
    desk.change("hr.md", group=["hr"])

    desk.sync(write(tmp_path, {"hr.md": refill, sibling: f"{restricted}Checked."}))

    assert needed(desk, sibling) == {"hr"}


def test_a_file_that_left_is_opened_once_however_many_arrive(desk, tmp_path, monkeypatch):
    desk.sync(write(tmp_path, {f"old{n}.txt": f"Rule {n} holds." for n in range(8)}))
    for file in tmp_path.iterdir():
        file.unlink()
    opened, origin_of = [], departed.origin_of
    monkeypatch.setattr(departed, "origin_of", lambda row: opened.append(row) or origin_of(row))

    report = desk.sync(write(tmp_path, {f"new{n}.txt": f"Advice {n} helps." for n in range(8)}))

    assert (report.created, len(opened)) == (8, 8)
