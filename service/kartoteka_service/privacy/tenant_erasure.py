"""Erasing a whole tenant: its keys, rows and index files."""

from collections.abc import Sequence
from functools import partial

from pydantic import BaseModel

from kartoteka_core.core import Core
from kartoteka_core.errors import Conflict
from kartoteka_core.ledger import Decision
from kartoteka_core.people.stores import PersonalStore, held_ids
from kartoteka_core.people.subjects import SubjectRow
from kartoteka_core.storage.database import Transaction
from kartoteka_core.text import analysis

ERASED = "tenant.erased"


class ErasedTenant(BaseModel):
    name: str
    subjects: int
    archives: int
    """Earlier data archives, which still hold the tenant's documents. A restore drops them."""
    stale_key_files: int


class TenantErasure:
    def __init__(self, core: Core, stores: Sequence[PersonalStore]) -> None:
        self._core, self._stores = core, stores
        core.ledger.on(ERASED, self._apply)

    def erase(self, name: str) -> ErasedTenant:
        """For the operator alone."""
        tenant = self._core.tenants.by_name(name)
        with self._core.database.write(tenant) as tx:
            subjects = tx.rows(SubjectRow).count()
            if held := len(held_ids(tx)):
                raise Conflict(f"Subjects under a legal hold: {held}. Release them first.")
            self._core.ledger.decide(tx, [Decision(ERASED, tenant.id)])
        self._core.database.file.rewrite()
        analysis.clear_cache()
        copies = self._core.backups.refresh_keys(tenant.id)
        return ErasedTenant(
            name=name, subjects=subjects, archives=copies.archives, stale_key_files=copies.stale
        )

    def _apply(self, tx: Transaction, decisions: Sequence[Decision]) -> None:
        self._core.keystore.of(tx.tenant.id).destroy_all(last=decisions[0])
        tx.delete_tenant()
        for store in self._stores:
            # Now, since after a crash nothing would name the files; and again, for work in flight.
            store.erase_tenant(tx.tenant.id)
            tx.after_commit(partial(store.erase_tenant, tx.tenant.id))
