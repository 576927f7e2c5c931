import json
import signal
import subprocess
from datetime import timedelta

import pytest

from documents.desk import PARKING, REFUNDS, SALARIES, page, refusal, write
from kartoteka_core.clock import now
from kartoteka_ingestion.editing import ingest, prunes
from support.site import KARTOTEKA, Cli, wait_until


@pytest.fixture
def folder(tmp_path):
    files = {"refunds.md": REFUNDS, "parking.md": PARKING, "hr/pay.md": SALARIES}
    return write(tmp_path / "docs", files)


def counts(report):
    return report.created, report.updated, report.unchanged, report.removed, report.embedded


def test_a_second_sync_sends_only_what_changed(desk, folder):
    assert counts(desk.sync(folder)) == (3, 0, 0, 0, 5)
    assert counts(desk.sync(folder)) == (0, 0, 3, 0, 0)

    write(folder, {"refunds.md": REFUNDS.replace("seven", "ten")})

    assert counts(desk.sync(folder)) == (0, 1, 2, 0, 1)


def test_a_newer_parser_reads_the_files_again(desk, folder, monkeypatch):
    desk.sync(folder)

    monkeypatch.setattr(ingest, "PARSER_VERSION", ingest.PARSER_VERSION + 1)

    assert counts(desk.sync(folder)) == (0, 3, 0, 0, 0)
    assert counts(desk.sync(folder)) == (0, 0, 3, 0, 0)


def test_a_dry_run_says_what_the_real_one_does_and_changes_nothing(desk, folder):
    desk.sync(folder)
    (folder / "parking.md").unlink()
    (folder / "hr/pay.md").rename(folder / "pay.md")
    write(folder, {"refunds.md": REFUNDS + "Keep the receipt.", "new.md": "Hi.", "bad.docx": "x"})
    before = desk.get("")

    rehearsal = desk.sync(folder, prune=True, dry_run=True)

    assert desk.get("") == before
    real = desk.sync(folder, prune=True)
    assert counts(rehearsal) == counts(real) == (1, 2, 0, 1, 2)
    assert (rehearsal.changes, rehearsal.failed) == (real.changes, real.failed)


def test_a_file_that_leaves_stays_until_a_prune_which_can_be_undone(desk, folder):
    desk.sync(folder)
    ref = desk.get("parking.md")["ref"]
    (folder / "parking.md").unlink()

    assert desk.sync(folder).gone == ["parking.md"]
    assert "parking.md" in desk.found("garage")
    report = desk.sync(folder, prune=True)

    assert report.removed == 1
    assert "parking.md" not in {*desk.found("garage"), *desk.paths()}
    assert refusal(desk.read, ref).kind == "missing_data"
    assert [one["paths"] for one in desk.client.items("GET", "/v1/prunes")] == [["parking.md"]]
    desk.client.request("POST", f"/v1/prunes/{report.prune_id}/undo")
    assert desk.hits("garage")[0]["ref"].startswith(ref)


def test_after_30_days_a_pruned_document_is_deleted(desk, folder, site, monkeypatch):
    desk.sync(folder)
    (folder / "parking.md").unlink()
    undo = f"/v1/prunes/{desk.sync(folder, prune=True).prune_id}/undo"

    monkeypatch.setattr(prunes, "now", lambda: now() + timedelta(days=29))
    site.instance.library.prunes.expire()
    assert desk.get("parking.md", "versions")["pruned_at"]
    monkeypatch.setattr(prunes, "now", lambda: now() + timedelta(days=31))
    site.instance.library.prunes.expire()

    assert refusal(desk.client.request, "POST", undo).kind == "missing_data"
    assert refusal(desk.get, "parking.md", "versions").kind == "missing_data"


def test_a_pruned_file_that_returns_has_its_groups(desk, desk_of, folder):
    desk.sync(folder)
    desk.change("hr/pay.md", group=["hr"])
    (folder / "hr/pay.md").unlink()
    desk.sync(folder, prune=True)

    report = desk.sync(write(folder, {"hr/pay.md": SALARIES}))

    assert counts(report) == (1, 0, 2, 0, 0)
    assert desk_of("agent").paths() == ["parking.md", "refunds.md"]


def test_a_pruned_text_returns_under_another_name_only_from_a_good_file(desk, folder):
    desk.sync(write(folder, {"kartoteka.csv": "path,id\nparking.md,7\n"}))
    (folder / "parking.md").unlink()
    (folder / "refunds.md").rename(folder.parent / "refunds.md")
    desk.sync(folder, prune=True)

    write(folder, {"kartoteka.csv": "path,id\ncars.md,7\n", "cars.md": bytes(range(256))})
    desk.sync(write(folder, {"returns.md": REFUNDS}))

    assert desk.paths() == ["hr/pay.md", "returns.md"]


def test_an_empty_folder_is_never_pruned(desk, folder):
    desk.sync(folder)
    for file in folder.rglob("*.md"):
        file.unlink()

    reports = [desk.sync(folder, prune=True, force=True)]
    reports.append(desk.sync(write(folder, {"README.md": ""}), prune=True, force=True))

    assert all("mounted" in report.failed[0].error for report in reports)
    assert len(desk.paths()) == 3


