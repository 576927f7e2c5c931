"""The operator's directory of tenants, and each tenant's settings."""

from contextlib import closing
from functools import lru_cache
from typing import Annotated

from pydantic import StringConstraints
from sqlalchemy import exists, select, update

from kartoteka_core.audit import Audit
from kartoteka_core.clock import now
from kartoteka_core.errors import NotFound
from kartoteka_core.ids import new_id
from kartoteka_core.storage.database import Condition, Database, Transaction
from kartoteka_core.storage.tables import TenantOwned, TenantRow
from kartoteka_core.tenancy.principal import (
    OPERATOR,
    Permission,
    Principal,
    Tenant,
    TenantLimits,
    TenantSettings,
)

TenantName = Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*$", max_length=100)]

TENANT_COLUMNS = (TenantRow.id, TenantRow.name, TenantRow.settings, TenantRow.limits)


@lru_cache(maxsize=4096)
def tenant_from(tenant_id: str, name: str, settings: str, limits: str) -> Tenant:
    return Tenant(tenant_id, name, *_parsed(settings, limits))


@lru_cache(256)
def _parsed(settings: str, limits: str) -> tuple[TenantSettings, TenantLimits]:
    return TenantSettings.model_validate_json(settings), TenantLimits.model_validate_json(limits)


class Tenants:
    def __init__(self, database: Database, audit: Audit) -> None:
        self._database, self._audit = database, audit

    def all(self) -> list[Tenant]:
        with self._database.across_tenants() as session:
            rows = session.execute(select(*TENANT_COLUMNS).order_by(TenantRow.name))
            return [tenant_from(*row) for row in rows]

    def having(self, table: type[TenantOwned], condition: Condition) -> list[Tenant]:
        """Those that own such a row, so that a chore need not visit every tenant."""
        such = exists().where(table.tenant_id == TenantRow.id, condition)
        with self._database.across_tenants() as session:
            rows = session.execute(select(*TENANT_COLUMNS).where(such))
            return [tenant_from(*row) for row in rows]

    def by_id(self, tenant_id: str) -> Tenant | None:
        with self._database.across_tenants() as session:
            row = session.execute(select(*TENANT_COLUMNS).filter_by(id=tenant_id)).first()
        return tenant_from(*row) if row else None

    def by_name(self, name: str) -> Tenant:
        with self._database.across_tenants() as session:
            row = session.execute(select(*TENANT_COLUMNS).filter_by(name=name)).first()
        if row is None:
            raise NotFound(
                f"There is no tenant {name!r}. `kartoteka tenants list` shows those that exist, "
                "and `kartoteka tenants create` makes one."
            )
        return tenant_from(*row)

    def create(self, name: TenantName) -> bool:
        """Whether the tenant is new."""
        alone = self._database.turn(f"tenants/{name}")
        with alone, self._database.across_tenants(write=True) as session:
            if session.scalar(select(TenantRow.id).filter_by(name=name)):
                return False
            session.add(TenantRow(id=new_id(), name=name, settings="{}", created_at=now()))
            return True

    def settings(self, principal: Principal) -> TenantSettings:
        principal.require(Permission.ADMINISTER)
        return principal.tenant.settings

    def configure(self, principal: Principal, changes: TenantSettings) -> TenantSettings:
        """Change the settings that `changes` names, and keep the others."""
        principal.require(Permission.ADMINISTER)
        own = TenantRow.id == principal.tenant.id
        with self._database.session(principal.tenant.id, write=True) as session:
            tenant = tenant_from(*session.execute(select(*TENANT_COLUMNS).where(own)).one())
            settings = tenant.settings.model_copy(update=changes.model_dump(exclude_unset=True))
            session.execute(update(TenantRow).where(own), {"settings": settings.model_dump_json()})
            with closing(Transaction(self._database.file, session.connection(), tenant)) as tx:
                self._audit.change(tx, principal, "tenant.configure")
        return settings

    def limit(self, name: str, changes: TenantLimits) -> TenantLimits:
        """For the operator. A limit that was never set goes on following the default."""
        own = TenantRow.id == (tenant_id := self.by_name(name).id)
        with self._database.session(tenant_id, write=True) as session:
            tenant = tenant_from(*session.execute(select(*TENANT_COLUMNS).where(own)).one())
            limits = tenant.limits.model_copy(update=changes.model_dump(exclude_unset=True))
            stored = limits.model_dump_json(exclude_unset=True)
            session.execute(update(TenantRow).where(own), {"limits": stored})
            operator = Principal.unlimited(tenant, OPERATOR)
            with closing(Transaction(self._database.file, session.connection(), tenant)) as tx:
                self._audit.change(tx, operator, "tenant.limit")
        return limits
