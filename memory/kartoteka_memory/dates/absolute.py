"""Dates that name their month or year."""

from collections.abc import Callable
from datetime import date, timedelta

from kartoteka_memory.dates.lexicon import (
    ENGLISH_MONTHS,
    KINDS,
    LEXICON,
    OTHER,
    POLISH_MONTHS,
    SHORT_MONTHS,
    spellings,
)
from kartoteka_memory.dates.periods import Period, Unit, months, nearest
from kartoteka_memory.dates.phrase import Phrase

_ENGLISH = spellings(" ".join(ENGLISH_MONTHS.values()))
_POLISH = spellings(" ".join(POLISH_MONTHS.values()))
_SHORT = spellings(" ".join(SHORT_MONTHS.values()))
_VERBS = frozenset({"may", "march"})
_NAMES = frozenset({"april", "may", "june", "august", "maja"})
_LABELS = spellings(
    """version ver v release build wersja wersji wersję nr numer numerze no number id order invoice
    ticket zamówienie faktura fv sygnatura sygn ul al pl os ulica ulicy alei aleja plac placu"""
)
_MEASURES = spellings(
    """zł złotych pln eur euro euros usd dollars dolarów km m kg g ml mb gb ms px kcal calories
    words steps pieces units items people users copies cases miles meters metres sztuk szt sztukach
    osób kroków słów znaków egzemplarzach przypadkach metrów days hours years dni godzin lat % $ €"""
)
_SURE_LEADS = frozenset({"in", "w", "we", "since", "during", "until", "till", "of"})


def _year(p: Phrase) -> int | None:
    if p.has("shift"):
        return p.today.year + int(p["shift"]) if p["unit"] in (Unit.YEAR, None) else None
    return p["year"] if p.has("year") else None


def _in_some_year(p: Phrase, period: Callable[[int], Period]) -> Period:
    if year := _year(p):
        return period(year)
    return nearest(p.today, p.tense(), lambda n: period(p.today.year + n), strict=False)


def digits(p: Phrase) -> Period | None:
    """Day first, as in Poland and Britain, unless only the American order makes a date."""
    parts = p["digits"]
    if p.label() in _LABELS:
        return None
    if len(parts[0]) == 4:
        parts = parts[::-1]
    elif len(parts[2]) == 2 and p.has("lead") and len(parts[0]) == len(parts[1]) == 2:
        parts = [*parts[:2], ("19" if int(parts[2]) > p.today.year % 100 + 20 else "20") + parts[2]]
    day, year = int(parts[0]), int(parts[2])
    kind, named = LEXICON.get(parts[1], (OTHER, None))
    month = named if kind in (KINDS["month"], KINDS["roman"]) else int(parts[1])
    if month > 12 and "." not in p.word("digits"):
        day, month = month, day
    return (date(year, month, day),) * 2 if 1900 <= year < 2100 else None


def short_digits(p: Phrase) -> Period | None:
    """`05.2023` and `2023-05`; `12.05` could be a time or a price, so it needs "dnia"."""
    small, large = sorted(p["short_digits"], key=len)
    if len(large) == 4:
        return (
            months(int(large), int(small))
            if "01" <= small <= "12" and "1900" <= large < "2100"
            else None
        )
    if p["unit"] is not Unit.DAY:
        return None
    return _in_some_year(p, lambda year: (date(year, int(large), int(small)),) * 2)


def day_of_month(p: Phrase) -> Period | None:
    month = p.word("month")
    dated = p.has("year")
    if p.label() in _LABELS or (not dated and p.after().lower() in _MEASURES):
        return None
    if p.has("roman"):
        if p.word("roman") == "i" and not p.capitalised("roman"):
            return None
    elif not dated and _doubtful(p, month):
        return None
    if p.has("days"):
        first, last = map(int, p["days"])
    else:
        last = p["day"] + (p["tens"] or 0)
        first = p["first"] or last
    if first > last or first % 1 or last % 1:
        return None
    number = p["month"] or p["roman"]
    return _in_some_year(p, lambda y: (date(y, number, first), date(y, number, last)))


