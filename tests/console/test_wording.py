"""The Polish console speaks Polish, also when something goes wrong."""

import ast
import html
import re
from importlib.resources import files
from pathlib import Path
from string import Formatter

import pytest
from jinja2 import Environment, nodes

from console.browsing import Plain
from kartoteka_service.agent.endings import ENDINGS
from kartoteka_service.console import wording

ROOT = Path(__file__).parents[2]
POLISH = wording.Words("pl")
# What is missing or unavailable has one Polish sentence for its whole kind.
REFUSALS = re.compile(
    r"BadParameter|Conflict|Forbidden|RateLimited|TooLarge|Unauthenticated|EmptyDocument"
    r"|UnreadableFile|UnsupportedType|_refusal|.*warnings\.append"
)
BEHIND_THE_CONSOLE = [
    "core/*/limits/*.py",
    "core/*/tenancy/[kop]*.py",
    "ingestion/*/editing/*.py",
    "ingestion/*/readers/**/*.py",
    "ingestion/*/sources/[alm]*.py",
    "ingestion/*/pars*.py",
    "ingestion/*/chunking.py",
    "memory/*/access.py",
    "memory/*/re[cv]*.py",
    "service/*/agent/a*.py",
    "service/*/agent/toolbox/offers.py",
    "service/*/console/**/*.py",
    "service/*/privacy/[emr]*.py",
    "service/*/privacy/people.py",
]
API_ONLY = ("collections.py", "prunes.py")


def messages_in(file):
    """Each refusal and warning that is written out, with something in each of its blanks."""
    for call in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(call, ast.Call) and call.args and REFUSALS.fullmatch(ast.unparse(call.func)):
            match call.args[0]:
                case ast.Constant(str(text)):
                    yield text
                case ast.JoinedStr(parts):
                    filled = (it.value if isinstance(it, ast.Constant) else "7" for it in parts)
                    yield "".join(filled).replace(" on 7 was", " on page 7 was")


def blanks(text):
    return {name for _, name, _, _ in Formatter().parse(text) if name}


def test_every_phrase_has_its_polish_with_the_same_blanks():
    phrases = {
        call.args[0].value
        for template in (files("kartoteka_service.console") / "templates").iterdir()
        for call in Environment().parse(template.read_text("utf-8")).find_all(nodes.Call)
        if getattr(call.node, "name", None) == "_"
    }

    assert phrases == wording.POLISH.keys()
    assert [it for it in phrases if blanks(it) != blanks(wording.POLISH[it])] == []


def test_every_refusal_warning_and_ending_that_the_console_can_show_has_its_polish():
    sources = [file for pattern in BEHIND_THE_CONSOLE for file in ROOT.glob(pattern)]
    messages = {it for file in sources if file.name not in API_ONLY for it in messages_in(file)}
    messages |= {ending.text for ending in ENDINGS.values()}

    assert len(messages) > 100
    assert sorted(it for it in messages if not POLISH.cause(it)) == [], "add to console/wording"


def test_a_translation_has_only_the_blanks_of_its_message():
    for part, said in wording.CAUSES.items():
        assert blanks("".join(said)) <= blanks(part), part


@pytest.mark.parametrize(
    ("message", "polish"),
    [
        (
            "Nothing was read, because of the manifest 'a.yaml'. Line 3: url is given twice.",
            "Niczego nie odczytano z powodu manifestu 'a.yaml'. Wiersz 3: pole url podano dwa razy.",
        ),
        (
            "desk/pay needs approval: it writes payments and uses the network.",
            "Narzędzie desk/pay wymaga zatwierdzenia, bo zmienia „payments” i korzysta z sieci.",
        ),
        (
            "Hidden rows or columns of the sheet 'The file is empty {0}' are left out.",
            "Pominięto ukryte wiersze lub kolumny arkusza 'The file is empty {0}'.",
        ),
    ],
)
def test_a_translation_keeps_the_particulars_and_english_keeps_the_message(message, polish):
    assert (POLISH.cause(message), wording.Words("en").cause(message)) == (polish, message)


def test_a_form_that_is_filled_in_wrongly_is_answered_in_polish(site, tenant):
    admin = Plain(site, **{"Accept-Language": "pl"}).sign_in(site.key(tenant))
    admin.http.headers["X-Console"] = "1"
    mistakes = [
        ("agents/default", {"tools": "nope"}, "Nie ma narzędzia 'nope'"),
        ("agents/default", {"tools": "forget"}, "wymaga większej samodzielności"),
        ("agents/default", {"tool_calls": "2.5"}, "liczbę całkowitą"),
        ("agents/default", {"usd": "-1"}, "co najmniej 0."),
        ("new-agent", {"name": "a b"}, "znak niedozwolony"),
        ("keys", {"roles": "agent", "label": "x" * 999}, "Limit znaków: 200."),
        ("settings", {"fact": "99999"}, "najwyżej 36500."),
        ("settings", {"fact": "3"}, "trwale usunie"),
        ("people", {"query": " "}, "Wypełnij"),
        ("requests", {"subject": "a", "kind": "other"}, "nieprawidłową wartość"),
    ]

    for page, fields, said in mistakes:
        assert said in html.unescape(admin.post(f"/console/{page}", **fields).text), fields
