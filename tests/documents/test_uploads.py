import hashlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from documents.desk import PARKING, REFUNDS, SALARIES, page, refusal
from kartoteka_core.encoder import Encoder
from kartoteka_core.errors import Unavailable


def test_an_upload_is_created_then_unchanged_then_updated(desk):
    address = desk.at("documents", "finance/refunds.md")
    texts = (REFUNDS, REFUNDS, REFUNDS.replace("seven", "ten"))

    answers = [desk.client.http.put(address, content=text) for text in texts]

    assert [answer.status_code for answer in answers] == [201, 200, 200]
    assert [(a["status"], a["version"], a["embedded"]) for a in (x.json() for x in answers)] == [
        ("created", 1, 3),
        ("unchanged", 1, 0),
        ("updated", 2, 1),
    ]
    document = desk.get("finance/refunds.md")
    assert (document["title"], document["text"]) == ("Refunds", texts[2])
    assert document["sha256"] == hashlib.sha256(texts[2].encode()).hexdigest()
    assert document["outline"][1]["heading_path"] == ["Refunds", "Small amounts"]
    assert desk.get("finance/refunds.md", version=1)["text"] == REFUNDS


def test_a_retry_gets_the_first_answer_and_does_not_undo_a_later_upload(desk):
    once = {"Idempotency-Key": "first"}
    first = desk.put("a.md", PARKING, once)
    desk.put("a.md", REFUNDS)

    assert desk.put("a.md", PARKING, once | {"Prefer": "respond-async"}) == first
    assert desk.get("a.md")["text"] == REFUNDS


def test_sections_that_leave_a_page_are_no_longer_found(desk):
    desk.put("refunds.md", REFUNDS)

    desk.put("refunds.md", REFUNDS.partition("## Large")[0])

    assert [hit["heading_path"][-1] for hit in desk.hits("chargeback")] == ["Small amounts"]


def test_text_that_moves_down_or_to_another_file_is_not_embedded_again(desk):
    desk.put("refunds.md", REFUNDS)
    untitled = "Book a bay in the garage a day ahead.\n"
    desk.put("parking.txt", untitled)
    longer = REFUNDS.replace("## Small", "## Scope\n\nThis covers the web shop.\n\n## Small")

    assert desk.put("refunds.md", longer)["embedded"] == 1
    assert desk.put("garage.txt", untitled)["embedded"] == 0
    assert desk.hits("finance director")[0]["source"]["lines"] == [13, 13]


def test_one_tenants_vectors_are_not_anothers(desk, globex):
    desk.put("refunds.md", REFUNDS)

    assert type(desk)(globex).put("refunds.md", REFUNDS)["embedded"] == 3


def test_pages_with_odd_beginnings(desk):
    desk.put("heading.md", "Some words first.\n\n## Travel\n\nBook trains early.")
    desk.put("Night shifts.md", "They start at ten.")
    desk.put("bom.md", "\ufeff" + page("title: Bands"))
    broken = desk.put("broken.md", page("title: [unclosed", PARKING))

    titles = [desk.get(path)["title"] for path in ("heading.md", "Night shifts.md", "bom.md")]
    assert titles == ["Travel", "Night shifts", "Bands"]
    assert "front matter" in broken["warnings"][0]
    assert "broken.md" in desk.found("garage")
    assert "no body" in refusal(desk.put, "empty.md", page("title: Empty", "")).detail


def test_only_prose_is_a_hit_and_tagged_links_resolve(desk):
    desk.put("ops/escalation.md", "# Escalation\n\nPage the duty manager.")
    desk.put(
        "ops/outage.mdx",
        "import Tabs from '@theme/Tabs';\n\n# Outage\n\n<!-- ask Zbyszek about this -->\n\n"
        '!!! warning "Careful"\n    Never restart the ledger twice.\n\n'
        'See [escalation]({{< ref "./escalation.md" >}}).\n\n'
        "{% include banner.html %}\n\n## Rollback\n\nTODO\n",
    )

    everything = desk.snippets("Tabs import Zbyszek banner include TODO rollback ledger")

    assert "Never restart the ledger twice." in everything
    assert not any(noise in everything for noise in ("Tabs", "Zbyszek", "banner", "TODO", "```"))
    [link] = desk.read(desk.hits("restart the ledger")[0]["ref"])["links"]
    assert "duty manager" in desk.read(link["ref"])["text"]


