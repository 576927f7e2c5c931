"""Everything held on a person (articles 15 and 20), and what to look at before releasing it."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from kartoteka_core.clock import now
from kartoteka_core.core import Core
from kartoteka_core.errors import Conflict
from kartoteka_core.people.stores import Latest, PersonalStore
from kartoteka_core.tenancy.principal import Principal
from kartoteka_service.privacy.mentions import MentionSearch, MentionView, view_of
from kartoteka_service.privacy.people import AboutPerson, Known, People
from kartoteka_service.privacy.recipients import Recipient, recipients_of
from kartoteka_service.privacy.third_parties import ThirdParty, third_parties
from kartoteka_service.privacy.wording import WORDING, Language


class ExportRequest(AboutPerson):
    format: Literal["json", "html"] = Field("json", description="`html` is a page for the person.")
    language: Language = "en"


class Notice(BaseModel):
    controller: str
    purposes: str
    rights: list[str]


class ToReview(BaseModel):
    """Ids only, so that an export never holds another person's record."""

    third_parties: list[str] = Field(description="The person's records that may name others.")
    mentions: list[str] = Field(description="Other records and documents that may name the person.")


class Export(BaseModel):
    """Besides these fields, each store's records by kind, such as `memories`."""

    model_config = ConfigDict(extra="allow")

    subject: str
    identifiers: list[str]
    aliases: list[str]
    exported_at: datetime
    known_since: datetime
    restricted: bool
    memory_off: bool
    notice: Notice
    retention_days: dict[str, int] = Field(description="A kind that is left out has no limit.")
    run_retention_days: int
    sources: list[str]
    conversations: dict[str, list[str]] = Field(description="The memories' ids in each session.")
    recipients: list[Recipient]
    review: ToReview


class Review(BaseModel):
    third_parties: list[ThirdParty]
    mentions: list[MentionView]
    possible_mentions: list[MentionView]


def _staying(known: Known) -> Known:
    if known.row.erasing:
        raise Conflict("This person is being erased, so there is nothing to export.")
    return known


class Exports:
    def __init__(self, core: Core, stores: Sequence[PersonalStore], people: People) -> None:
        self._core, self._stores, self._people = core, stores, people

    def export(self, principal: Principal, request: ExportRequest) -> Export:
        known, tenant = self._people.require(principal, request.subject), principal.tenant
        records = self._records(principal, known)
        review = self._review(principal, known, records)
        recipients = recipients_of(self._core, tenant, known.subject.id)
        with self._core.database.write(tenant) as tx:
            self._core.audit.change(
                tx, principal, "subject.export", subject_id=known.subject.id, disclosure=True
            )
        view, words = known.view(), WORDING[request.language]
        conversations: dict[str, list[str]] = {}
        for memory in records["memories"]:
            if memory["kind"] == "episode" and memory["session"]:
                conversations.setdefault(memory["session"], []).append(memory["id"])
        return Export(
            **view.model_dump(
                include={"subject", "identifiers", "aliases", "restricted", "memory_off"}
            ),
            exported_at=now(),
            known_since=view.created_at,
            notice=Notice(
                controller=tenant.name,
                purposes=tenant.settings.privacy_notice or words["purposes"],
                rights=words["rights"],
            ),
            retention_days={str(kind): n for kind, n in tenant.settings.retention_days.items()},
            run_retention_days=tenant.settings.run_retention_days,
            sources=sorted({source for one in records["memories"] for source in one["sources"]}),
            conversations=conversations,
            recipients=recipients,
            review=ToReview(
                third_parties=[one.record for one in review.third_parties],
                mentions=sorted({one.id for one in (*review.mentions, *review.possible_mentions)}),
            ),
            **records,
        )

    def held(self, principal: Principal, subject_id: str, most: int) -> dict[str, Latest]:
        """An export's latest records by kind, without its search through everyone else's."""
        subject = _staying(self._people.get(principal, subject_id)).subject
        with self._core.database.read(principal.tenant) as tx:
            parts = [store.latest(tx, subject, most) for store in self._stores]
        self._core.audit.read(principal, "subject.view", subject_id=subject_id)
        return {kind: latest for part in parts for kind, latest in part.items()}

    def review(self, principal: Principal, request: AboutPerson) -> Review:
        """For the officer alone: it quotes other people's records."""
        known = self._people.require(principal, request.subject)
        self._core.audit.read(principal, "export.review", subject_id=known.subject.id)
        return self._review(principal, known, self._records(principal, known))

    def _records(self, principal: Principal, known: Known) -> dict[str, Any]:
        subject = _staying(known).subject
        with self._core.database.read(principal.tenant) as tx:
            exported = [store.export(tx, subject) for store in self._stores]
        return {kind: records for part in exported for kind, records in part.items()}

    def _review(self, principal: Principal, known: Known, records: dict[str, Any]) -> Review:
        everyone = self._people.everyone(principal.tenant)
        search = MentionSearch(known.names, known.subject.id, everyone)
        found = search.run(principal.tenant, self._stores)
        return Review(
            third_parties=third_parties(records, known, everyone),
            mentions=[view_of(principal, mention) for mention in found.certain],
            possible_mentions=[view_of(principal, mention) for mention in found.doubtful],
        )
