import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kartoteka_core.people.recognition import Recogniser
from kartoteka_core.text.analysis import fold

CASES = {
    "Jan Kowalski": "Jana Kowalskiego, Janowi Kowalskiemu, Janem Kowalskim, Janie Kowalskim",
    "Anna Nowak": "Anny Nowak, Annie Nowak, Annę Nowak, Anną Nowak, Anno Nowak",
    "Paweł Wróbel": "Pawła Wróbla, Pawłowi Wróblowi, Pawłem Wróblem, Pawle Wróblu",
    "Maria Nowak-Zielińska": "Marii Nowak-Zielińskiej, Marią Nowak-Zielińską",
    "John Smith": "Johna Smitha, Johnowi Smithowi, Johnem Smithem, Johnie Smicie",
    "Marek Stępień": "Marka Stępnia, Markowi Stępniowi, Markiem Stępniem, Marku Stępniu",
    "Piotr Gołąb": "Piotra Gołębia, Piotra Gołąba, Piotrze Gołębiu",
    "Jerzy Kwiecień": "Jerzego Kwietnia, Jerzemu Kwietniowi, Jerzym Kwietniem",
    "Agnieszka Zaręba": "Agnieszki Zaręby, Agnieszce Zarębie, Agnieszką Zarębą",
    "Kuba Kościuszko": "Kuby Kościuszki, Kubie Kościuszce, Kubą Kościuszką",
    "Małgorzata Biała": "Małgorzaty Białej, Małgorzacie Białej",
    "Kacper Kozioł": "Kacpra Kozła, Kacprem Koziołem, Kacprze Koźle",
    "Aleksander Nowak": "Aleksandra Nowaka, Aleksandrem Nowakiem, Aleksandrze Nowaku",
    "Mike O'Brien": "Mike'a O'Briena, Mike’owi O’Brienowi",
    "Maja Szczęsna": "Mai Szczęsnej, Maję Szczęsną",
    "Dawid Marzec": "Dawida Marca, Dawidzie Marcu",
    "Олена Шевченко": "Олена Шевченко",
}
FORMS = [(name, form) for name, forms in CASES.items() for form in (name, *forms.split(", "))]
SPELLINGS = [str, str.upper, str.lower, fold, lambda s: unicodedata.normalize("NFD", s)]


@pytest.mark.parametrize(("name", "form"), FORMS)
def test_a_full_name_is_redacted_in_every_case_order_and_spelling(name, form):
    for alias in (name, fold(name), " ".join(reversed(name.split()))):
        person = Recogniser([alias])
        for written in (form, " ".join(reversed(form.split()))):
            for spell in SPELLINGS:
                before = spell("Już wiem:")
                assert person.redact(f"{before} {spell(written)}, ok") == f"{before} [redacted], ok"


