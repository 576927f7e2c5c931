from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from documents.desk import PARKING, REFUNDS, SALARIES, page, refusal
from kartoteka_ingestion.dates import read_date
from kartoteka_ingestion.editing.front_matter import read_stated
from kartoteka_ingestion.index import edge_lookup
from kartoteka_ingestion.parse_worker import read_document
from kartoteka_ingestion.store.sealed import Stated


def test_nothing_gives_a_restricted_document_away(desk, desk_of):
    desk.put("refunds.md", REFUNDS)
    desk.put("parking.md", PARKING)
    outsider, query = desk_of("editor", "it"), "senior engineer refund garage PLN"
    before = (outsider.search(query), outsider.get("", ""), outsider.paths())
    absent = refusal(outsider.get, "pay.md").detail

    desk.put("pay.md", SALARIES + "No refund of garage fees in PLN.", group="HR")

    assert (outsider.search(query), outsider.get("", ""), outsider.paths()) == before
    document = desk.get("pay.md")
    for refused in (
        refusal(outsider.get, "pay.md"),
        refusal(outsider.get, "pay.md", "versions"),
        refusal(outsider.get, "pay.md", "diffs"),
        refusal(outsider.put, "pay.md", PARKING),
        refusal(outsider.put_later, "pay.md", PARKING),
        refusal(outsider.change, "pay.md", group=[]),
        refusal(outsider.post, "rollbacks", "pay.md", version=1),
        refusal(outsider.post, "purges", "pay.md", versions=[1]),
        refusal(outsider.delete, "pay.md"),
    ):
        assert (refused.kind, refused.detail) == ("missing_data", absent)
    assert refusal(outsider.read, document["ref"]).kind == "missing_data"
    by_id = refusal(outsider.client.request, "GET", f"/v1/documents/{document['id']}")
    assert by_id.kind == "missing_data"
    assert "pay.md" in desk_of("agent", "it", "hr").found(query)


def test_restricted_documents_do_not_crowd_out_the_one_that_is_open(desk, desk_of):
    many = "".join(f"## Band {n}\n\nSalary band {n} of an engineer.\n\n" for n in range(60))
    desk.put("pay.md", many, group="hr")
    desk.put("parking.md", PARKING)

    assert desk_of("agent").hits("salary band of an engineer")[0]["title"] == "Parking"


def test_sql_stops_what_a_wrong_index_lets_through(desk, desk_of, monkeypatch):
    desk.put("pay.md", SALARIES, group="hr")
    desk.put("draft.md", SALARIES, draft=True)
    desk.put("old.md", SALARIES, valid_until="2020-01-01")
    desk.put("parking.md", PARKING)

    monkeypatch.setattr(edge_lookup, "_filter", lambda narrowing: edge_lookup.q.Filter())

    assert desk_of("agent").found("salary") == {"parking.md"}


def test_an_upload_that_names_no_group_keeps_the_groups(desk, desk_of):
    desk.put("option.md", SALARIES, group="hr")
    desk.put("stated.md", page("groups: [hr]"))
    agent = desk_of("agent")

    desk.put("option.md", SALARIES + "More.")
    warnings = desk.put("stated.md", page("title: Pay"))["warnings"]

    assert agent.found("salary") == set()
    assert "groups: []" in warnings[0]
    desk.change("option.md", group=[])
    desk.put("stated.md", page("groups: []"))
    assert agent.found("salary") == {"option.md", "stated.md"}


def test_new_groups_for_the_same_file_apply_at_once(desk, desk_of):
    desk.put("pay.md", SALARIES)
    agent = desk_of("agent")
    ref = agent.hits("salary")[0]["ref"]

    stored = desk.put("pay.md", SALARIES, group="hr")

    assert (stored["status"], stored["embedded"]) == ("updated", 0)
    assert agent.hits("salary") == []
    assert refusal(agent.read, ref).kind == "missing_data"


def test_opening_a_document_does_not_open_what_it_said_before(desk, desk_of):
    desk.put("pay.md", page("groups: hr"))
    secret = desk.get("pay.md")["ref"]
    desk.put("pay.md", page("groups: []", PARKING))
    outsider = desk_of("editor")

    assert [one["version"] for one in outsider.get("pay.md", "versions")["versions"]] == [2]
    assert refusal(outsider.read, secret).kind == "missing_data"
    assert refusal(outsider.get, "pay.md", "diffs").kind == "missing_data"
    assert refusal(outsider.post, "rollbacks", "pay.md", version=1).kind == "missing_data"
    assert desk.post("rollbacks", "pay.md", version=1)["version"] == 3
    assert outsider.paths() == []


