import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from documents.desk import PARKING, REFUNDS, SALARIES, Desk, page, refusal
from kartoteka_ingestion.insight.likeness import are_siblings, phrases_of, similar_pairs
from kartoteka_ingestion.insight.numbers import differences
from kartoteka_ingestion.store.tables import VersionRow
from support.site import Cli

STRICTER = REFUNDS.replace("500", "1 000").replace("seven", "14")


def report(desk, **params):
    return desk.client.request("GET", "/v1/reports/content", params=params)


def paths(findings):
    return [one["path"] for one in findings["items"]]


def prose(chance, words):
    return " ".join("".join(chance.choices("abcdefghijklmnop", k=6)) for _ in range(words))


def numbers(first, second):
    found = differences(*([((), line) for line in text.split("\n")] for text in (first, second)))
    return [(one.first.numbers, one.second.numbers) for one in found]


def test_near_duplicates_show_their_differing_numbers(site, tenant, desk, tmp_path):
    for path, text in {"a.md": REFUNDS, "b.md": PARKING, "c.md": STRICTER}.items():
        desk.put(path, text)
    desk.put("expired.md", page("valid_until: 2020-01-01", REFUNDS))

    [pair] = report(desk)["duplicates"]["items"]

    assert (pair["first"]["path"], pair["second"]["path"]) == ("a.md", "c.md")
    shown = [
        (it["first"]["numbers"], it["second"]["numbers"]) for it in pair["differences"]["items"]
    ]
    assert shown == [(["500"], ["1 000"]), (["500"], ["1 000"]), (["seven"], ["14"])]
    cli = Cli(tmp_path, KARTOTEKA_URL=site.url, KARTOTEKA_KEY=site.key(tenant, "editor"))
    printed = cli.run("report").stdout.splitlines()
    assert any("up to 500 PLN" in line and "up to 1 000 PLN" in line for line in printed)


@given(st.integers(), st.integers(10, 60))
def test_a_copy_stands_out_among_pages_from_one_template(seed, count):
    chance = random.Random(seed)
    template = prose(chance, 150)
    texts = [f"{template} {prose(chance, 50)}" for _ in range(count)]
    texts.append(f"{texts[seed % count]} {prose(chance, 10)}")

    found = similar_pairs(list(map(phrases_of, texts)))

    assert [pair[:2] for pair in found] == [(seed % count, count)]


@given(st.integers(), st.integers(10, 300), st.floats(0.5, 1))
def test_a_part_of_a_text_is_paired_with_it_among_empty_ones(seed, length, share):
    words = prose(random.Random(seed), 2 * length).split()
    texts = ["", " ".join(words), "", " ".join(words[: int(len(words) * share)]), ""]

    assert [pair[:2] for pair in similar_pairs(list(map(phrases_of, texts)))] == [(1, 3)]


def test_many_copies_make_one_pair_each():
    found = similar_pairs([phrases_of(""), *[phrases_of(REFUNDS)] * 200])

    assert list(found) == [(1, copy, 1.0) for copy in range(2, 201)]


def test_titles_tell_siblings_from_copies():
    assert are_siblings("KubeCPUOvercommit", "KubeMemoryOvercommit")
    assert not are_siblings("Refunds (old)", "Refunds (new)")
    assert not are_siblings("Zwroty 2024", "Reklamacje")


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("Up to 1,000 or 2.50 in 7 days.", "Up to 1000 or 2,5 in seven days.", []),
        ("Limit to 1,5 mln zł na 30 dni.", "Limit to 15 mln zł na 30 dni.", [(["1,5"], ["15"])]),
        ("Reply within 3 days of it.", "Always reply within 5 days of it.", [(["3"], ["5"])]),
        ("Reply within 3 days.", "The hall has 5 doors.", []),
        ("1; 100\n2; 200", "0; 50\n1; 100\n2; 250", [(["200"], ["250"])]),
        ("From 8 to 16.", "From 16 to 8.", [(["8", "16"], ["16", "8"])]),
    ],
)
def test_numbers_are_compared_by_value_in_like_sentences(first, second, expected):
    assert numbers(first, second) == expected


def test_only_links_that_no_generator_would_resolve_are_broken(desk):
    desk.put("guides/01-zwroty.md", '# Zwroty\n\n## Duże kwoty\n\nTak. <a name="here"></a>')
    desk.put("guides/draft.md", page("draft: true"))
    sound = ["01-zwroty.md#duże-kwoty", "../zwroty/#duze-kwoty", "/docs/guides/zwroty#here"]
    sound += ["/guides/", "#links", "https://example.com/x.md", "mailto:a@b.pl", "/files/a.xlsx"]
    broken = {"gone.md": "no_document", "zwroty.md#gone": "no_anchor", "draft.md": "not_in_force"}
    links = "\n\n".join(f"See [this]({target})." for target in [*sound, *broken])
    desk.put("guides/links.md", f"# Links\n\n{links}")

    found = report(desk)["broken_links"]["items"]

    assert {one["target"]: one["problem"] for one in found} == broken


def test_documents_from_before_gists_were_stored_give_the_same_report(site, tenant, desk):
    for path, text in {"a.md": REFUNDS, "b.md": "[x](a.md#gone)", "c.md": STRICTER}.items():
        desk.put(path, text)
    before = report(desk)

    with site.core.database.write(site.admin(tenant).tenant) as tx:
        tx.rows(VersionRow).where(VersionRow.id != desk.get("c.md")["ref"]).update(gist=None)

    assert report(desk) == before
    assert (before["duplicates"]["total"], before["broken_links"]["total"]) == (1, 1)


def test_overdue_and_unretrieved_documents_and_weak_searches_are_listed(desk):
    desk.put("refunds.md", page("review_by: 2020-03-01\nowner: Ewa", REFUNDS))
    desk.put("parking.md", page("review_by: 2999-01-01", PARKING))
    asked = ("Who approves a refund above 500 PLN?", "Who approves a refund of moon rockets?")
    weak = sum(desk.search(query, limit=1)["weak_match"] for query in asked)

    seen = report(desk)

    [overdue] = seen["overdue"]["items"]
    assert (overdue["review_by"], overdue["owner"]) == ("2020-03-01", "Ewa")
    assert paths(seen["never_retrieved"]) == ["parking.md"]
    assert seen["searches"] == {"days": 30, "total": 2, "weak": weak, "weak_share": weak / 2}


def test_nothing_of_another_group_or_tenant_moves_the_report(desk, desk_of, globex):
    desk.put("refunds.md", f"{REFUNDS}\nSee [pay](pay.md).")
    desk_of("agent").search("refund")
    editor = desk_of("editor")
    before = report(editor)

    desk.put("pay.md", page("review_by: 2020-01-01", f"{SALARIES}\n[x](gone.md)"), group="hr")
    desk.put("copy.md", STRICTER, group="hr")
    desk_of("agent", "hr").search("salary")
    Desk(globex).put("pay.md", REFUNDS)
    Desk(globex).search("refund")

    assert report(editor) == before
    wider = report(desk_of("editor", "hr"))
    assert (wider["duplicates"]["total"], wider["searches"]["total"]) == (1, 2)
    assert paths(wider["broken_links"]) == ["pay.md"]
    assert refusal(report, editor, collection="other").kind == "missing_data"
