"""Keys and jobs."""

from datetime import datetime
from typing import Any, Literal, TypedDict, Unpack

from pydantic import Field

from kartoteka.answer import Answer
from kartoteka.steps import Pages, Steps, action, listing
from kartoteka.wire import Wire, segment

Role = Literal["agent", "editor", "approver", "privacy", "admin"]


class KeyOptions(TypedDict, total=False):
    groups: list[str]
    subject: str
    label: str
    ttl: int


class Identity(Answer):
    tenant: str
    key_id: str
    may: list[str]
    groups: list[str]
    bound_to_subject: bool


class NewKey(Answer):
    id: str
    key: str = Field(repr=False)
    expires_at: datetime | None


class Key(Answer):
    id: str
    label: str | None
    roles: list[str]
    groups: list[str]
    created_at: datetime
    revoked_at: datetime | None
    expires_at: datetime | None


class Job(Answer):
    id: str
    kind: str
    status: str
    """`queued`, `running`, `completed`, `failed` or `cancelled`."""
    done: int
    total: int | None
    result: dict[str, Any]
    error: str | None


class AdministrationActions(Wire):
    @action
    def whoami(self) -> Steps[Identity]:
        """What this key or token is, and what it may do."""
        return self._typed(Identity, "GET", "/v1/whoami")

    @action
    def create_key(self, roles: list[Role], **options: Unpack[KeyOptions]) -> Steps[NewKey]:
        """Make a key. Its secret is only in this answer."""
        return self._typed(NewKey, "POST", "/v1/keys", once=True, json={"roles": roles, **options})

    @listing
    def list_keys(self) -> Pages[Key]:
        """The tenant's keys, revoked ones included."""
        return self._pages(Key.model_validate, "GET", "/v1/keys")

    @action
    def revoke_key(self, key_id: str) -> Steps[None]:
        """Stop a key, and every token made from it."""
        yield from self._send("DELETE", f"/v1/keys/{segment(key_id)}")

    @action
    def job(self, job_id: str) -> Steps[Job]:
        """A job's progress, and its result or error."""
        return self._typed(Job, "GET", f"/v1/jobs/{segment(job_id)}")
