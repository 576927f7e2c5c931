"""The officer's tools, wired to every store of personal data."""

from collections.abc import Sequence

from kartoteka_core.core import Core
from kartoteka_core.people.stores import PersonalStore
from kartoteka_core.tenancy.principal import Principal
from kartoteka_ingestion.library import Library
from kartoteka_memory.memories import Memories
from kartoteka_memory.schemas import MergeRequest
from kartoteka_service.privacy.erasure_steps import ErasureSteps
from kartoteka_service.privacy.erasures import Erasures
from kartoteka_service.privacy.exports import Exports
from kartoteka_service.privacy.mentions import Redactions
from kartoteka_service.privacy.own_store import SubjectStore
from kartoteka_service.privacy.people import Link, People
from kartoteka_service.privacy.register import Register
from kartoteka_service.privacy.reviews import Reviews
from kartoteka_service.privacy.signatures import Signer
from kartoteka_service.privacy.tenant_erasure import TenantErasure


class PrivacyOffice:
    def __init__(
        self, core: Core, library: Library, memories: Memories, stores: Sequence[PersonalStore]
    ) -> None:
        self._memories = memories
        self.people = people = People(core)
        self.register = Register(core, people)
        self.stores = [*stores, SubjectStore(core, people, self.register)]
        self.signer = Signer(core.keystore.secret("signing"))
        self.reviews = Reviews(core, library)
        self.steps = ErasureSteps(
            core, self.stores, memories.personal_store, people, self.reviews, self.signer
        )
        self.erasures = Erasures(core, self.stores, people)
        self.exports = Exports(core, self.stores, people)
        self.redactions = Redactions(core, self.stores)
        self.tenants = TenantErasure(core, self.stores)

    def link(self, principal: Principal, link: Link) -> None:
        """Both must be known, so that a slip of the keyboard can't make a new person."""
        kept, moved = (self.people.require(principal, one) for one in (link.subject, link.other))
        request = MergeRequest(guest=moved.names[0], subject=kept.names[0])
        self._memories.merging.merge(principal, request)