def test_a_version_that_cannot_be_read_leaves_the_last_one_whole(desk):
    desk.put("refunds.md", REFUNDS)

    assert refusal(desk.put, "refunds.md", b"\x00\x01\x02" * 500).kind == "parameter"

    assert desk.get("refunds.md")["version"] == 1
    assert len(desk.hits("refund")) == 3


def test_an_encoder_that_fails_half_way_leaves_the_last_version_whole(desk, monkeypatch):
    desk.put("refunds.md", REFUNDS)
    long = "".join(f"## Rule {number}\n\nRule {number} holds.\n\n" for number in range(140))
    encode, calls = Encoder.encode_passages, []

    def failing(encoder, texts):
        calls.append(len(texts))
        if len(calls) == 2:
            raise Unavailable("The encoder broke.")
        return encode(encoder, texts)

    monkeypatch.setattr(Encoder, "encode_passages", failing)

    assert refusal(desk.put, "refunds.md", long).kind == "unavailable"
    assert {hit["source"]["version"] for hit in desk.hits("rule", limit=100)} == {1}
    assert desk.put("refunds.md", long)["embedded"] == 140 - calls[0]


@pytest.mark.parametrize(
    ("path", "options", "cause"),
    [
        ("logo.png", {}, ".png"),
        ("a//b.md", {}, "empty part"),
        ("a.md", {"groups": "hr"}, "unknown field"),
        ("a.md", {"group": ""}, "blank"),
        ("a.md", {"url": "javascript:alert(1)"}, "https://"),
        ("a.md", {"valid_until": "soon"}, "must be a date"),
    ],
)
def test_a_bad_upload_is_refused_with_its_cause(desk, path, options, cause):
    refused = refusal(desk.put, path, PARKING, **options)

    assert (refused.kind, cause in refused.detail) == ("parameter", True)
    assert desk.paths() == []


def test_the_list_pages_through_every_document(desk):
    paths = ["a b/zażółć 100%.md", "a/c?.md", "a_b/d#1.md", "z.md"]
    for path in paths:
        desk.put(path, PARKING)

    listed = desk.client.items("GET", desk.at("documents"), limit=3)

    assert [document["path"] for document in listed] == paths
    assert [one["path"] for one in desk.get("", folder="a_b")["items"]] == ["a_b/d#1.md"]


def test_uploads_of_one_path_at_once_each_make_a_whole_version(desk):
    texts = [f"# Limit\n\nThe limit is {amount} PLN." for amount in range(6)]

    with ThreadPoolExecutor(6) as pool:
        versions = [stored["version"] for stored in pool.map(desk.put, ["limit.md"] * 6, texts)]

    assert sorted(versions) == [1, 2, 3, 4, 5, 6]
    [hit] = desk.hits("limit")
    assert hit["snippet"] in texts[versions.index(6)]


def test_a_job_indexes_a_file_and_reports_on_it(desk, desk_of):
    answer = desk.client.http.put(
        desk.at("documents", "a.md"),
        content=page("x: [", PARKING),
        headers={"Prefer": "respond-async"},
    )
    job = desk.finished(answer.json())

    assert (answer.status_code, job["status"]) == (202, "completed")
    assert job["result"] == {"status": "created", "version": 1, "passages": 1, "embedded": 1}
    assert desk.found("garage") == {"a.md"}
    report = f"/v1/jobs/{job['id']}/report"
    assert desk.client.request("GET", report)["warnings"][0]["path"] == "a.md"
    assert refusal(desk_of("editor").client.request, "GET", report).kind == "missing_data"