@pytest.mark.parametrize(
    ("alias", "text", "redacted"),
    [
        ("John Smith", "John Smith's dog", "[redacted]'s dog"),
        ("John Smith", "John F. Smith and John Quincy Smith", "[redacted] and [redacted]"),
        ("Jan Kowalski", "z Janem Pawłem Kowalskim", "z [redacted]"),
        ("Jan Kowalski", "jan maria kowalski", "[redacted]"),
        ("Jan Maria Kowalski", "Jan Kowalski, Kowalski Jan Maria", "[redacted], [redacted]"),
        ("Kowalski, Jan", "Janem\nKowalskim", "[redacted]"),
        ("dr inż. Jan Kowalski", "Kowalski, Jan", "[redacted]"),
        ("Jan Kowalski", "cv_jan_kowalski.pdf @JanKowalski", "cv_[redacted].pdf @[redacted]"),
        ("Ludwig van Beethoven", "Ludwiga van Beethovena", "[redacted]"),
        ("Maria Nowak-Zielińska", "Maria Nowak Zielińska", "[redacted]"),
        ("Jan Kowalski <jk@example.com>", "Jan Kowalski jk@example.com", "[redacted] [redacted]"),
        ("jan@example.com", "Write to JAN@Example.com.", "Write to [redacted]."),
        ("jan@example.com", "jan (at) example [dot] com", "[redacted]"),
        ("jan@example.com", "jan@example.com-2026-03", "[redacted]-2026-03"),
        ("jan@example.com", "mailto:jan+shop@example.com", "mailto:[redacted]"),
        ("jan.k@example.com", "jan.k małpa example kropka com", "[redacted]"),
        ("+48 601 234 567", "tel. 601-234-567 lub 601234567", "tel. [redacted] lub [redacted]"),
        ("601234567", "(+48) 601 23 45 67; 0048601234567", "[redacted]; [redacted]"),
        ("22 123 45 67", "(22) 123-45-67 or 022 1234567", "[redacted] or [redacted]"),
        ("+44 20 7946 0958", "020 7946 0958, +44 (0)20 7946 0958", "[redacted], [redacted]"),
        ("(415) 555-2671", "call +1 415.555.2671", "call [redacted]"),
        ("601 234 567 (komórka)", "601234567", "[redacted]"),
        ("Phone: +48 601 234 567", "601234567", "[redacted]"),
        ("Will Page", "i am will page", "i am [redacted]"),
        ("Will Page", "Ask Will Page, or will.page", "Ask [redacted], or [redacted]"),
        ("Maja Kowalska", "Dzwoniła maja kowalska", "Dzwoniła [redacted]"),
        ("Aleksander Zaręba", "z Aleksandrem Zarębą", "z [redacted]"),
        ("Anna Nowak", "Zapytaj Anne Nowak o fakture", "Zapytaj [redacted] o fakture"),
        ("Anna Nowak", "Widzialem Anne Nowak", "Widzialem [redacted]"),
        ("Anna Nowak", "Dałem to Annie Nowak", "Dałem to [redacted]"),
        ("Anna Nowak", "She wrote: Annę Nowak", "She wrote: [redacted]"),
        ("Anna Kowalska", "Widziałem Anne Kowalską", "Widziałem [redacted]"),
        ("Agnieszka Nowak", "Widziałem Agnieszke Nowak", "Widziałem [redacted]"),
        ("Jan Kowalski", "Jan Kowalski² wrote", "[redacted]² wrote"),
        ("cust-88412", "See CUST-88412.", "See [redacted]."),
        ("44051401359", "PESEL 44051401359", "PESEL [redacted]"),
    ],
)
def test_a_mention_is_redacted_as_people_write_it(alias, text, redacted):
    person = Recogniser([alias])
    assert person.searchable
    assert person.named_in(text)
    assert person.redact(text) == redacted


@pytest.mark.parametrize(
    ("alias", "text"),
    [
        ("Jan Kowalski", "Jan Nowak"),
        ("Jan Kowalski", "Janina Kowalska"),
        ("Jan Kowalski", "Anna Kowalska"),
        ("Jan Kowalski", "Piotr Kowalski, Jan Nowak"),
        ("Jan Kowalski", "January in Kowale"),
        ("Anna Nowak", "Joanna Nowakowska"),
        ("Anne Nowak", "Dzwoniła Anna Nowak."),
        (
            "jan@example.com",
            "marian@example.com, a.jan@example.com, jan@example.com.pl, jan@example.com-shop.pl",
        ),
        ("+48 601 234 567", "+49 601 234 567, 9601234567, 6012345678"),
        ("cust-88412", "cust-884120"),
        ("42", "142 and 42.5"),
        ("red", "[redacted]"),
    ],
)
def test_someone_else_is_neither_a_mention_nor_a_hint(alias, text):
    person = Recogniser([alias])
    assert (person.named_in(text), person.hinted_in(text)) == (False, False)
    assert person.redact(text) == text


@pytest.mark.parametrize(
    ("alias", "text"),
    [
        ("Jan Kowalski", "Rozmawiałem z Janem."),
        ("Jan Kowalski", "u pana Kowalskiego"),
        ("Jan Kowalski", "J. Kowalski"),
        ("Jan Kowalski", "Janek Kowalski"),
        ("Jan Kowalski", "Przyszedł Jan. Kowalski nie."),
        ("Jan Kowalski", "Jan i Kowalski"),
        ("Jan Kowalski", "JAN ZNA KOWALSKIEGO"),
        ("Aleksander Nowak", "Aleksandra Nowak"),
        ("Aleksander Zaręba", "Aleksandra Zaręba"),
        ("Wiktor Nowak", "Wiktoria Nowak"),
        ("Anna Nowak", "Anne Nowak"),
        ("Anna Nowak", "Met Anne Nowak yesterday."),
        ("Anna Nowak", "Annie Nowak is in Szczecin."),
        ("Anna Nowak", "Rozmawiałem z Anne Nowak."),
        ("Maria Kowalska", "Kowalska, Marie"),
        ("Eric Smith", "Erica Smith"),
        ("Maria Rossi", "Mario Rossi"),
        ("Jan Nowak", "Zenon Nowak, Jan Lis"),
        ("Will Page", "I will page you."),
        ("Maja Wolna", "Oni mają wolne."),
        ("Róża Biała", "Kupiła białą różę."),
        ("Maria Nowak", "Maria Nowak-Zielińska"),
        ("Maria Nowak-Zielińska", "Maria Nowak"),
        ("J. Kowalski", "z Kowalskim"),
        ("jan@example.com", "chat-jan@example.com"),
        ("anna", "Ask Anna."),
        ("Kowalski", "z Kowalskim"),
        ("42", "room 42"),
    ],
)
def test_what_may_be_someone_else_is_only_a_hint(alias, text):
    person = Recogniser([alias])
    assert (person.named_in(text), person.hinted_in(text)) == (False, True)
    assert person.redact(text) == text


