"""Exports, restrictions, holds, erasures and their receipts."""

from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from kartoteka.answer import Answer
from kartoteka.errors import error_of
from kartoteka.memories import Subject
from kartoteka.steps import Pages, Steps, action, listing
from kartoteka.wire import Wire, segment

Namesakes = Literal["keep", "redact"]
POLL_SECONDS = 1.0


class Check(Answer):
    name: str
    passed: bool


class Remainder(Answer):
    what: str
    count: int | None
    detail: str


class Receipt(Answer):
    format: str
    id: str
    tenant: str
    requested_at: datetime
    completed_at: datetime
    erased: dict[str, int]
    mentions_redacted: int
    mentions_held: int
    mentions_to_review: int
    documents_to_review: int
    searched_by_name: bool
    backup_keys_refreshed: bool
    checks: list[Check]
    remaining: list[Remainder]
    """What the erasure could not reach."""
    key_id: str
    signature: str

    def save(self, path: str | PathLike[str]) -> None:
        """Write it as JSON, for `kartoteka receipt verify`."""
        Path(path).write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")


class Person(Subject):
    hold_reason: str | None
    being_erased: bool


class Mention(Answer):
    kind: str
    id: str
    holder: str | None
    text: str | None


class Rewrite(Mention):
    after: str


class Preview(Answer):
    erased: dict[str, int]
    redacted: list[Rewrite]
    held: list[Mention]
    to_review: list[Mention]
    documents: list[Mention]
    searched_by_name: bool


class Erasure(Answer):
    id: str | None
    status: str
    """`completed`, `pending` or `blocked`."""
    receipt: Receipt | None = None
    detail: str | None = None
    """Why it is blocked or not done, and what to do."""
    namesakes: list[Person]
    to_review: list[str]
    unverified_requests: list[str]
    """The person's erasure requests with no identity check. They stay open."""
    preview: Preview | None = None


class PrivacyActions(Wire):
    @listing
    def find_people(self, query: str) -> Pages[Person]:
        """The people with this identifier, name, surname, e-mail or phone number."""
        return self._pages(Person.model_validate, "POST", "/v1/subjects/search", {"query": query})

    @action
    def export(self, subject: str) -> Steps[dict[str, Any]]:
        """Everything held on the person."""
        return self._send("POST", "/v1/exports", json={"subject": subject})

    @action
    def preview_erasure(
        self, subject: str, aliases: list[str] | None = None, namesakes: Namesakes | None = None
    ) -> Steps[Erasure]:
        """What `erase` would do, in `preview`, and what would block it, in `detail`."""
        body = {"subject": subject, "aliases": aliases, "namesakes": namesakes, "dry_run": True}
        return self._typed(Erasure, "POST", "/v1/erasures", json=body)

    @action
    def erase(
        self,
        subject: str,
        aliases: list[str] | None = None,
        reason: str | None = None,
        namesakes: Namesakes | None = None,
    ) -> Steps[Receipt]:
        """Erase everything held on the person, and wait for the receipt.

        Raises `Conflict` if a legal hold blocks it, or a namesake until `namesakes` is given.
        """
        body = {"subject": subject, "aliases": aliases, "reason": reason, "namesakes": namesakes}
        # Asking again gives the same erasure, and restarts its work if that has given up.
        for _ in range(self.retries + 1):
            erasure = yield from self._typed(Erasure, "POST", "/v1/erasures", json=body)
            # A pending erasure has a `detail` only once its work has met an error.
            while erasure.status == "pending" and not erasure.detail:
                yield POLL_SECONDS
                erasure = yield from self._typed(Erasure, "GET", f"/v1/erasures/{erasure.id}")
            if erasure.receipt:
                return erasure.receipt
            if erasure.status == "blocked":
                raise error_of("conflict", str(erasure.detail))
        raise error_of("unavailable", f"The erasure is not done. Ask again. {erasure.detail}")

    @action
    def erasure(self, erasure_id: str) -> Steps[Erasure]:
        """An erasure's status, and its receipt once it is completed."""
        return self._typed(Erasure, "GET", f"/v1/erasures/{segment(erasure_id)}")

    @action
    def public_key(self) -> Steps[str]:
        """The key that checks this instance's receipts, as PEM."""
        request = self._build("GET", "/v1/receipts/public-key")
        return (yield from self._exchange(request, self.retries)).text

    @action
    def restrict(self, subject: str) -> Steps[Person]:
        """Keep the person's records, but neither recall them nor add to them."""
        return self._typed(Person, "POST", "/v1/restrictions", json={"subject": subject})

    @action
    def lift_restriction(self, subject: str) -> Steps[Person]:
        """End a restriction."""
        return self._typed(Person, "POST", "/v1/restrictions/lift", json={"subject": subject})

    @action
    def hold(self, subject: str, reason: str) -> Steps[Person]:
        """Place a legal hold: it blocks erasure, deletion and expiry of the person's records."""
        return self._typed(Person, "POST", "/v1/holds", json={"subject": subject, "reason": reason})

    @action
    def release_hold(self, subject: str) -> Steps[Person]:
        """End a legal hold."""
        return self._typed(Person, "POST", "/v1/holds/release", json={"subject": subject})