def test_a_job_that_cannot_read_its_file_says_why(desk):
    job = desk.finished(desk.put_later("a.docx", b"not a document"))

    assert (job["status"], job["attempts"]) == ("failed", 1)
    assert "not DOCX" in job["error"]


@pytest.mark.parametrize("existed", [True, False])
def test_a_document_deleted_while_a_job_parses_it_does_not_come_back(desk, slow_parser, existed):
    if existed:
        desk.put("a.md", PARKING)
    job = desk.put_later("a.md", SALARIES + "SLOW")
    assert slow_parser.reached.wait(60)

    desk.delete("a.md")
    slow_parser.resume.set()

    assert desk.finished(job)["status"] == "failed"
    assert desk.paths() == []
    assert desk.hits("salary") == []


def test_a_document_deleted_during_a_plain_upload_does_not_come_back(desk, slow_parser):
    desk.put("a.md", PARKING)
    with ThreadPoolExecutor() as pool:
        upload = pool.submit(refusal, desk.put, "a.md", SALARIES + "SLOW")
        assert slow_parser.reached.wait(60)
        desk.delete("a.md")
        slow_parser.resume.set()

    assert upload.result().kind == "conflict"
    assert desk.paths() == []


def test_a_slow_job_does_not_overwrite_a_later_upload(desk, slow_parser):
    job = desk.put_later("a.md", SALARIES + "SLOW")
    assert slow_parser.reached.wait(60)

    desk.put("a.md", PARKING)
    slow_parser.resume.set()

    assert desk.finished(job)["status"] == "failed"
    assert desk.get("a.md")["text"] == PARKING


def test_an_upload_that_overtakes_a_job_keeps_its_groups(desk, slow_parser):
    job = desk.put_later("pay.md", SALARIES + "SLOW", group="hr")
    assert slow_parser.reached.wait(60)

    desk.put("pay.md", SALARIES)
    slow_parser.resume.set()
    desk.finished(job)

    assert desk.get("pay.md")["groups"] == [["hr"]]


def test_a_cancelled_job_indexes_nothing_and_its_file_is_dropped(desk, site, slow_parser):
    job = desk.put_later("a.md", SALARIES + "SLOW")
    assert slow_parser.reached.wait(60)

    desk.client.request("POST", f"/v1/jobs/{job['id']}/cancel")
    slow_parser.resume.set()
    site.instance.library.uploads.sweep()

    assert refusal(desk.delete, "a.md").kind == "missing_data"
    assert desk.paths() == []


def test_an_archive_is_synced_by_a_job_with_an_error_for_each_bad_file(desk):
    files = {"refunds.md": REFUNDS, "parking.md": PARKING, "bad.docx": "no", "empty.md": " "}

    job = desk.finished(desk.send_archive(files))
    again = desk.finished(desk.send_archive({"refunds.md": REFUNDS}, prune=True))

    report = desk.client.request("GET", f"/v1/jobs/{job['id']}/report")
    assert (job["done"], job["total"], job["result"]["created"]) == (4, 4, 2)
    assert [one["path"] for one in report["failed"] + report["skipped"]] == ["bad.docx", "empty.md"]
    assert (again["result"]["unchanged"], again["result"]["removed"]) == (1, 1)


def test_an_archive_does_not_bring_back_what_was_deleted_after_it_came(desk, slow_parser):
    desk.finished(desk.send_archive({"a.md": PARKING, "b.md": REFUNDS}))
    job = desk.send_archive({"a.md": SALARIES + "SLOW", "b.md": REFUNDS})
    assert slow_parser.reached.wait(60)

    desk.delete("a.md")
    slow_parser.resume.set()

    assert desk.finished(job)["result"]["failed"] == 1
    assert desk.paths() == ["b.md"]
