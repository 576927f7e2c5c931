"""Reading a manifest. It decides who sees what, so anything unclear in it is an error."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import yaml
from pydantic import TypeAdapter, ValidationError

from kartoteka_core.errors import BadParameter
from kartoteka_core.schemas import GroupName
from kartoteka_ingestion.readers.csv import read_records
from kartoteka_ingestion.readers.decoding import decode
from kartoteka_ingestion.sources.listing import normal

FIELDS = ("path", "id", "url", "title", "groups")
MOST_GROUPS = 200

_Fields = dict[str, str | list[str]]
_GROUPS = TypeAdapter(list[GroupName])
_WEB_ADDRESS = re.compile(r"https?://[^\s/]+[^\x00-\x1f]*", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Entry:
    line: int
    path: str
    """Relative to the manifest; empty for its own folder."""
    id: str | None
    url: str | None
    title: str | None
    groups: tuple[str, ...] | None


def read_manifest(name: str, data: bytes) -> list[Entry]:
    rows = _csv_rows(data) if name.lower().endswith(".csv") else _yaml_rows(decode(data))
    entries = [_entry(line, fields) for line, fields in rows] if data.strip() else []
    if not entries:
        raise BadParameter("It has no entries. If it is not needed, remove it.")
    return entries


def _entry(line: int, fields: _Fields) -> Entry:
    texts = {name: value for name, value in fields.items() if isinstance(value, str) and value}
    if lists := {name for name, value in fields.items() if isinstance(value, list)} - {"groups"}:
        raise BadParameter(f"Line {line}: {min(lists)} takes one value, not a list.")
    if "path" not in texts:
        raise BadParameter(f"Line {line} has no path. For the whole folder, write a dot.")
    parts = [part for part in re.split(r"[/\\]", normal(texts["path"])) if part not in ("", ".")]
    if ".." in parts:
        raise BadParameter(f"Line {line}: the path leads out of the manifest's folder.")
    if "url" in texts and not _WEB_ADDRESS.fullmatch(texts["url"]):
        raise BadParameter(f"Line {line}: the url must start with https:// or http://.")
    url = texts["url"].replace(" ", "%20") if "url" in texts else None
    groups = _groups(line, fields["groups"]) if "groups" in fields else None
    return Entry(line, "/".join(parts), texts.get("id"), url, texts.get("title"), groups)


def _groups(line: int, value: str | list[str]) -> tuple[str, ...]:
    if value in ([], "[]"):
        return ()
    names = re.split(r"[,;|\n]", value) if isinstance(value, str) else value
    try:
        groups = set(_GROUPS.validate_python([name.strip() for name in names if name.strip()]))
    except ValidationError as error:
        problem = error.errors()[0]
        raise BadParameter(f"Line {line}: a group's name is invalid: {problem['msg']}.") from None
    if not 0 < len(groups) <= MOST_GROUPS:
        raise BadParameter(f"Line {line}: name 1 to {MOST_GROUPS} groups, or [] for everyone.")
    return tuple(sorted(groups))


def _field_names(line: int, written: list[str]) -> list[str]:
    names = [name.strip().lower() for name in written]
    for at, name in enumerate(names):
        if name not in FIELDS:
            raise BadParameter(f"Line {line}: {name[:50]!r} is not one of {', '.join(FIELDS)}.")
        if name in names[:at]:
            raise BadParameter(f"Line {line}: {name} is given twice.")
    return names


def _csv_rows(data: bytes) -> Iterator[tuple[int, _Fields]]:
    rows = [(lines[0], fields) for lines, fields in read_records(data) if any(fields)]
    start = next((at for at, row in enumerate(rows) if "path" in map(str.lower, row[1])), None)
    if start is None or any(sum(map(bool, fields)) > 1 for _, fields in rows[:start]):
        raise BadParameter(f"Its first row must name the columns, of {', '.join(FIELDS)}.")
    line, header = rows[start]
    places = [at for at, name in enumerate(header) if name]
    columns = dict(zip(places, _field_names(line, [header[at] for at in places]), strict=True))
    for line, fields in rows[start + 1 :]:
        values = {at: text for at, text in enumerate(fields) if text}
        if values.keys() - columns.keys():
            raise BadParameter(f"Line {line} has more values than columns. Quote a list of groups.")
        if len(fields) <= places[-1]:
            raise BadParameter(f"Line {line} has fewer values than columns. Add the separators.")
        yield line, {columns[at]: text for at, text in values.items()}


def _yaml_rows(text: str) -> Iterator[tuple[int, _Fields]]:
    """From nodes, where `007` and `no` stay text and a repeated key is not silently dropped."""
    try:
        root = yaml.compose(text, Loader=yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise BadParameter(f"Line {line} is not valid YAML: {error.problem}.") from None
    except (yaml.YAMLError, RecursionError):
        raise BadParameter("It is not valid YAML.") from None
    if isinstance(root, yaml.MappingNode) and [key.value for key, _ in root.value] == ["files"]:
        root = root.value[0][1]
    if not isinstance(root, yaml.SequenceNode):
        raise BadParameter("It must be a list under `files:`, each entry starting with `- path:`.")
    for node in root.value:
        line = node.start_mark.line + 1
        if not isinstance(node, yaml.MappingNode):
            raise BadParameter(f"Line {line}: an entry must start with `- path:`.")
        names = _field_names(line, [_scalar(line, key) for key, _ in node.value])
        yield line, {n: _value(line, v) for n, (_, v) in zip(names, node.value, strict=True)}


def _value(line: int, node: yaml.Node) -> str | list[str]:
    if isinstance(node, yaml.SequenceNode):
        return [_scalar(line, item) for item in node.value[: MOST_GROUPS + 1]]
    return _scalar(line, node)


def _scalar(line: int, node: yaml.Node) -> str:
    if not isinstance(node, yaml.ScalarNode):
        raise BadParameter(f"Line {line}: a value must be text. Put it in quotes.")
    return "" if not node.style and node.value in ("~", "null") else str(node.value).strip()
