"""Erasing a person: the preview, the confirmation and the receipt."""

from fastapi import Response

from kartoteka_core.errors import NotFound
from kartoteka_core.schemas import Paging
from kartoteka_core.tenancy.principal import Permission
from kartoteka_service.console.downloads import download
from kartoteka_service.console.visits import PAGE_SIZE, Staff, StaffVisit, area
from kartoteka_service.privacy.erasures import ErasureRequest
from kartoteka_service.privacy.mentions import Redaction
from kartoteka_service.privacy.wording import WORDING

router = area(Permission.HANDLE_PRIVACY)

PREVIEW = "/console/erasures/preview"


def _asked(visit: StaffVisit, *, dry_run: bool) -> ErasureRequest:
    return visit.read(ErasureRequest, aliases=visit.listed("aliases", "\n"), dry_run=dry_run)


@router.get("/erasures")
def erasures(visit: Staff, cursor: str | None = None) -> Response:
    found = visit.app.privacy.erasures.page(visit.principal, Paging(cursor=cursor, limit=PAGE_SIZE))
    return visit.page("erasures", found=found)


@router.post("/erasures/preview")
def ask_for_preview(visit: Staff) -> Response:
    return visit.go(PREVIEW, keep=_asked(visit, dry_run=True).model_dump())


@router.get("/erasures/preview")
def preview(visit: Staff) -> Response:
    if not (kept := visit.kept()):
        return visit.go("/console/people")
    request = ErasureRequest.model_validate(kept | {"dry_run": True})
    erasure = visit.scripted and visit.app.privacy.erasures.request(visit.principal, request)
    return visit.page("erasure_preview", asked=request, erasure=erasure)


@router.post("/erasures/redactions")
def redact(visit: Staff) -> Response:
    """For a mention that the preview leaves to the officer."""
    asked, redaction = (
        _asked(visit, dry_run=True),
        visit.read(Redaction, words=visit.listed("words")),
    )
    visit.app.privacy.redactions.apply(visit.principal, redaction)
    return visit.go(PREVIEW, "redacted", keep=asked.model_dump())


@router.post("/erasures")
def erase(visit: Staff) -> Response:
    erasure = visit.app.privacy.erasures.request(visit.principal, _asked(visit, dry_run=False))
    return visit.forgetting(visit.go(f"/console/erasures/{erasure.id}"))


@router.get("/erasures/public-key")
def public_key(visit: Staff) -> Response:
    return download("key.pem", visit.app.privacy.signer.public_pem(), "application/x-pem-file")


@router.get("/erasures/{id}")
def erasure(visit: Staff, id: str) -> Response:
    erasure = visit.app.privacy.erasures.get(visit.principal, id)
    if erasure.receipt is None:
        return visit.page("erasure", erasure=erasure)
    return visit.page("receipt", it=erasure.receipt, say=WORDING[visit.language]["receipt"])


@router.get("/erasures/{id}/receipt")
def receipt_file(visit: Staff, id: str) -> Response:
    if receipt := visit.app.privacy.erasures.get(visit.principal, id).receipt:
        return download("receipt.json", receipt.model_dump_json(indent=2), "application/json")
    raise NotFound