def _doubtful(p: Phrase, month: str) -> bool:
    """Whether a month with a number beside it, and no year, may well be something else."""
    if month in _SHORT:  # "sala 3 Jan Kowalski", "te 2 się nie liczą"
        return not p.capitalised("month") or (p.after().istitle() and p.after() != "I")
    if month in _VERBS:  # "these 2 may fail"
        return (
            not p.capitalised("month")
            and not p.word("day")[-1:].isalpha()
            and "on" not in (p.before(), p.word("lead"))
        )
    return False


def month_first(p: Phrase) -> Period | None:
    """ "May 7". Polish never puts the day last: "maja 5 lat" is "they are five"."""
    if (
        p.word("month") in _POLISH
        or p.word("day").isalpha()
        and not p.has("the")
        and not p.capitalised("month")
    ):
        return None
    return day_of_month(p)


def month(p: Phrase) -> Period | None:
    name, lead = p.word("month"), p.word("lead")
    if not _year(p) and not p.has("edge"):
        doubtful = name in _NAMES and lead not in _SURE_LEADS and p.capitalised("month")
        if name in _SHORT or doubtful or not (lead or p.has("until")):
            return None
        if name in _VERBS and not p.capitalised("month") and lead != "in":
            return None
    if p.after().lower() in _MEASURES or (name == "sie" and not p.capitalised("month")):
        return None

    def period(year: int) -> Period:
        if p.has("until"):
            first_year = year - (p["month"] > p["until"])
            return months(first_year, p["month"])[0], months(year, p["until"])[1]
        start, end = months(year, p["month"])
        if not p.has("edge"):
            return start, end
        start = start.replace(day=1 + 10 * p["edge"])
        return start, end if p["edge"] == 2 else start.replace(day=start.day + 9)

    return _in_some_year(p, period)


def week_of_month(p: Phrase) -> Period | None:
    """The first week of May is its first seven days, and the last week its last seven."""
    last = p.word("nth") == "last"
    if p["size"] is not Unit.WEEK or not (last or p.word("nth") != "next" and 1 <= p["nth"] <= 4):
        return None

    def period(year: int) -> Period:
        start, end = months(year, p["month"])
        start = end - timedelta(6) if last else start + timedelta(7 * p["nth"] - 7)
        return start, start + timedelta(6)

    return _in_some_year(p, period)


def shifted_month(p: Phrase) -> Period | None:
    """ "Last May", but not "this may fail"."""
    verb = p.word("month") in _VERBS and not p.capitalised("month") and not p["shift"]
    if verb or p.word("month") not in _ENGLISH | _POLISH:
        return None
    if p.word("month") in _POLISH and p.word("shift").startswith("ostatni"):
        return None

    def nth(n: int) -> Period:
        return months(p.today.year + n, p["month"])

    return nearest(p.today, max(p["shift"], -1), nth, strict=True) if p["shift"] else nth(0)


def quarter(p: Phrase) -> Period | None:
    if p.has("roman") and (p["size"] is not Unit.QUARTER or p["roman"] > 4):
        return None
    number = p["quarter"] or p["roman"]
    return _in_some_year(p, lambda year: months(year, 3 * number - 2, 3))


def year(p: Phrase) -> Period | None:
    """A number is a year only with a word that says so."""
    marked = p.has("marked") or p["unit"] is Unit.YEAR and p.word("unit") in ("rok", "roku", "year")
    if not marked:
        led = p.word("lead") in _SURE_LEADS - {"of"} | {"od", "from", "between", "before", "after"}
        if not led or p.has("unit") or p.after().lower() in _MEASURES:
            return None
    last = p["until"] or p["year"]
    return (date(p["year"], 1, 1), date(last, 12, 31)) if p["year"] <= last else None
