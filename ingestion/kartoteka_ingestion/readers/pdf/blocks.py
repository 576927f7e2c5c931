"""The document's lines and tables as the blocks of an outline."""

from collections.abc import Sequence
from dataclasses import replace

from kartoteka_ingestion.outline import (
    Block,
    Code,
    Heading,
    ListItem,
    Paragraph,
    Row,
    Table,
    without_empty_sections,
)
from kartoteka_ingestion.readers.pdf.headings import Bookmark, heading_levels, is_label
from kartoteka_ingestion.readers.pdf.paragraphs import is_code, paragraphs, split_marker
from kartoteka_ingestion.readers.pdf.ruled_tables import is_number
from kartoteka_ingestion.readers.pdf.shapes import BULLETS, Cell, Grid, Line, Style
from kartoteka_ingestion.readers.pdf.wrapping import Unwrapper


def blocks_of(
    items: Sequence[Line | Grid], bookmarks: Sequence[Bookmark], body: Style
) -> list[Block]:
    groups = paragraphs(items, body)
    levels = heading_levels(groups, bookmarks, body)
    writer = _Writer(Unwrapper(item.text for item in items), body)
    for index, group in enumerate(groups):
        if isinstance(group, Grid):
            writer.table(group)
        elif index in levels:
            writer.heading(group, levels[index])
        else:
            writer.text(group)
    return without_empty_sections(writer.blocks)


class _Writer:
    def __init__(self, unwrapper: Unwrapper, body: Style) -> None:
        self.blocks: list[Block] = []
        self._unwrapper, self._body = unwrapper, body
        self._open_items: list[float] = []  # Where the marker of each stands.

    def heading(self, lines: list[Line], level: int) -> None:
        self._open_items.clear()
        text, pages = self._unwrapper.text(lines), (lines[0].page, lines[-1].page)
        last = self.blocks[-1] if self.blocks else None
        if isinstance(last, Heading) and is_label(last.text) and not is_label(text):
            last.text = f"{last.text} {text}"
        else:
            self.blocks.append(Heading(text, level, pages=pages))

    def text(self, lines: list[Line]) -> None:
        first, pages = lines[0], (lines[0].page, lines[-1].page)
        indent = first.box.left - first.column_shift
        while self._open_items and indent < self._open_items[-1] + 0.7 * first.style.size:
            self._open_items.pop()
        depth = len(self._open_items)
        links = self._unwrapper.links(lines)
        if is_code(first, self._body):
            self.blocks.append(Code(_code(lines), depth=depth, pages=pages, links=links))
            return
        marker, rest = split_marker(first.text)
        text = self._unwrapper.text([replace(first, text=rest), *lines[1:]])
        if marker:
            marker = "-" if marker in BULLETS else marker
            self.blocks.append(ListItem(text, marker, depth, pages=pages, links=links))
            self._open_items.append(indent)
        else:
            self.blocks.append(Paragraph(text, depth, pages=pages, links=links))

    def table(self, grid: Grid) -> None:
        self._open_items.clear()
        rows = [self._row(cells, grid.page) for cells in grid.rows]
        last = self.blocks[-1] if self.blocks else None
        if isinstance(last, Table) and _goes_on(last, rows[0], grid):
            repeats_header = last.header and last.header.cells == rows[0].cells
            self.blocks[-1] = replace(last, rows=[*last.rows, *rows[bool(repeats_header) :]])
        elif len(rows) > 1 and _is_header(grid.rows[0]) or _is_bold(grid.rows[0]):
            self.blocks.append(Table(rows[0], rows[1:]))
        else:
            self.blocks.append(Table(None, rows))

    def _row(self, cells: list[Cell], page: int) -> Row:
        links = [link for cell in cells for link in self._unwrapper.links(cell)]
        return Row([self._unwrapper.text(cell) for cell in cells], pages=(page, page), links=links)


def _code(lines: list[Line]) -> str:
    left = min(line.box.left for line in lines)
    return "\n".join(
        " " * round((line.box.left - left) / (0.6 * line.style.size)) + line.text for line in lines
    )


def _goes_on(table: Table, first: Row, grid: Grid) -> bool:
    """Whether the grid is the rest of a table from the page before."""
    last = table.rows[-1] if table.rows else table.header
    if not last or last.pages != (grid.page - 1,) * 2 or len(last.cells) != len(first.cells):
        return False
    return not _is_bold(grid.rows[0]) or bool(table.header and table.header.cells == first.cells)


def _is_bold(row: list[Cell]) -> bool:
    return all(line.style.bold for cell in row for line in cell)


def _is_header(row: list[Cell]) -> bool:
    """False for a table of labels and their values, whose first row is like any other."""
    if len(row) > 2:
        return not (row[0] and is_number(row[0][0].text))
    labels = any(line.style.bold or line.text.endswith(":") for line in row[0])
    return not labels and not any(is_number(line.text) for cell in row for line in cell)
