"""Every column of every table, and whether it can hold something about a person.

A test fails for a column that is missing here, and for a personal column whose table no
`PersonalStore` answers for. So new data can't be stored without deciding how it is erased.
"""

from typing import NamedTuple


class Columns(NamedTuple):
    impersonal: str
    """Opaque ids, times, counts and settings. Every table also has its `tenant_id`."""
    sealed: str = ""
    """Encrypted under a key that an erasure destroys."""
    editorial: str = ""
    """Documents, which may name people. An erasure finds them, and editors decide."""


INVENTORY = {
    "tenants": Columns("id name settings limits created_at"),
    "ledger_positions": Columns("position"),
    "api_keys": Columns(
        "id digest label roles groups subject_id created_at revoked_at ttl expires_at "
        "previous_digest previous_until"
    ),
    "tallies": Columns("name amount"),
    "attempts": Columns("id fingerprint answer created_at"),
    "audit": Columns("position at actor action target subject_id count disclosure hash"),
    "jobs": Columns(
        "id kind subject_id arguments status attempts due_at done total result error created_at "
        "finished_at"
    ),
    "subjects": Columns(
        "id revision erasing restricted memory_off created_at", sealed="names hold"
    ),
    "memories": Columns(
        "id subject_id revision kind said_at expires_at quarantined derived model",
        sealed="record search",
    ),
    "memory_marks": Columns("id subject_id", sealed="marks"),
    "erasures": Columns("id subject_id status job_id tally receipt requested_at", sealed="order"),
    "privacy_requests": Columns(
        "id subject_id kind received_at due_at identity_check identity_checked_at extended_at "
        "outcome closed_at erasure_id",
        sealed="notes",
    ),
    "document_reviews": Columns("id erasure_id document_id places created_at"),
    "libraries": Columns("revision audiences embedder landmarks departures"),
    "collections": Columns("name settings"),
    "documents": Columns(
        "id collection slug alias version_id version passages revision file_sha256 parser_version "
        "source missing audience draft valid_from valid_until review_by prune_id pruned_at "
        "left_version_id retrieved created_at updated_at",
        editorial="path",
    ),
    "versions": Columns(
        "id document_id number sha256 passages audience draft commit author restored_from "
        "created_at key",
        editorial="card origin body gist",
    ),
    "passages": Columns("document_id position digest", editorial="excerpt"),
    "vectors": Columns("space digest", editorial="vector"),
    "retired_points": Columns("at_revision revision passages"),
    "uploads": Columns(
        "id job_id collection author pending withdrawn created_at key", editorial="path note data"
    ),
    "agent_versions": Columns("name version config restored_from created_at"),
    "console_sessions": Columns("id credential expires_at"),
    "kill_switches": Columns("agent"),
    "runs": Columns(
        "id subject_id key_id agent agent_version session status stop_reason revision lease_until "
        "redacted tokens usd created_at updated_at",
        sealed="task conversation",
    ),
    "approvals": Columns("id run_id status decided_by decided_at created_at expires_at"),
    "search_days": Columns("day view searches weak_matches"),
    "baselines": Columns("digest rank asked_at"),
}
