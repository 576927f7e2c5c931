"""Dates that are counted from the day of speaking."""

from datetime import date, timedelta

from kartoteka_memory.dates.lexicon import KINDS, LEXICON, OTHER, spellings
from kartoteka_memory.dates.periods import (
    MONTHS_IN,
    Period,
    Unit,
    containing,
    months,
    moved,
    nearest,
)
from kartoteka_memory.dates.phrase import Phrase

_SECONDS = {Unit.MINUTE: 60, Unit.HOUR: 3600}
_HABIT = spellings("every each always usually never co każdy każdą zawsze zwykle zazwyczaj nigdy")
# "Finished in 3 days" and "opłata za 3 dni" tell how long, not when.
_DURATION = spellings(
    """finished completed done built took once twice times zapłacił zapłaciła zapłaciłem
    zapłaciłam płaci płacę zapłacić opłata opłatę opłaty opłat cena koszt kosztuje rachunek faktura fakturę
    wynagrodzenie zł złotych pln"""
)
_PLURAL = spellings(
    "hours days weeks months years dni dniach tygodni tygodniach miesięcy miesiącach lat latach"
)
_BARE_UNIT = spellings("tydzień miesiąc rok godzinę kwartał tygodniem miesiącem rokiem godziną")
_ALSO_WORDS = frozenset({"sat", "wed", "mon"})


def shift_of(p: Phrase) -> int | None:
    if p.word("number") == "ten":
        return 0
    return p["shift"] if p.has("shift") else None


def named_day(p: Phrase) -> Period:
    day = p.today + timedelta(p["day"] + p.has("after") - p.has("before"))
    return day, day


def part_of_day(p: Phrase) -> Period | None:
    if p["shift"] not in (-1, 0) or p.before() == "the" or p.after() == "of":
        return None
    return containing(p.today + timedelta(p["shift"]), Unit.DAY)


def _unit(p: Phrase) -> Unit:
    unit: Unit = p["unit"] or Unit.YEAR
    return unit


def _counts(p: Phrase) -> tuple[float, float] | None:
    """The least and the most that the phrase may mean."""
    if p.has("few"):
        return p["few"][0], p["few"][1]
    if p.has("days"):
        return int(p["days"][0]), int(p["days"][1])
    if p.has("tens") and p["tens"] < 20:  # "two to three", as opposed to "twenty-three"
        return p["tens"], p["number"]
    count = p["half"] or (p["number"] or 0) + (p["tens"] or 0) or p["a"]
    if not count and p.word("unit") in _BARE_UNIT:
        count = 1
    return (count, count) if count else None


def _day_at(p: Phrase, count: float) -> date:
    if seconds := _SECONDS.get(_unit(p)):
        return (p.anchor + timedelta(seconds=seconds * count)).date()
    return moved(p.today, _unit(p), count)


def _away(p: Phrase, direction: int) -> Period | None:
    if not (counts := _counts(p)):
        return None
    first, last = sorted(_day_at(p, direction * count) for count in counts)
    unit = _unit(p)
    # "Two weeks ago" names a day, while "two years ago" names no more than a year.
    if unit is Unit.WEEK:
        unit = Unit.DAY
    elif unit in MONTHS_IN and counts[0] % 1:
        unit = Unit.MONTH
    return containing(first, unit)[0], containing(last, unit)[1]


def ago(p: Phrase) -> Period | None:
    if p.word("before") == "before" or (
        p.has("before") and p.word("unit") == "rokiem" and p.after().isdigit()
    ):
        return None
    return _away(p, -1)


def ahead(p: Phrase) -> Period | None:
    if p.has("ahead") and (not _DURATION.isdisjoint(p.clause()) or p.after().isdigit()):
        return None
    return _away(p, 1)


def stretch(p: Phrase) -> Period | None:
    """ "The last three days": up to today, or from it."""
    counts = _counts(p) if p.has("count") else (3, 3) if p.word("unit") in _PLURAL else None
    if not counts and (p.has("the") or p.word("shift").startswith(("ostatn", "najbli"))):
        counts = None if _unit(p) in (Unit.DAY, Unit.WEEKEND) else (1, 1)
    if not counts or not p["shift"] or _of_something_else(p):
        return None
    first, last = sorted((p.today, _day_at(p, p["shift"] * counts[1])))
    return first, last


def _of_something_else(p: Phrase) -> bool:
    """As in "the last weekend of May" and "my last year at school"."""
    return p.after() == "of" or p.before() in ("my", "his", "her", "our", "their", "your")


def shifted_unit(p: Phrase) -> Period | None:
    shift, unit = shift_of(p), _unit(p)
    if p.has("before"):
        shift = -2 if shift == -1 else None
    if shift is None or unit in _SECONDS or unit is Unit.DAY or _of_something_else(p):
        return None
    if p.word("unit") in _PLURAL:
        return None
    if p.has("weekday"):
        monday = containing(moved(p.today, Unit.WEEK, shift), Unit.WEEK)[0]
        return containing(monday + timedelta(p["weekday"]), Unit.DAY) if unit is Unit.WEEK else None
    if unit is Unit.WEEKEND and (shift == 0 or p.word("shift").startswith(("najbli", "coming"))):
        return _weekend(p, -1 if p.tense() < 0 else 1)
    return containing(moved(p.today, unit, shift), unit)


def _weekend(p: Phrase, direction: int) -> Period:
    def nth(n: int) -> Period:
        return containing(moved(p.today, Unit.WEEK, n), Unit.WEEKEND)

    return nearest(p.today, direction, nth, strict=False)


def weekend(p: Phrase) -> Period | None:
    """ "W weekend", which is a date only when the tense says which one."""
    if p["unit"] is not Unit.WEEKEND or p.word("unit") in ("weekends", "weekendy"):
        return None
    return _weekend(p, p.tense()) if p.tense() and _HABIT.isdisjoint(p.clause()) else None


def weekday(p: Phrase) -> Period | None:
    if p.word("weekday") in _ALSO_WORDS and not p.capitalised("weekday"):
        return None
    if p.after() == "of" or (p.has("number") and shift_of(p) is None):
        return None

    def nth(n: int) -> Period:
        day = p.today + timedelta(7 * n + p["weekday"] - p.today.weekday())
        return day, day

    shift = shift_of(p)
    if shift == -2 or p.word("shift").startswith("przysz"):
        return nth(p["shift"])
    if shift:
        return nearest(p.today, shift, nth, strict=True)
    # "Od poniedziałku do piątku" is a habit too.
    span = p.has("other") or LEXICON.get(p.before(), OTHER)[0] == KINDS["weekday"]
    plural = p.word("lead") in ("w", "we") and p.word("weekday").endswith(("oty", "ody"))
    if shift is None and (span or plural or not _HABIT.isdisjoint(p.clause())):
        return None
    return nearest(p.today, p.tense() or 1, nth, strict=shift is None)


def season(p: Phrase) -> Period | None:
    first = p["season"] if p.word("season") != "lata" else 6

    def nth(n: int) -> Period:
        return months(p.today.year + n, first, 3)

    if p.has("year"):
        # The winter of a year is the one that it opens with.
        return nth(p["year"] - p.today.year - (first == 12))
    shift = shift_of(p)
    if shift is None or (p.word("season") == "lata" and not p.word("shift").endswith("ego")):
        return None
    if p.has("unit"):
        return nth(shift - (first == 12)) if p["unit"] is Unit.YEAR else None
    return nearest(p.today, max(shift, -1) or p.tense(), nth, strict=bool(shift))
