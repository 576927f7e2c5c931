import pytest

from documents.desk import PARKING, REFUNDS, SALARIES, Desk, page, refusal
from kartoteka_core.text.budget import count_tokens

TOOLS = "hammer wrench ladder drill scanner trolley multimeter torch crimper gloves label seal"
CARE = "Work slowly, check the result twice, and write it down in the shift log afterwards. " * 3


def steps(pattern):
    return [pattern.format(n=n, tool=tool) for n, tool in enumerate(TOOLS.split(), 1)]


@pytest.mark.parametrize(
    "pattern", ["{n}. Take the {tool}. " + CARE, "### Step {n}\n\nTake the {tool}. " + CARE]
)
def test_one_read_returns_every_step_of_a_procedure(desk, pattern):
    written = [step.strip() for step in steps(pattern)]
    body = "\n\n".join(written)
    stored = desk.put("a.md", f"# Racks\n\n## Fitting\n\n{body}\n\n## Other\n\nSweep up.")

    read = desk.read(desk.hits("multimeter")[0]["ref"])

    assert stored["passages"] > 3
    assert read["text"] == f"## Fitting\n\n{body}"
    assert read["heading_path"] == ["Racks", "Fitting"]


def test_scopes_widen_from_the_passage_to_the_document(desk):
    desk.put("refunds.md", REFUNDS)
    ref = desk.hits("finance director")[0]["ref"]

    read = [desk.read(ref, scope=scope) for scope in ("passage", "section", "document")]

    lines = REFUNDS.splitlines()
    assert [one["text"] for one in read] == [lines[8], "\n".join(lines[6:9]), REFUNDS]
    assert [one["source"]["lines"] for one in read] == [[9, 9], [7, 9], [1, 13]]
    assert {(one["next"], one["superseded_by"], one["status"]) for one in read} == {
        (None, None, "current")
    }


@pytest.mark.parametrize("budget", [1, 7, 60])
def test_next_reads_the_rest_within_the_budget(desk, budget):
    text = REFUNDS + "\n## Zażółć\n\n" + "gęślą_jaźń" * 4 + "\n\n```\n    indented\n```\n"
    desk.put("a.md", text)
    ref, parts = desk.get("a.md")["ref"], []

    while ref:
        read = desk.read(ref, scope="document", max_tokens=budget)
        parts.append(read["text"])
        ref = read["next"]

    assert "".join(parts).rstrip() == text.rstrip()
    assert max(map(count_tokens, parts)) <= budget


@pytest.mark.parametrize("budget", [60, 75, 200])
def test_next_inside_a_table_gives_whole_rows_under_their_header(desk, budget):
    header = "| Tool | Care |\n| --- | --- |\n"
    rows = steps("| {tool} | Check it twice, and write {n} down in the shift log afterwards. |")
    desk.put("a.md", "# Tools\n\nTake these.\n\n" + header + "\n".join(rows) + "\n\n" + CARE)
    ref, read_rows = desk.get("a.md")["ref"], []

    while ref:
        read = desk.read(ref, max_tokens=budget)
        ref, (above, _, below) = read["next"], read["text"].partition(header)
        assert "|" not in above
        assert count_tokens(read["text"]) <= budget
        assert header not in read["text"] or read_rows != rows
        read_rows += [line for line in below.splitlines() if "|" in line]

    assert read_rows == rows


def test_an_outline_has_a_ref_and_a_size_for_each_section(desk):
    desk.put("refunds.md", REFUNDS)

    outline = desk.read(desk.hits("chargeback")[0]["ref"] + "/outline")

    assert len(outline["sections"]) == 4
    for section in outline["sections"]:
        read = desk.read(section["ref"])
        assert read["heading_path"] == section["heading_path"]
        assert count_tokens(read["text"]) == section["tokens"]


