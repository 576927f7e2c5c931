"""Worked out once for each version. After a change here, a migration must clear the stored ones."""

from kartoteka_ingestion.insight.likeness import phrases_of
from kartoteka_ingestion.insight.numbers import lines_of
from kartoteka_ingestion.parsed import ParsedDocument
from kartoteka_ingestion.store.sealed import Gist


def gist_of(body: ParsedDocument) -> Gist:
    links = {link: passage.lines for passage in body.passages for link in passage.links}
    headings = (section.anchor or "" for section in body.sections)
    return Gist(
        phrases=phrases_of(" ".join(text for _, text in lines_of(body))).tobytes(),
        links=[(link.text, link.target, lines) for link, lines in links.items()],
        anchors=[body.title, *headings, *body.anchors],
    )