def test_pruning_more_than_a_fifth_takes_force_however_much_is_new(desk, tmp_path):
    write(tmp_path, {f"{n}.txt": f"Rule {n}." for n in range(10)})
    desk.sync(tmp_path)
    for number in range(3):
        (tmp_path / f"{number}.txt").unlink()
    write(tmp_path, {f"new{n}.txt": f"Advice {n}." for n in range(6)})

    refused = desk.sync(tmp_path, prune=True)

    assert (refused.removed, len(desk.paths())) == (0, 16)
    assert "3 of this source's 10" in refused.failed[0].error
    assert desk.sync(tmp_path, prune=True, force=True).removed == 3


def test_a_file_that_cannot_be_read_is_not_pruned_but_an_emptied_one_is(desk, folder):
    desk.sync(write(folder, {"travel.md": "Take the train."}))
    write(
        folder,
        {"refunds.md": "x" * 2**21, "hr/pay.md": bytes(range(256)), "parking.md": "# Parking"},
    )

    report = desk.sync(folder, prune=True)

    assert [one.path for one in report.failed] == ["hr/pay.md", "refunds.md"]
    assert [one.path for one in report.skipped] == ["parking.md"]
    assert desk.paths() == ["hr/pay.md", "refunds.md", "travel.md"]


def test_two_sources_share_a_collection_but_no_path(desk, folder, tmp_path):
    other = write(tmp_path / "other", {"travel.md": "Take the train.", "parking.md": "No cars."})
    desk.sync(folder)
    desk.put("by-hand.md", "Uploaded directly.")

    report = desk.sync(other, prune=True)

    assert (report.created, report.removed, len(desk.paths())) == (1, 0, 5)
    [failure] = report.failed
    assert (failure.path, str(folder) in failure.error) == ("parking.md", True)
    assert refusal(desk.put, "parking.md", "No cars.", source=str(other)).kind == "conflict"
    assert desk.get("parking.md")["text"] == PARKING


@pytest.mark.parametrize(("first", "then"), [("", "hr"), ("hr", "")])
def test_a_file_gets_no_open_twin_from_a_folder_above_or_below(desk, desk_of, folder, first, then):
    desk.sync(folder / first, {"group": ["hr"]})

    [failure] = desk.sync(folder / then).failed

    assert repr(str(folder / first)) in failure.error
    assert "26,000" not in desk_of("agent").snippets("salary")


@pytest.mark.parametrize("edit", ["", "Bands are reviewed yearly."])
@pytest.mark.parametrize("by_folder", [True, False])
def test_a_renamed_file_keeps_its_groups_and_history(desk, desk_of, folder, edit, by_folder):
    desk.sync(folder)
    desk.configure(folders={"hr": ["hr"]}) if by_folder else desk.change("hr/pay.md", group=["hr"])
    text = SALARIES.replace("26,000", "27,000")
    desk.sync(write(folder, {"hr/pay.md": text}))
    (folder / "hr/pay.md").unlink()

    report = desk.sync(write(folder, {"bands.md": text + edit}), prune=True)

    assert counts(report) == (0, 1, 2, 0, bool(edit))
    assert (report.changes[0].change, report.changes[0].moved_from) == ("moved", "hr/pay.md")
    assert desk.get("bands.md", version=1)["text"] == SALARIES
    assert desk.hits("salary")[0]["source"]["path"] == "bands.md"
    assert desk_of("agent").found("salary") == {"parking.md", "refunds.md"}


def test_a_restricted_file_renamed_over_an_open_one_stays_restricted(desk, desk_of, folder):
    desk.sync(folder)
    desk.change("hr/pay.md", group=["hr"])

    (folder / "hr/pay.md").replace(folder / "parking.md")
    desk.sync(folder)

    assert desk_of("agent").found("salary") == {"refunds.md"}


def test_a_key_without_the_group_cannot_open_a_file_by_syncing_its_rename(desk, desk_of, folder):
    desk.sync(folder)
    desk.change("hr/pay.md", group=["hr"])
    (folder / "hr/pay.md").rename(folder / "bands.md")

    report = desk_of("editor").sync(folder, prune=True)

    assert "hr/pay.md" not in report.model_dump_json()
    assert desk_of("agent").found("salary") == {"parking.md", "refunds.md"}


def test_a_manifests_id_follows_a_rewritten_file_and_its_groups_only_narrow(desk, folder):
    def manifest(path, groups):
        return {"kartoteka.csv": f"path,id,groups\n{path},42,{groups}\n"}

    desk.sync(write(folder, manifest("hr/pay.md", "hr")), {"group": ["staff"]})
    (folder / "hr/pay.md").unlink()
    write(folder, {"wages.md": "# Wages\n\nAll new.", **manifest("wages.md", "hr")})

    report = desk.sync(folder)

    assert (counts(report), report.gone) == ((0, 1, 2, 0, 1), [])
    document = desk.get("wages.md")
    assert (document["version"], document["groups"]) == (2, [["hr"], ["staff"]])


