import csv
import html
import io
import re
import subprocess
import sys
from datetime import date, timedelta

from hypothesis import given
from hypothesis import strategies as st

from console.browsing import Plain
from console.furnishing import ANNA, link_for
from kartoteka_service.console.downloads import as_text
from kartoteka_service.console.pages import documents
from kartoteka_service.console.rendering import blocks


def every_page(visitor, page):
    yield page.text
    while following := re.search(r'rel="next" href="([^"]+)"', page.text):
        page = visitor.get(html.unescape(following[1]))
        assert "anna" not in str(page.url)
        yield page.text


def test_a_long_folder_comes_in_pages_whose_addresses_name_no_file(site, tenant, acme, monkeypatch):
    monkeypatch.setattr(documents, "PAGE_SIZE", 2)
    paths = [f"anna/{number}.md" for number in range(5)]
    for path in (*paths, "other.md"):
        acme.put("default", path, b"A page.")
    editor = Plain(site).sign_in(site.key(tenant, "editor"))

    first = editor.submit("/console/documents", collection="default", folder="anna/")

    assert re.findall(r'class="path">([^<]+)', "".join(every_page(editor, first))) == paths


def test_a_citation_opens_on_the_page_and_in_the_version_that_hold_it(
    site, tenant, acme, monkeypatch
):
    monkeypatch.setattr(documents, "PASSAGES_PER_PAGE", 1)
    acme.put("default", "a.md", b"# A\n\nCats.\n\n## B\n\nDogs.\n\n## C\n\nParrots fly free.")
    ref = acme.search("parrots")[0].ref
    acme.put("default", "a.md", b"# A\n\nNo animals.")
    editor = Plain(site).sign_in(site.key(tenant, "editor"))

    page = editor.get(f"/console/references/{ref}", follow_redirects=True).text

    assert "Parrots fly free." in page and "Dogs." not in page and "no longer current" in page


def test_an_editor_sees_nothing_of_another_groups_document(site, tenant, acme):
    acme.put("board", "pay.md", b"# Salaries\n\nSee [this](gone.md).", groups=["hr"])
    acme.put("default", "open.md", b"Open to all.")
    [hidden] = acme.items("GET", "/v1/collections/board/documents")
    [open_one] = acme.items("GET", "/v1/collections/default/documents")
    editor = Plain(site).sign_in(site.key(tenant, "editor"))

    lists = ("documents?collection=board", "upload", "report")
    pages = [editor.finished(f"/console/{one}") for one in lists]
    pages.append(editor.submit("/console/search", query="pay", hidden="true"))
    assert not any("Salaries" in page.text or ">board" in page.text for page in pages)
    assert editor.get(f"/console/upload?document={hidden['id']}").status_code == 404
    for path in (hidden["id"], f"{open_one['id']}?ref={hidden['ref']}"):
        assert editor.get(f"/console/documents/{path}").status_code == 404


def test_all_of_many_memories_reach_the_officer_and_the_person(site, tenant, acme):
    texts = [f"Note {number}." for number in range(120)]
    days = [date(2026, 1, 1) + timedelta(number * 7 % 120) for number in range(120)]
    memories = zip(texts, days, strict=True)
    acme.remember_many(ANNA, [{"text": text, "occurred_at": f"{day}"} for text, day in memories])
    visitor = Plain(site).open(link_for(acme)).sign_in(site.key(tenant, "privacy"))
    found = visitor.submit("/console/people", query=ANNA).text

    def shown(path):
        return re.findall(r"Note \d+\.", "".join(every_page(visitor, visitor.get(path))))

    latest_first = [text for _, text in sorted(zip(days, texts, strict=True), reverse=True)]
    assert shown(re.search(r"/console/people/\w+", found)[0]) == latest_first
    assert list(dict.fromkeys(shown("/console/me"))) == texts[::-1]


def test_an_erasure_that_meets_a_namesake_asks_the_officer(site, tenant, acme):
    for subject in ("jan-1", "jan-2"):
        acme.set_aliases(subject, ["Jan Kowalski"])
    acme.remember("piotr", "Spotkanie z Janem Kowalskim.")
    officer = Plain(site).sign_in(site.key(tenant, "privacy"))

    asked = officer.submit("/console/erasures/preview", subject="jan-1").text
    assert "Someone else has the same name" in asked and "Erase for good" not in asked
    assert "Blocked" in officer.submit("/console/erasures", subject="jan-1").text
    done = officer.submit("/console/erasures", subject="jan-1", namesakes="keep").text
    assert "Receipt of erasure" in done and "Jan" not in done.replace(" Jan 20", "")


