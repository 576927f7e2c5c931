"""Turns a bearer credential into a principal: a key, a token, a sign-in or the operator's."""

import base64
import secrets
from dataclasses import replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING
from urllib.parse import unquote

from cryptography.exceptions import InvalidTag
from pydantic import BaseModel, Field
from sqlalchemy import bindparam, select

from kartoteka_core.clock import now
from kartoteka_core.errors import Forbidden, Unauthenticated
from kartoteka_core.people.subjects import Identifier, Subjects
from kartoteka_core.schemas import GroupName, Request
from kartoteka_core.sealing import Seal
from kartoteka_core.settings import Settings
from kartoteka_core.storage.database import Database
from kartoteka_core.storage.tables import TenantRow
from kartoteka_core.tenancy.keys import KeyRow, digest_of
from kartoteka_core.tenancy.principal import OPERATOR, SIGNED_IN, Permission, Principal
from kartoteka_core.tenancy.tenants import TENANT_COLUMNS, Tenants, tenant_from

if TYPE_CHECKING:
    from kartoteka_core.tenancy.oidc import Oidc

TOKEN_PREFIX = "kt_"
JWT_PREFIX = "ey"
REFUSED = "This key or token is unknown, revoked or expired. Ask your admin for a new one."

_LIVE_KEYS = (
    select(*TENANT_COLUMNS, KeyRow.id, KeyRow.roles, KeyRow.groups, KeyRow.subject_id)
    .join_from(KeyRow, TenantRow)
    .where(KeyRow.revoked_at.is_(None))
)
_CURRENT = _LIVE_KEYS.add_columns(KeyRow.expires_at).where(KeyRow.digest == bindparam("digest"))
_ROTATED = _LIVE_KEYS.add_columns(KeyRow.previous_until).where(
    KeyRow.previous_digest == bindparam("digest")
)


class TokenRequest(Request):
    subject: Identifier | None = Field(None, description="The only person that it will reach.")
    groups: list[GroupName] | None = Field(
        None, max_length=200, description="Some of the key's groups; all of them if left out."
    )
    ttl: int = Field(900, ge=1, le=86_400, description="Seconds until it expires.")
    renews: str | None = Field(
        None,
        description="An earlier token for this subject, expired or not. If the person has been "
        "erased since, no token is made, and so they are not created again.",
    )


class Token(BaseModel):
    token: str
    expires_at: datetime


class _Claims(BaseModel):
    """What a token holds, sealed. Tokens are not stored: their key is checked on every use."""

    tenant_id: str
    key_id: str
    key_digest: str | None
    permissions: frozenset[str]
    subject_id: str | None
    groups: frozenset[str]
    all_groups: bool
    expires_at: datetime