def test_a_key_needs_the_groups_of_the_collection_the_folder_and_the_document(desk, desk_of):
    desk.put("hr/pay.md", page("groups: [board, payroll]"))
    desk.put("hrm/parking.md", PARKING)

    desk.configure(groups=["staff"], folders={"hr/": ["hr"]})

    def seen(*groups):
        return desk_of("agent", *groups).found("salary")

    assert seen("hr", "board") == set()
    assert seen("staff", "hr") == seen("staff", "board") == {"hrm/parking.md"}
    assert seen("staff", "hr", "payroll") == {"hrm/parking.md", "hr/pay.md"}


def test_a_folder_rule_holds_and_is_lifted_however_the_folder_is_spelled(desk, desk_of):
    desk.put("Kadry/Płace/pay.md", SALARIES)
    desk.put("kadry\\płace\\bands.md", SALARIES)
    agent = desk_of("agent")

    desk.configure(folders={"KADRY\\PŁACE": ["hr"]})
    assert agent.paths() == []

    desk.configure(folders={"kadry/płace": []})
    assert set(agent.paths()) == {"Kadry/Płace/pay.md", "kadry/płace/bands.md"}


def test_an_editor_cannot_lift_a_rule_that_keeps_them_out(desk, desk_of):
    desk.configure(folders={"hr": ["hr"]})
    desk.put("hr/pay.md", SALARIES)
    outsider = desk_of("editor")

    assert refusal(outsider.configure, folders={"hr": []}).kind == "permission"
    assert refusal(outsider.configure, front_matter={"groups": ["lang"]}).kind == "permission"
    assert outsider.configure(folders={"it": ["it"]})["settings"]["folders"] == {}
    desk_of("editor", "hr").configure(folders={"hr": []})
    assert outsider.found("salary") == {"hr/pay.md"}


def stated(text, earlier=None):
    return read_stated(read_document("a.md", text.encode()), {}, earlier or Stated())[0]


@pytest.mark.parametrize(
    "front_matter",
    [
        "groups: [hr",
        "title: a: b: c\ngroups: [HR]",
        "title: 'open\ngroups:\n  - hr\ntags: [x]",
        "title: x\n\tgroups: hr",
        "title: x\ngroups [hr]",
        "Groups: HR",
    ],
)
def test_groups_are_read_even_from_broken_front_matter(front_matter):
    assert stated(page(front_matter)).gates == [["hr"]]


@pytest.mark.parametrize(
    "top",
    [
        "<!-- Copyright\nAcme -->\n---\ngroups: [hr]\n---",
        "--\ngroups: [hr]\n---",
        "----\ntitle: Pay\ngroups: [hr]\n----",
        "groups: [hr]\n---",
        "---\ntitle: Pay\n\ngroups: [hr]",
        "---\n# Who may read it\ngroups: [hr]",
    ],
)
def test_a_slip_in_the_fences_of_front_matter_does_not_open_the_page(top):
    text = f"{top}\n\n{SALARIES}"

    assert stated(text).gates == [["hr"]]
    assert SALARIES in read_document("a.md", text.encode()).text


@pytest.mark.parametrize(
    "front_matter",
    ["draft: true\ntitle: [", "draft: maybe", "groups: {a: b}", "groups: [", "status: Draft"],
)
def test_a_restriction_that_is_in_doubt_holds_the_page_back(front_matter):
    assert stated(page(front_matter)).draft


@given(st.text("groups draft:[]-'\"\n\t,{}#&*!no", max_size=40) | st.none())
def test_broken_or_missing_front_matter_never_widens(noise):
    earlier = Stated(gates=[["hr"]], draft=True, valid_until="2020-01-01")

    now = stated(SALARIES if noise is None else page(f"x: [\n{noise}\n}}: ["), earlier)

    assert (["hr"] in now.gates, now.draft, now.valid_until) == (True, True, "2020-01-01")


def test_whole_front_matter_without_the_draft_key_publishes():
    assert not stated(page("title: Pay"), Stated(draft=True)).draft


POLISH = "stycznia lutego marca kwietnia maja czerwca lipca sierpnia września października listopada grudnia"


@given(st.dates(date(1950, 1, 1), date(2200, 1, 1)))
def test_a_date_reads_the_same_however_it_is_written(day):
    month = POLISH.split()[day.month - 1]
    formats = [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%d.%m.%Y",
        "%d.%m.%Yr.",
        "%d %B %Y",
        "%b %d, %Y",
        "%d-%b-%Y",
    ]
    formats += [f"{day.day} {month} %Y r.", f"dnia {day.day} {month.upper()} %Y roku"]

    assert {read_date(day.strftime(spelling)) for spelling in formats} == {day}


@pytest.mark.parametrize("text", ["03/04/2026", "31 lutego 2026", "2026", "soon", "1.13.2026"])
def test_a_date_in_doubt_is_not_guessed(text):
    with pytest.raises(ValueError, match="2026-09-24"):
        read_date(text)