def test_an_old_ref_gives_the_cited_text_and_names_what_replaced_it(desk):
    desk.put("refunds.md", REFUNDS)
    changed, dropped = (desk.hits(query)[0]["ref"] for query in ("director", "chargeback"))
    newer = REFUNDS.replace("finance director", "board").partition("\n## Chargebacks")[0]

    desk.put("refunds.md", newer.replace("## Small", "## Scope\n\nThe shop.\n\n## Small"))

    old = desk.read(changed)
    assert ("finance director" in old["text"], old["status"]) == (True, "superseded")
    assert old["source"]["version"] == 1
    assert desk.read(old["superseded_by"], scope="passage")["text"].endswith("of the board.")
    assert desk.read(desk.read(dropped)["superseded_by"])["heading_path"] == ["Refunds"]


def test_a_ref_that_is_wrong_or_anothers_is_missing(desk, globex):
    desk.put("refunds.md", REFUNDS)
    whole = desk.get("refunds.md")["ref"]
    wrong = ["x", whole[::-1], *(whole + end for end in ("-p3", "-s9", "-r5-5", "-r0-9999", "-p"))]

    assert {refusal(desk.read, ref).kind for ref in wrong} == {"missing_data"}
    assert refusal(Desk(globex).read, whole).detail == refusal(desk.read, "x").detail


@pytest.mark.parametrize(
    "target",
    [
        "../finance/02-refunds.md",
        "../finance/refunds",
        "../../finance/refunds/",
        "/docs/finance/refunds.html",
        "02-refunds.md",
        "../finance/zwroty",
        "https://wiki.example/Zwroty/",
    ],
)
def test_a_link_hands_over_the_section_that_it_names(desk, target):
    desk.put("ops/a.md", f"# Complaints\n\nSee [refunds]({target}#large-amounts).")
    desk.put(
        "finance/02-refunds.md", page("id: zwroty", REFUNDS), url="https://wiki.example/zwroty"
    )

    [link] = desk.read(desk.get("ops/a.md")["ref"])["links"]

    assert (link["text"], link["title"]) == ("refunds", "Refunds")
    assert desk.read(link["ref"])["heading_path"] == ["Refunds", "Large amounts"]


def test_a_link_leads_nowhere_hidden_missing_or_in_doubt(desk, desk_of):
    targets = ["pay.md", "gone.md", "twin.md", "other/parking.md", "https://else.example/parking"]
    desk.put("a.md", " ".join(f"[here]({target})" for target in targets))
    desk.put("pay.md", SALARIES, group="hr")
    for path in ("x/twin.md", "y/twin.md", "parking.md"):
        desk.put(path, PARKING)
    ref = desk.get("a.md")["ref"]

    assert desk_of("agent").read(ref)["links"] == []
    assert [link["title"] for link in desk.read(ref)["links"]] == ["Salary bands"]


@pytest.mark.parametrize(
    "option", [{"valid_until": "2020-01-01"}, {"valid_from": "2999-01-01"}, {"draft": True}]
)
def test_a_link_hands_over_no_procedure_that_is_not_in_force(desk, option):
    desk.put("a.md", "See [parking](parking.md).")
    desk.put("parking.md", PARKING, **option)

    assert desk.read(desk.get("a.md")["ref"])["links"] == []


def test_a_model_gets_no_draft_even_on_an_editors_key(desk):
    desk.put("a.md", PARKING)
    cited = desk.get("a.md")["ref"]
    desk.put("a.md", SALARIES, draft=True)

    def read(ref):
        return desk.client.request("POST", "/v1/tools/read_reference", json={"ref": ref})

    assert (read(cited)["status"], read(cited)["superseded_by"]) == ("superseded", None)
    assert refusal(read, desk.get("a.md")["ref"]).kind == "missing_data"


@pytest.mark.parametrize(
    ("base_url", "url"),
    [
        ("https://git.example/docs", "https://git.example/docs/fin%20ance/refunds.md"),
        ("https://docs.example/{page}/", "https://docs.example/fin%20ance/refunds/"),
    ],
)
def test_a_base_url_makes_citations_links_to_headings(desk, base_url, url):
    desk.put("fin ance/refunds.md", REFUNDS, base_url=base_url)

    hit = desk.hits("finance director")[0]

    assert hit["source"]["url"] == desk.read(hit["ref"])["source"]["url"] == f"{url}#large-amounts"