def test_it_tells_what_it_has_to_search_for():
    assert Recogniser(["u1", "Jan Kowalski", "jan@example.com"]).full_names == ["Jan Kowalski"]
    assert not Recogniser(["anna", "42", "J. Kowalski", " "]).searchable


def test_a_namesake_is_noticed():
    person = Recogniser(["Paweł Wróbel"])
    assert all(map(person.is_called, ["WROBEL Pawel", "Paweł Jan Wróbel"]))
    assert not any(map(person.is_called, ["Paweł Nowak", "Anna Wróbel"]))
    assert Recogniser(["Anna Nowak"]).shares("Anne Nowak")


pieces = st.sampled_from(["Jan", "Kowalskim", "601 234 567", "j@x.pl", " ", ", ", "-", "'", "."])


@given(st.lists(st.text(max_size=12), max_size=3), st.lists(pieces | st.text(max_size=4)))
def test_redaction_changes_a_text_exactly_when_it_names_the_person(aliases, parts):
    person = Recogniser([*aliases, "Jan Kowalski", "+48601234567", "j@x.pl"])
    text = "".join(parts)
    assert (person.redact(text) != text) == person.named_in(text)
    person.hinted_in(text)  # No alias makes it raise.


SIFTED = [
    *CASES,
    "Ewa OBrien",
    "Οδυσσέας Παππάς",
    "Işık Straße",
    "Al Li",
    "J. Kowalski",
    "jan.k2@example.com",
    "+48 601 234 567",
    "(415) 555-2671",
    "cust-88412",
    "42",
]
WRITTEN = {
    "Ewa OBrien": ["Ewę O'Brien", "Ewie"],
    "J. Kowalski": ["Kowalskim"],
    "jan.k2@example.com": ["jan.k2+7%40example.com", "jan [dot] k2 (at) example kropka com"],
    "+48 601 234 567": ["(0) 601-23 45/67"],
}
AROUND = [
    *" \n.,-_'’7x²™ﬁßΣ\u0301\u00ad\u200d\u2060\ufeff\ud800😀",
    "'s",
    "chat-",
    "[redacted]",
    "",
]
ODD_SPELLINGS = [
    lambda s: s.replace("i", "ı").replace("s", "ſ").replace("K", "\u212a"),
    lambda s: s.replace("a", "ａ").replace("n", "𝐧"),
    lambda s: f"{s[:2]}\u00ad{s[2:]}",
    lambda s: s.replace(" ", ""),
]


def spellings_of(alias):
    whole = [alias, *WRITTEN.get(alias, []), *(form for name, form in FORMS if name == alias)]
    said = dict.fromkeys(whole + " ".join(whole).split())
    return [spell(it) for it in said for spell in SPELLINGS + ODD_SPELLINGS]


def held_back(alias, texts):
    person = Recogniser([alias])
    found = {n for n, it in enumerate(texts) if person.named_in(it) or person.hinted_in(it)}
    return [texts[n] for n in found.difference(person.sift(texts))]


@given(st.sampled_from(SIFTED), st.data())
def test_the_sieve_holds_back_no_mention_and_no_hint(alias, data):
    beside = st.sampled_from(AROUND) | st.text(max_size=2)
    text = st.tuples(beside, st.sampled_from(spellings_of(alias)), beside).map("".join)
    assert held_back(alias, data.draw(st.lists(text | beside, max_size=20))) == []


def test_the_sieve_holds_back_no_spelling_of_any_alias():
    for alias in SIFTED:
        assert held_back(alias, spellings_of(alias)) == []


def test_the_sieve_holds_back_words_and_numbers_that_only_look_alike():
    person = Recogniser(["Ewa Lis", "ewa.lis@example.com", "601 234 567"])
    texts = ["Nowa lista", "", "reviewed 601 234", "u Ewy", "żółć@example.com", "60-123-45-67"]
    assert person.sift(texts) == [3, 5]