def test_a_failure_gives_a_page_that_tells_nothing_of_it(site, tenant, monkeypatch):
    admin = Plain(site).sign_in(site.key(tenant))
    monkeypatch.setattr(site.core.keys, "page", lambda *_: {}["a secret"])
    answer = admin.get("/console/keys")
    assert answer.status_code == 500 and "went wrong" in answer.text and "secret" not in answer.text


@given(st.text("=+-@a1 ;,\t\r\n\"'", max_size=12), st.sampled_from(",;\t"))
def test_no_cell_is_a_formula_however_a_spreadsheet_splits_the_file(text, separator):
    csv.writer(written := io.StringIO()).writerow(["first", as_text(text)])
    rows = csv.reader(io.StringIO(written.getvalue(), newline=""), delimiter=separator)
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for row in rows for cell in row)
    assert as_text(text).replace("'", "") == text.replace("'", "")


def test_a_passages_table_is_lined_up_and_its_text_stays_text():
    passage = (
        "Fees:\n\n| Class | Fee |\n| --- | --: |\n| <b>A</b> \\| B | |\n| - | - |\n\n|x| is long."
    )

    assert list(blocks(passage)) == [
        "Fees:",
        [["Class", "Fee"], ["<b>A</b> | B", ""], ["-", "-"]],
        "|x| is long.",
    ]


def test_a_page_that_reads_everything_comes_before_it_has_read_anything(site, harbour, monkeypatch):
    admin, privacy = Plain(site).sign_in(site.key(harbour.tenant)), site.instance.privacy
    monkeypatch.setattr(site.instance.library.reports, "content", None)
    monkeypatch.setattr(privacy.erasures, "request", None)
    monkeypatch.setattr(privacy.exports, "review", None)
    preview = admin.post("/console/erasures/preview", subject=ANNA).headers["location"]

    for path in ("/console/report", preview, f"/console/people/{harbour.ids['people'][0]}/export"):
        page = admin.get(path).text
        assert "takes a while" in page and "Erase for good" not in page


def test_a_documents_details_can_be_cleared_and_what_the_file_states_goes_on_applying(
    site, tenant, acme
):
    acme.put("default", "a.md", b"---\nowner: Sales\n---\nA page.")
    page = f"/console/documents/{acme.configure_document('default', 'a.md', valid_until='2020-01-31').id}"
    editor = Plain(site).sign_in(site.key(tenant, "editor"))
    shown = dict(re.findall(r'name="(was_\w+)" value="([^"]*)"', editor.get(page).text))
    assert shown == {"was_owner": "Sales", "was_review_by": "", "was_valid_until": "2020-01-31"}

    editor.submit(f"{page}/options", owner="Sales", valid_until="", **shown)
    acme.put("default", "a.md", b"---\nowner: Legal\n---\nA page.")

    document = acme.document("default", "a.md")
    assert (document.status, document.owner) == ("current", "Legal")


def test_an_admin_adds_an_agent_with_a_polish_name_and_overwrites_none(site, tenant, acme):
    admin = Plain(site).sign_in(site.key(tenant))

    assert "<h1>obsługa</h1>" in admin.submit("/console/new-agent", name="obsługa").text
    form = {"prompt": "Pomagaj.", "tools": "recall"}
    assert "Pomagaj." in admin.submit("/console/agents/obsługa", **form).text
    assert admin.post("/console/new-agent", name="obsługa").status_code == 409


def test_the_trail_names_a_key_by_its_label_unless_it_is_one_persons(site, tenant):
    site.client(tenant, "agent", label="Help desk").remember(ANNA, "Likes tea.")
    site.client(tenant, "agent", label="Anna's phone", subject=ANNA).remember(None, "Likes milk.")

    trail = Plain(site).sign_in(site.key(tenant, "privacy")).get("/console/audit").text

    assert "Help desk" in trail and "Anna" not in trail


def test_a_command_that_serves_nothing_loads_no_page():
    code = "import sys, kartoteka_service.http.embedded; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "jinja2" not in loaded and "kartoteka_service.console.app" not in loaded
