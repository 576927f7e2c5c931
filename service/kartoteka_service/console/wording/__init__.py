"""The console's two languages.

Templates are written in English, and `pl.toml` gives each phrase in Polish. `names.toml` has both
languages for the values that the domain returns. `causes.toml` and `files.toml` translate its
errors and warnings.
"""

import re
import tomllib
from dataclasses import dataclass
from datetime import date, datetime
from functools import cache
from importlib.resources import files
from typing import Any

from kartoteka_service.privacy.wording import Language


def _load(name: str) -> dict[str, Any]:
    return tomllib.loads((files(__name__) / f"{name}.toml").read_text("utf-8"))


POLISH, NAMES, CAUSES = _load("pl"), _load("names"), _load("causes") | _load("files")
# A message may quote a model or a file at any length, and the patterns backtrack.
LONGEST_MESSAGE = 600


@cache
def _pattern(part: str) -> re.Pattern[str]:
    """A blank at the start takes a word, one at the end the rest, and others as little as will do."""
    pattern = re.sub(r"^\\{(\w+)\\}", r"(?<!\\S)(?P<\1>\\S+)", re.escape(part))
    pattern = re.sub(r"\\{(\w+)\\}$", r"(?P<\1>.*)", pattern)
    return re.compile(re.sub(r"\\{(\w+)\\}", r"(?P<\1>.+?)", pattern))


@dataclass(frozen=True)
class Words:
    language: Language

    def say(self, phrase: str, /, **values: object) -> str:
        pattern: str = POLISH.get(phrase, phrase) if self.language == "pl" else phrase
        return pattern.format(**values)

    def name(self, group: str, value: object) -> str:
        """A value that has no name yet is shown as it is."""
        both = NAMES[group].get(str(value))
        return self._pick(both) if both else str(value)

    def cause(self, message: str) -> str | None:
        """The domain's message in the console's terms, or None if it has to be shown as it is."""
        shown = message[:LONGEST_MESSAGE]
        matches = {part: found for part in CAUSES if (found := _pattern(part).search(shown))}
        if not matches:
            return None
        part = min(matches, key=lambda part: (matches[part].start(), -len(part)))
        wording, blanks = CAUSES[part], matches[part].groupdict()
        if isinstance(wording, str) and self.language == "en":
            return message
        if inner := blanks.get("cause"):
            blanks["cause"] = self.cause(inner) or inner.strip()
        pattern = wording if isinstance(wording, str) else self._pick(wording)
        return pattern.format_map(blanks).strip()

    def number(self, value: float, places: int = 0) -> str:
        written = f"{value:,.{places}f}"
        polish = written.replace(",", "\N{NO-BREAK SPACE}").replace(".", ",")
        return self._pick([written, polish])

    def dollars(self, value: float) -> str:
        amount = self.number(value, 4 if 0 < value < 1 else 2)
        return self._pick([f"${amount}", f"{amount}\N{NO-BREAK SPACE}USD"])

    def day(self, value: date) -> str:
        return f"{value.day} {self.name('month', value.month)} {value.year}"

    def time(self, value: datetime) -> str:
        return f"{self.day(value)}, {value:%H:%M}"

    def _pick(self, both: list[str]) -> str:
        return both[self.language == "pl"]
