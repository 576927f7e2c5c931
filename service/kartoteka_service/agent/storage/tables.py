"""The agent's tables. Whatever a run says is sealed; the other columns hold ids and counts."""

from datetime import datetime

from sqlalchemy import Double, ForeignKey, Index, PrimaryKeyConstraint
from sqlalchemy.orm import Mapped, mapped_column

from kartoteka_core.storage.tables import TenantOwned


class AgentVersionRow(TenantOwned):
    __tablename__ = "agent_versions"
    __table_args__ = (PrimaryKeyConstraint("tenant_id", "name", "version"),)

    name: Mapped[str]
    version: Mapped[int]
    config: Mapped[str]
    restored_from: Mapped[int | None]
    """After a rollback, the version that first had this configuration."""
    created_at: Mapped[datetime]


class KillSwitchRow(TenantOwned):
    __tablename__ = "kill_switches"
    __table_args__ = (PrimaryKeyConstraint("tenant_id", "agent"),)

    agent: Mapped[str]


class RunRow(TenantOwned):
    __tablename__ = "runs"
    __table_args__ = (
        Index("ix_runs_status", "tenant_id", "status"),
        Index("ix_runs_order", "tenant_id", "created_at"),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    subject_id: Mapped[str | None] = mapped_column(index=True)
    key_id: Mapped[str]
    agent: Mapped[str]
    agent_version: Mapped[int]
    session: Mapped[bytes | None] = mapped_column(index=True)
    """A keyed hash, since the caller's session id may name a person."""
    status: Mapped[str]
    stop_reason: Mapped[str | None]
    """Set on a run that is still running, it asks the run to stop."""
    revision: Mapped[int] = mapped_column(default=0)
    """Raised by every save. Whoever holds an older one has lost the run to someone else."""
    lease_until: Mapped[datetime | None]
    redacted: Mapped[bool] = mapped_column(default=False)
    tokens: Mapped[int] = mapped_column(default=0)
    usd: Mapped[float] = mapped_column(Double, default=0)
    created_at: Mapped[datetime]
    updated_at: Mapped[datetime]
    task: Mapped[bytes]
    conversation: Mapped[bytes | None]


class ApprovalRow(TenantOwned):
    """The decision. The action that it is about is sealed in the run's task."""

    __tablename__ = "approvals"
    __table_args__ = (Index("ix_approvals_status", "tenant_id", "status"),)

    id: Mapped[str] = mapped_column(primary_key=True)
    run_id: Mapped[str] = mapped_column(ForeignKey("runs.id", ondelete="CASCADE"), index=True)
    status: Mapped[str]
    decided_by: Mapped[str | None]
    decided_at: Mapped[datetime | None]
    created_at: Mapped[datetime]
    expires_at: Mapped[datetime]