class Credentials:
    def __init__(
        self,
        database: Database,
        tenants: Tenants,
        subjects: Subjects,
        key: bytes,
        settings: Settings,
    ) -> None:
        self._database, self._tenants, self._subjects = database, tenants, subjects
        self._seal = Seal(key, "instance")
        self.operator_secret = "ko_" + secrets.token_urlsafe(32)
        """Lives as long as the process. `SECRET:TENANT` acts as that tenant's admin."""
        self.oidc: Oidc | None = None
        if settings.oidc_issuer:
            from kartoteka_core.tenancy import oidc

            self.oidc = oidc.Oidc(settings, tenants, subjects, key)

    def authenticate(self, bearer: str | None) -> Principal:
        if not bearer:
            raise Unauthenticated(
                "Send a key as `Authorization: Bearer KEY`. `kartoteka keys create` makes one."
            )
        if self.is_operator(bearer):
            tenant = self._tenants.by_name(unquote(bearer.partition(":")[2]))
            return Principal.unlimited(tenant, OPERATOR)
        if bearer.startswith(TOKEN_PREFIX):
            return self._from_token(bearer)
        if self.oidc and bearer.startswith(JWT_PREFIX):
            return self.oidc.authenticate(bearer)
        return self._from_key(digest_of(bearer))

    def is_operator(self, bearer: str) -> bool:
        secret = bearer.partition(":")[0]
        return secrets.compare_digest(secret.encode(), self.operator_secret.encode())

    def issue_token(self, principal: Principal, request: TokenRequest) -> Token:
        groups = principal.groups if request.groups is None else frozenset(request.groups)
        if not principal.all_groups and not groups <= principal.groups:
            raise Forbidden("A token can't have a group that its key lacks. Leave that group out.")
        subject_id = principal.subject_id
        if request.subject is not None:
            principal.require(Permission.USE_MEMORY)
            subject_id = self._subject_for(principal, request)
        expires_at = now() + timedelta(seconds=request.ttl)
        claims = _Claims(
            tenant_id=principal.tenant.id,
            key_id=principal.key_id,
            key_digest=principal.key_digest and principal.key_digest.hex(),
            # A token that could make keys would outlive its own expiry.
            permissions=frozenset(
                one.name for one in principal.permissions - {Permission.ADMINISTER}
            ),
            subject_id=subject_id,
            groups=groups,
            # An admin's view of every group never passes to an end user's agent unasked.
            all_groups=principal.all_groups and request.groups is None and subject_id is None,
            expires_at=min(expires_at, principal.expires_at or expires_at),
        )
        sealed = self._seal.close(claims.model_dump_json().encode(), "token")
        token = TOKEN_PREFIX + base64.urlsafe_b64encode(sealed).decode()
        return Token(token=token, expires_at=claims.expires_at)

    def _subject_for(self, principal: Principal, request: TokenRequest) -> str:
        if request.renews is None:
            return self._subjects.find_or_create(principal, request.subject).id
        subject = self._subjects.find(principal, request.subject)
        earlier = self._claims(request.renews).subject_id
        if not (subject and earlier and self._subjects.by_id(principal.tenant, earlier)):
            raise Unauthenticated("The person of this token has been erased, so it is not renewed.")
        return subject.id

    def _from_key(self, digest: bytes) -> Principal:
        file, sought = self._database.file, {"digest": digest}
        with file.read() as connection:
            found = file.fetch(connection, _CURRENT, sought) or file.fetch(
                connection, _ROTATED, sought
            )
        if not found:
            raise Unauthenticated(REFUSED)
        *tenant, key_id, roles, groups, subject_id, expires_at = found[0]
        if expires_at and expires_at <= now():
            raise Unauthenticated(REFUSED)
        owner = tenant_from(*tenant)
        principal = Principal.with_roles(owner, key_id, roles, groups, expires_at, digest)
        return principal.bound_to(subject_id)

    def _claims(self, token: str) -> _Claims:
        try:
            sealed = base64.urlsafe_b64decode(token.removeprefix(TOKEN_PREFIX))
            return _Claims.model_validate_json(self._seal.open(sealed, "token"))
        except (InvalidTag, ValueError):
            raise Unauthenticated(REFUSED) from None

    def _from_token(self, token: str) -> Principal:
        claims = self._claims(token)
        issuer = self._issuer(claims)
        erased = claims.subject_id and not self._subjects.by_id(issuer.tenant, claims.subject_id)
        if erased or claims.expires_at <= now():
            raise Unauthenticated(REFUSED)
        narrowed = replace(
            issuer,
            permissions=frozenset(Permission[name] for name in claims.permissions),
            groups=claims.groups,
            all_groups=claims.all_groups,
            expires_at=min(claims.expires_at, issuer.expires_at or claims.expires_at),
        )
        return narrowed.bound_to(claims.subject_id)

    def _issuer(self, claims: _Claims) -> Principal:
        if claims.key_digest:
            return self._from_key(bytes.fromhex(claims.key_digest))
        tenant = self._tenants.by_id(claims.tenant_id)
        signed_in = self.oidc is not None and claims.key_id.startswith(SIGNED_IN)
        if tenant is None or not (signed_in or claims.key_id == OPERATOR):
            raise Unauthenticated(REFUSED)
        return Principal.unlimited(tenant, claims.key_id)
