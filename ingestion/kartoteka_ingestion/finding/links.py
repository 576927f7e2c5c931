"""Links between documents. They are resolved when read, so the order of uploads doesn't matter.

Sites write a link in many ways: as the file's path, without its extension, as the address of the
built page, or by name alone. So a link finds documents by their last name, and the one whose path
fits best is its target.
"""

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from kartoteka_core.storage.database import Transaction
from kartoteka_core.tenancy.principal import Principal
from kartoteka_ingestion.index.base import label
from kartoteka_ingestion.readers import READERS, suffix_of
from kartoteka_ingestion.store.catalog import Found, Place, batches, visible, with_current
from kartoteka_ingestion.store.sealed import card_of
from kartoteka_ingestion.store.tables import DocumentRow

_FRONT_PAGES = ("index", "_index", "readme")
_ORDER_PREFIX = re.compile(r"^\d+\s*[-_.]+\s*(?=[^-_.\s\d])")
MANY_NAMESAKES = 20

Page = tuple[str, ...]


class Target(NamedTuple):
    found: Found
    anchor: str


class _Address(NamedTuple):
    path: str
    anchor: str
    url: str | None
    """Set when it names a host."""


def page_of_path(path: str) -> Page:
    """What is left of a path once all the ways to write it are made alike."""
    if suffix_of(path) in READERS:
        path = path.rpartition(".")[0]
    parts = [_ORDER_PREFIX.sub("", part) for part in path.lower().split("/") if part.strip(".")]
    return tuple(parts[:-1] if parts and parts[-1] in _FRONT_PAGES else parts)


def slug_of(path: str) -> str:
    return label("slug", "".join(page_of_path(path)[-1:]))


def is_internal(target: str) -> bool:
    """Whether the link should lead to a document, so that it is broken if it doesn't."""
    address = _address(target)
    if address is None or address.url:
        return False
    return not re.fullmatch(r"\.[a-z][a-z0-9]{1,4}", suffix := suffix_of(address.path)) or (
        suffix in READERS
    )


def resolve(
    tx: Transaction, principal: Principal, origin: Found, targets: Iterable[str]
) -> dict[str, Target]:
    """The current documents that these link targets lead to, of those that the principal sees."""
    addresses = {target: address for target in set(targets) if (address := _address(target))}
    here = origin.place
    slugs = {_slug_meant(here, address) for address in addresses.values()}
    rows = visible(tx, principal)
    named = {
        found.place: found
        for batch in batches(list(slugs))
        for column in (DocumentRow.slug, DocumentRow.alias)
        for found in with_current(rows.where(column.in_(batch)))
    }
    directory = Directory(
        {place: (one.document.slug, one.document.alias) for place, one in named.items()},
        lambda place: card_of(named[place].version).url,
    )
    return {
        target: Target(named[led[0]], led[1])
        for target in addresses
        if (led := directory.follow(here, target))
    }


class Directory:
    """The documents that links may lead to, each with its slug and its alias."""

    def __init__(
        self, slugs: dict[Place, tuple[str, str]], url_of: Callable[[Place], str | None]
    ) -> None:
        self._slugs, self._url_of = slugs, cache(url_of)
        self.page_of = cache(page_of_path)
        self._named: defaultdict[tuple[str, str | None], list[Place]] = defaultdict(list)
        self._in_folder: defaultdict[tuple[str, str], list[Place]] = defaultdict(list)
        for place, own in slugs.items():
            for slug in set(own):
                for collection in (place.collection, None):
                    self._named[slug, collection].append(place)
                self._in_folder[slug, "".join(self.page_of(place.path)[-2:-1])].append(place)

    def follow(self, here: Place, target: str) -> tuple[Place, str] | None:
        """Where one link leads, and its anchor."""
        if not (address := _address(target)):
            return None
        if not address.url:
            path = _joined(here.path, address)[1:] if address.path else here.path
            if (exact := Place(here.collection, path)) in self._slugs:
                return exact, address.anchor
            if not address.path:
                return None
        fits = {one: self._fit(here, address, one) for one in self._namesakes(here, address)}
        surest = max(fits.values(), default=0)
        best = [place for place, fit in fits.items() if fit and fit == surest]
        return (best[0], address.anchor) if len(best) == 1 else None

    def _namesakes(self, here: Place, address: _Address) -> list[Place]:
        slug = _slug_meant(here, address)
        named = self._named.get((slug, None if address.url else here.collection), [])
        if address.url or len(named) <= MANY_NAMESAKES:
            return named
        # Of a thousand `setup.md`, only one in a folder that the link passes can be meant.
        folders = {"", *self.page_of(address.path)}
        folders.update(() if address.path.startswith("/") else self.page_of(here.path))
        return [place for folder in folders for place in self._in_folder.get((slug, folder), [])]

    def _fit(self, here: Place, address: _Address, candidate: Place) -> int:
        """How surely the address means this document. 0 when it doesn't."""
        page_of = self.page_of
        if address.url:
            url = self._url_of(candidate)
            return int(url is not None and page_of(_bare(url)) == page_of(address.url))
        reader, meant = READERS[suffix_of(candidate.path)], READERS.get(suffix_of(address.path))
        if candidate.collection != here.collection or meant not in (None, "html", reader):
            return 0
        # The last name is known to fit, by the file's or by the page's own.
        folders = page_of(candidate.path)[:-1]
        built = posixpath.normpath(posixpath.join("/", *page_of(here.path), address.path))
        for certainty, path in ((1500, _joined(here.path, address)), (1400, built)):
            if page_of(path)[:-1] == folders:
                return certainty + (reader == "markdown")
        # A site may be served under a prefix, or synced from a folder above its root.
        written = page_of(address.path)[:-1]
        shared = min(len(written), len(folders))
        if written[len(written) - shared :] != folders[len(folders) - shared :]:
            return 0
        return 1 + shared if shared or not written or address.path.startswith("/") else 0


def _slug_meant(here: Place, address: _Address) -> str:
    return slug_of(_joined(here.path, address) if address.path else here.path)


def _address(target: str) -> _Address | None:
    try:
        parts = urlsplit(target.strip())
    except ValueError:
        return None
    if parts.scheme not in ("", "http", "https") or not (parts.path or parts.fragment):
        return None
    path = unicodedata.normalize("NFC", unquote(parts.path)).replace("\\", "/")
    url = _bare(target) if parts.netloc else None
    return _Address(path, unquote(parts.fragment), url)


def _bare(url: str) -> str:
    return unquote(url.partition("#")[0]).partition("//")[2].rstrip("/").lower()


def _joined(path: str, address: _Address) -> str:
    return posixpath.normpath(posixpath.join("/", posixpath.dirname(path), address.path))
