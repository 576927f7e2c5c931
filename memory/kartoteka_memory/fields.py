"""Every piece of free text in a record, for whatever must look at or rewrite all of them."""

import json
from collections.abc import Callable
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from kartoteka_core.people.stores import leaves
from kartoteka_core.tenancy.principal import Tenant
from kartoteka_memory.dates import find_dates
from kartoteka_memory.record import Days, Record, Statement, Support, wording_of

Rewrite = Callable[[str], str]


def texts_of(record: Record, *, roughly: bool = False) -> list[str]:
    """`roughly` leaves metadata as JSON wherever its words read the same, which is quicker."""
    texts = [record.text, record.topic, record.resource]
    for statement in record.statements:
        texts += statement.session, statement.speaker, statement.source
        for support in statement.evidence:
            texts.append(support.quote)
        if metadata := statement.metadata:
            as_it_is = roughly and "\\" not in metadata
            texts += [metadata] if as_it_is else leaves(json.loads(metadata))
    return list(filter(None, texts))


def days_in(tenant: Tenant, text: str, said_at: datetime) -> tuple[Days, ...]:
    found = find_dates(text, said_at.astimezone(tenant.settings.time_zone))
    return tuple(dict.fromkeys(Days(one.text, one.start, one.end) for one in found))


def with_text(tenant: Tenant, record: Record, text: str) -> Record:
    """The record with this text, and with all that follows from a text."""
    dates = days_in(tenant, text, record.first_at)
    return replace(record, text=text, wording=wording_of(record.kind, text), dates=dates)


def rewritten(tenant: Tenant, record: Record, rewrite: Rewrite, tag: Rewrite) -> Record:
    """With `rewrite` applied to every piece. `tag` keeps apart labels that it would make equal."""

    def label(value: str | None) -> str | None:
        return value and rewritten_label(value, rewrite, tag)

    def statement(one: Statement) -> Statement:
        metadata = one.metadata and _rewritten_json(json.loads(one.metadata), rewrite)
        return replace(
            one,
            session=label(one.session),
            speaker=one.speaker and rewrite(one.speaker),
            source=label(one.source),
            metadata=json.dumps(metadata, ensure_ascii=False) if metadata else None,
            evidence=tuple(Support(it.id, it.quote and rewrite(it.quote)) for it in one.evidence),
        )

    return replace(
        with_text(tenant, record, rewrite(record.text)),
        topic=label(record.topic),
        resource=label(record.resource),
        statements=tuple(map(statement, record.statements)),
    )


def rewritten_label(label: str, rewrite: Rewrite, tag: Rewrite) -> str:
    changed = rewrite(label)
    return label if changed == label else f"{changed} #{tag(label)}"


def _rewritten_json(value: Any, rewrite: Rewrite, name: str = "") -> Any:
    if isinstance(value, dict):
        fields: dict[str, Any] = {}
        for number, (key, item) in enumerate(value.items(), 1):
            # Two keys may come out the same, and neither's value must be lost.
            new = rewrite(key)
            fields[f"{new} #{number}" if new in fields else new] = _rewritten_json(
                item, rewrite, key
            )
        return fields
    if isinstance(value, list):
        return [_rewritten_json(item, rewrite, name) for item in value]
    if isinstance(value, bool) or not isinstance(value, str | int):
        return value
    # Only its name tells that the value in {"password": "..."} is a secret.
    prefix, alone = f"{name[-60:]}: ", rewrite(str(value))
    named = rewrite(prefix + alone)
    changed = named.removeprefix(prefix) if named.startswith(prefix) else alone
    return value if changed == str(value) else changed
