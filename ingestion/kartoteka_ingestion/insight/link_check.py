"""Checks every link in memory, by the rules that a reference's links are resolved with."""

import posixpath
import re
from collections.abc import Container, Iterable
from functools import cache
from typing import Literal
from urllib.parse import unquote

from kartoteka_core.text.analysis import fold
from kartoteka_ingestion.finding.links import Directory, is_internal, page_of_path
from kartoteka_ingestion.readers import READERS, suffix_of
from kartoteka_ingestion.store.catalog import Place

Problem = Literal["no_document", "no_anchor", "not_in_force"]

_PAGES = ("html", "markdown")
_NOT_IN_ANCHOR = re.compile(r"[\W_]+")


class LinkCheck:
    def __init__(
        self, directory: Directory, places: Iterable[Place], in_force: Container[Place]
    ) -> None:
        self._directory, self._in_force = directory, in_force
        self._folders = {
            (collection, *page[:at])
            for collection, path in places
            for page in [directory.page_of(path)]
            for at in range(len(page))
        }
        self._anchors: dict[Place, tuple[str, ...]] = {}
        self._plain, self._checked = cache(_plain), cache(self._check)

    def note_anchors(self, place: Place, anchors: list[str]) -> None:
        """Only Markdown's are all known: any element of a web page may have an id."""
        if READERS[suffix_of(place.path)] == "markdown":
            self._anchors[place] = ("", "top", *anchors)

    def problem(self, origin: Place, target: str) -> Problem | None:
        # A link from the site's root, or to another site, is the same on every page.
        is_absolute = target.startswith(("/", "http://", "https://"))
        return self._checked(Place(origin.collection, "") if is_absolute else origin, target)

    def _check(self, origin: Place, target: str) -> Problem | None:
        if not (led := self._directory.follow(origin, target)):
            is_broken = is_internal(target) and not self._site_has(origin, target)
            return "no_document" if is_broken else None
        place, anchor = led
        if place not in self._in_force:
            return "not_in_force"
        anchors = self._anchors.get(place)
        if not anchors or anchor in anchors or self._plain(anchor) in map(self._plain, anchors):
            return None
        return "no_anchor"

    def _site_has(self, origin: Place, target: str) -> bool:
        """Generators give each folder a page, and serve downloads from outside the pages' folder."""
        collection, path = origin
        written = unquote(re.split("[#?]", target)[0])
        page = page_of_path(written)
        if written.startswith("/") and READERS.get(suffix_of(written), "html") not in _PAGES:
            return True
        if suffix_of(written) in READERS and page != page_of_path(posixpath.dirname(written)):
            return False
        bases = (posixpath.dirname(path), "/".join(page_of_path(path)))
        meant = [page_of_path(posixpath.normpath(posixpath.join("/", b, written))) for b in bases]
        if written.startswith("/"):
            meant += [page[at:] for at in range(len(page))]
        return any((collection, *folder) in self._folders for folder in meant)


def _plain(anchor: str) -> str:
    """Generators differ in what they do with diacritics, punctuation and repeated dashes."""
    return _NOT_IN_ANCHOR.sub("", fold(anchor))