def test_a_rollback_holds_until_the_file_changes(desk, folder):
    desk.sync(folder)
    desk.sync(write(folder, {"parking.md": PARKING.replace("a day", "a week")}))

    stored = desk.post("rollbacks", "parking.md", version=1)

    assert (stored["version"], stored["embedded"]) == (3, 0)
    assert counts(desk.sync(folder)) == (0, 0, 3, 0, 0)
    assert desk.put("parking.md", (folder / "parking.md").read_bytes())["status"] == "unchanged"
    assert "a day ahead" in desk.hits("garage")[0]["snippet"]
    desk.sync(write(folder, {"parking.md": PARKING.replace("a day", "a month")}))
    assert "a month ahead" in desk.hits("garage")[0]["snippet"]


def test_a_diff_goes_by_section(desk):
    desk.put("a.md", REFUNDS)
    newer = REFUNDS.replace("finance director", "board").replace("## Chargebacks", "## Cards")
    desk.put("a.md", newer)

    diff = desk.get("a.md", "diffs")

    assert [(one["heading_path"][-1], one["change"]) for one in diff["sections"]] == [
        ("Large amounts", "changed"),
        ("Cards", "added"),
        ("Chargebacks", "removed"),
    ]
    assert diff["sections"][0]["diff"].endswith("+" + newer.splitlines()[8])


@pytest.fixture
def remote(site, tenant, tmp_path):
    """The command, as an editor's machine runs it against the server."""
    return Cli(tmp_path / "unused", KARTOTEKA_URL=site.url, KARTOTEKA_KEY=site.key(tenant))


def test_the_command_lists_what_it_skipped_hid_and_failed_on(remote, folder):
    write(folder, {"a.png": "x", "bad.docx": "x", "draft.md": page("draft: true"), "nil.md": ""})
    git = ["git", "-C", folder, "-c", "user.name=t", "-c", "user.email=t@example.com"]
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start", "--no-gpg-sign"]):
        subprocess.run(git + step, check=True)
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()

    report = remote.json("ingest", folder, status=1)
    told = remote.run("ingest", folder).stdout

    assert (report["created"], [one["path"] for one in report["failed"]]) == (4, ["bad.docx"])
    assert {"a.png", "nil.md"} <= {one["path"] for one in report["skipped"]}
    assert "Hidden from search in this collection: 1 as drafts." in told
    assert remote.json("documents", "history", "parking.md")["versions"][0]["commit"] == commit


def test_roles_and_groups_may_follow_one_option(remote, acme, desk, folder):
    made = remote.json("keys", "create", "--role", "agent", "editor", "--group", "a", "b")
    remote.json("ingest", "--group", "a", folder, "--group", "b", "c", "--collection", "handbook")

    [key] = [one for one in acme.items("GET", "/v1/keys") if one["id"] == made["id"]]
    assert (key["roles"], key["groups"]) == (["agent", "editor"], ["a", "b"])
    assert desk.get("parking.md")["groups"] == [["a", "b", "c"]]


def test_an_editor_at_the_command_line(cli, folder):
    cli.json("ingest", folder / "parking.md")
    assert cli.json("ingest", folder, "--dry-run", "--tenant", "mistyped")["created"] == 3
    assert cli.json("ingest", folder)["unchanged"] == 1
    write(folder, {"parking.md": PARKING.replace("a day", "a week")})
    (folder / "refunds.md").unlink()
    assert cli.json("ingest", folder / "parking.md", "--prune")["removed"] == 0

    with cli.serving():
        assert cli.json("ingest", folder, "--prune")["removed"] == 1
        assert cli.json("documents", "undo-prune")["paths"] == ["refunds.md"]
        assert "+Book a bay" in cli.run("documents", "diff", "parking.md").stdout
        cli.json("documents", "rollback", "parking.md", 1)
        cli.json("documents", "delete", "hr/pay.md", "--yes")
        assert cli.json("reindex")["documents"] == 2
        ref = cli.json("search", "garage")["results"][0]["ref"]

    assert "a day ahead" in cli.run("read", ref).stdout
    assert cli.json("search", "garage", "--tenant", "mistyped", status=4)["kind"] == "missing_data"


def test_watch_follows_the_folder(remote, acme, folder):
    def paths():
        return [one["path"] for one in acme.items("GET", "/v1/collections/default/documents")]

    command = [KARTOTEKA, "ingest", folder, "--watch", "--prune", "--json"]
    with subprocess.Popen(command, env=remote.env, stdout=subprocess.PIPE, text=True) as watcher:
        try:
            wait_until(lambda: len(paths()) == 3)
            (folder / "parking.md").unlink()
            write(folder, {"travel.md": "Take the train."})
            wait_until(lambda: paths() == ["hr/pay.md", "refunds.md", "travel.md"])
        finally:
            watcher.send_signal(signal.SIGINT)
        first, _ = json.JSONDecoder().raw_decode(watcher.communicate()[0])

    assert first["created"] == 3
