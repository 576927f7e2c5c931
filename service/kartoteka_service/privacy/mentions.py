"""Where other records speak of a person, and what may be done about each."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from pydantic import BaseModel, Field

from kartoteka_core.core import Core
from kartoteka_core.errors import Conflict, NotFound
from kartoteka_core.people.recognition import Recogniser
from kartoteka_core.people.recognition.sieve import Sieve
from kartoteka_core.people.stores import REDACTED, Mention, Person, PersonalStore
from kartoteka_core.schemas import Name, Request
from kartoteka_core.tenancy.principal import Permission, Principal, Tenant
from kartoteka_service.privacy.people import Known, contacts_among

DOCUMENT = "document"

Namesakes = Literal["keep", "redact"]


class MentionView(BaseModel):
    kind: str
    id: str
    holder: str | None = Field(description="The opaque id of the subject whose record it is.")
    text: str | None = Field(description="Null for a document that this key may not read.")


def view_of(principal: Principal, mention: Mention) -> MentionView:
    hidden = mention.kind == DOCUMENT and not principal.all_groups
    return MentionView(
        kind=mention.kind,
        id=mention.record_id,
        holder=mention.holder_id,
        text=None if hidden else mention.text,
    )


@dataclass
class Findings:
    redactable: list[tuple[PersonalStore, Person, Mention]] = field(default_factory=list)
    held: list[Mention] = field(default_factory=list)
    doubtful: list[Mention] = field(default_factory=list)
    """A first name or surname alone, or a name that someone else has too."""
    documents: list[Mention] = field(default_factory=list)
    shared_name: bool = False
    """Some mention may as well mean another subject."""

    @property
    def certain(self) -> list[Mention]:
        return [*(mention for _, _, mention in self.redactable), *self.held, *self.documents]


class MentionSearch:
    """The search for one person, knowing which other subjects are called the same."""

    def __init__(
        self,
        names: list[str],
        subject_id: str | None,
        everyone: Sequence[Known],
        namesakes: Namesakes | None = None,
    ) -> None:
        self.person, self._subject_id = Recogniser(names), subject_id
        others = [known for known in everyone if known.subject.id != subject_id]
        self.namesakes = [known for known in others if any(map(self.person.shares, known.names))]
        theirs = [name for known in self.namesakes for name in known.names]
        self.shares_contact = any(map(contacts_among(names).is_called, theirs))
        self.could_be_a_subject = any(map(self.person.is_called, theirs))
        own = [name for name in names if not any(map(Recogniser([name]).shares, theirs))]
        self._unmistakable = Recogniser(own) if theirs else self.person
        self._redact_shared = namesakes == "redact"

    def run(self, tenant: Tenant, stores: Sequence[PersonalStore]) -> Findings:
        found = Findings()
        namesakes = {known.subject.id for known in self.namesakes}
        for store in stores:
            mentions = store.mentions(tenant, self.person, self._subject_id)
            unmistakable = {mention.record_id for mention in mentions if mention.certain}
            if namesakes and unmistakable:
                again = store.mentions(tenant, self._unmistakable, self._subject_id)
                unmistakable = {mention.record_id for mention in again if mention.certain}
            for mention in mentions:
                # In a namesake's own records, the name is theirs.
                by_name = self._redact_shared and mention.holder_id not in namesakes
                sure = mention.record_id in unmistakable or (mention.certain and by_name)
                if mention.kind == DOCUMENT:
                    (found.documents if mention.certain else found.doubtful).append(mention)
                elif not sure:
                    found.doubtful.append(mention)
                    found.shared_name |= mention.certain
                elif mention.held:
                    found.held.append(mention)
                else:
                    person = self.person if by_name else self._unmistakable
                    found.redactable.append((store, person, mention))
        return found


def redact(tenant: Tenant, findings: Findings) -> None:
    batches: dict[tuple[PersonalStore, Person], list[Mention]] = {}
    for store, person, mention in findings.redactable:
        batches.setdefault((store, person), []).append(mention)
    for (store, person), mentions in batches.items():
        store.redact(tenant, person, mentions)


class Redaction(Request):
    record: Name = Field(description="The id of a record that was listed for review.")
    words: list[Name] = Field(min_length=1, max_length=20, description="Exactly as they stand.")


class _Words:
    """The words that an officer has picked out of one record."""

    def __init__(self, words: list[str]) -> None:
        choices = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
        self._pattern = re.compile(rf"(?<!\w)(?:{choices})(?!\w)")
        re.purge()
        self._sieve = Sieve((), words)

    def sift(self, texts: Sequence[str]) -> list[int]:
        return self._sieve.sift(texts)

    def named_in(self, text: str) -> bool:
        return bool(self._pattern.search(text))

    def hinted_in(self, text: str) -> bool:
        return False

    def redact(self, text: str) -> str:
        return self._pattern.sub(REDACTED, text)


class Redactions:
    def __init__(self, core: Core, stores: Sequence[PersonalStore]) -> None:
        self._core, self._stores = core, stores

    def apply(self, principal: Principal, redaction: Redaction) -> None:
        """Carry out the officer's decision on a mention that was too doubtful for an erasure."""
        principal.require(Permission.HANDLE_PRIVACY)
        tenant, words = principal.tenant, _Words(redaction.words)
        for store in self._stores:
            for mention in store.mentions(tenant, words, None):
                if mention.record_id != redaction.record or mention.kind == DOCUMENT:
                    continue
                if mention.held:
                    raise Conflict("This record is under a legal hold. Release the hold first.")
                store.redact(tenant, words, [mention])
                with self._core.database.write(tenant) as tx:
                    self._core.audit.change(
                        tx, principal, "record.redact", target=mention.record_id
                    )
                self._core.database.scrub()
                self._core.keystore.scrub()
                self._core.backups.refresh_keys(tenant.id)
                return
        raise NotFound("No record with that id holds those words. An editor changes documents.")
