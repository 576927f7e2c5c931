"""Templates, and the few static files that they name."""

import hashlib
import json
import re
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from functools import cache
from importlib.resources import files
from itertools import groupby
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context

from kartoteka_service.console.wording import NAMES, Words
from kartoteka_service.privacy.wording import WORDING, Language

STATIC = {
    "console.css": "text/css",
    "console.js": "text/javascript",
    "icon.svg": "image/svg+xml",
}
_ROW, _RULE, _BORDER = map(re.compile, (r"\|.*\| *", r"(\| *:?--+:? *)+\| *", r"(?<!\\)\|"))


@cache
def static_file(name: str) -> bytes:
    return (files("kartoteka_service.console") / "static" / name).read_bytes()


@cache
def _static_url(name: str) -> str:
    return f"/console/static/{name}?v={hashlib.sha256(static_file(name)).hexdigest()[:10]}"


def blocks(text: str) -> Iterator[str | list[list[str]]]:
    """A passage's prose, and its tables as rows of cells. Nothing in either becomes markup."""
    for is_table, run in groupby(text.split("\n"), lambda line: bool(_ROW.fullmatch(line))):
        if is_table:
            rows = (_BORDER.split(line.strip()[1:-1]) for line in run if not _RULE.fullmatch(line))
            yield [[cell.strip().replace("\\|", "|") for cell in row] for row in rows]
        elif prose := "\n".join(run).strip("\n"):
            yield prose


def _local(context: Context, time: datetime | str) -> datetime:
    moment = datetime.fromisoformat(time) if isinstance(time, str) else time
    return moment.astimezone(context["visit"].principal.tenant.settings.time_zone)


@cache
def templates(language: Language) -> Environment:
    words = Words(language)

    @pass_context
    def when(context: Context, time: datetime | str) -> str:
        return words.time(_local(context, time))

    @pass_context
    def day(context: Context, time: date | str) -> str:
        return words.day(_local(context, time) if isinstance(time, datetime | str) else time)

    @pass_context
    def last_date(context: Context, end: datetime) -> date:
        """A period is stored with the moment at which it ends, which may be the next midnight."""
        return _local(context, end - timedelta(seconds=1)).date()

    def pretty(value: Any) -> str:
        return json.dumps(value, indent=2, ensure_ascii=False)

    # The receipt is the privacy package's own template, set in the console's `page.html`.
    loaders = [PackageLoader(f"kartoteka_service.{name}") for name in ("console", "privacy")]
    environment = Environment(
        loader=ChoiceLoader(loaders),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals.update(
        _=words.say,
        name=words.name,
        values=NAMES.get,
        cause=words.cause,
        language=language,
        words=WORDING[language],
        static=_static_url,
        when=when,
        day=day,
        last_date=last_date,
    )
    environment.filters.update(
        number=words.number, dollars=words.dollars, pretty=pretty, blocks=blocks
    )
    return environment
