import random
import shutil
from contextlib import closing
from datetime import timedelta

import numpy as np
import pytest

from documents.desk import PARKING, REFUNDS, SALARIES, Desk, page, refusal
from kartoteka_core.errors import NotFound
from kartoteka_core.settings import Settings
from kartoteka_core.tenancy.principal import Principal
from kartoteka_ingestion.index import rebuilds
from kartoteka_ingestion.schemas import Purge, SearchRequest
from kartoteka_ingestion.store.catalog import Place
from kartoteka_ingestion.store.sealed import PAGE_BYTES, body_of
from kartoteka_ingestion.store.tables import VectorRow, VersionRow
from kartoteka_ingestion.store.vectors import encoder_inputs
from kartoteka_service.instance import Instance
from support.forensics import traces
from support.site import open_site


def keys_of(site, tenant):
    with site.core.database.read(site.admin(tenant).tenant) as tx:
        return {version.id: version.key[PAGE_BYTES:] for version in tx.rows(VersionRow).all()}


@pytest.mark.embedded
def test_deleted_text_and_its_keys_leave_the_disk_among_many_documents(tmp_path):
    chance = random.Random(7)
    with open_site(tmp_path / "data") as site, site.client("acme") as client:
        desk, numbers = Desk(client), list(range(120))
        for _ in range(2):
            chance.shuffle(numbers)
            for n in numbers:
                padding = f"note: {chance.randbytes(chance.randrange(1, 900)).hex()}"
                desk.put(
                    f"{n}.md", page(padding, f"# Sekret{n % 9}x\n\nHasło{n % 9}x."), owner="Zofia"
                )
        keys = keys_of(site, "acme")

        for number in numbers[:80]:
            desk.delete(f"{number}.md")

        kept = keys_of(site, "acme")
        assert (len(keys), len(kept)) == (240, 80)
        words = [f"{word}{n}x" for word in ("Sekret", "Hasło") for n in range(9)]
        on_disk = {needle for _, needle in traces(site.data, "Zofia", *words, *keys.values())}
        assert on_disk == set(kept.values())


def test_a_deleted_document_is_gone_in_every_version(desk):
    desk.put("a.md", SALARIES)
    ref = desk.hits("salary")[0]["ref"]
    desk.put("a.md", SALARIES + "More.")

    desk.delete("a.md")

    assert desk.hits("salary") == desk.paths() == []
    assert refusal(desk.read, ref).kind == refusal(desk.delete, "a.md").kind == "missing_data"
    assert desk.put("a.md", PARKING)["version"] == 1


def indexed_vectors(library, core, tenant):
    """The first bytes of each passage's vector, as the index stores them."""
    with core.database.read(tenant) as tx:
        inputs = [text for v in tx.rows(VersionRow).all() for text in encoder_inputs(body_of(v))]
    vectors = library.vectors.embed(tenant, library.vectors.in_use(tenant), inputs).vectors
    return [vector.astype(np.float16).tobytes()[:64] for vector in vectors]


def test_deleted_vectors_leave_at_one_coalesced_rebuild(desk, site, tenant, monkeypatch):
    owner, library = site.admin(tenant).tenant, site.instance.library
    desk.put("a.md", SALARIES)
    desk.put("b.md", REFUNDS)
    doomed, folder = indexed_vectors(library, site.core, owner), site.data / "index" / owner.id
    desk.put("parking.md", PARKING)
    library.shelf.flush()
    assert {needle for _, needle in traces(folder, *doomed)} == set(doomed)

    desk.delete("a.md")
    monkeypatch.setattr(rebuilds, "AFTER_DELETION", timedelta(0))
    desk.delete("b.md")

    [job] = desk.client.items("GET", "/v1/jobs")
    assert desk.finished(job)["status"] == "completed"
    assert traces(folder, *doomed) == []
    with site.core.database.read(owner) as tx:
        assert tx.rows(VectorRow).count() == 1
    assert desk.found("salary") == {"parking.md"}


def opened(data):
    data.mkdir(exist_ok=True)
    instance = Instance(Settings(data=data))
    instance.core.tenants.create("acme")
    return instance, Principal.unlimited(instance.core.tenants.by_name("acme"))


def test_with_no_server_the_vectors_leave_with_the_command(tmp_path):
    instance, admin = opened(tmp_path)
    with closing(instance):
        instance.library.ingest.put(admin, Place("c", "a.md"), SALARIES.encode())
        doomed = indexed_vectors(instance.library, instance.core, admin.tenant)
        instance.library.deletion.delete(admin, Place("c", "a.md"))

    assert traces(tmp_path, *doomed) == []


def test_an_older_database_does_not_bring_deleted_text_back(tmp_path):
    data, pay, refunds = tmp_path / "data", Place("c", "pay.md"), Place("c", "refunds.md")
    instance, admin = opened(data)
    with closing(instance):
        library = instance.library
        for place, text in ((pay, SALARIES), (refunds, PARKING), (refunds, REFUNDS)):
            library.ingest.put(admin, place, text.encode())
        instance.core.database.file.copy_to(tmp_path / "old.db")
        library.deletion.delete(admin, pay)
        library.deletion.purge(admin, refunds, Purge(versions=[1]))
    shutil.copy(tmp_path / "old.db", data / "kartoteka.db")

    instance, admin = opened(data)
    with closing(instance):
        hits = instance.library.search.find(admin, SearchRequest(query="salary")).results
        assert {hit.source.path for hit in hits} == {"refunds.md"}
        with pytest.raises(NotFound):
            instance.library.documents.get(admin, refunds, 1)


class Kowalski:
    def named_in(self, text):
        return "jan kowalski" in text.lower()

    def sift(self, texts):
        return range(len(texts))


def test_documents_that_name_a_person_are_found_and_old_versions_can_be_purged(
    desk, site, tenant, globex, slow_parser
):
    desk.put("a.md", PARKING + "\nAsk Jan Kowalski for a pass.")
    desk.put("a.md", PARKING)
    desk.put("b.md", page("author: Jan Kowalski"))
    desk.put("jan-kowalski.md", REFUNDS)
    desk.put("clean.md", REFUNDS)
    desk.put_later("clean.md", "Jan Kowalski is SLOW.")
    Desk(globex).put("a.md", "Jan Kowalski works elsewhere.")
    store, owner = site.instance.library.personal_store, site.admin(tenant).tenant

    def naming():
        found = store.naming(owner, Kowalski())
        described = [desk.client.request("GET", f"/v1/documents/{d.document_id}") for d in found]
        return {
            document["path"]: ([one.version for one in named.versions], named.pending)
            for document, named in zip(described, found, strict=True)
        }

    assert naming() == {
        "a.md": ([1], False),
        "b.md": ([1], False),
        "jan-kowalski.md": ([1], False),
        "clean.md": ([], True),
    }
    texts = {one.record_id: one.text for one in store.mentions(owner, Kowalski(), None)}
    assert (len(texts), texts[desk.get("a.md")["id"]]) == (4, "Ask Jan Kowalski for a pass.")
    assert refusal(desk.post, "purges", "a.md", versions=[1, 2]).kind == "conflict"
    keys = keys_of(site, tenant)
    desk.post("purges", "a.md", versions=[1])
    assert "a.md" not in naming()
    [purged] = keys.keys() - keys_of(site, tenant).keys()
    assert traces(site.data, keys[purged]) == []


def test_erasing_a_tenant_removes_its_index(desk, site, tenant):
    desk.put("a.md", SALARIES)
    folder = site.data / "index" / site.admin(tenant).tenant.id
    assert folder.exists()

    site.instance.library.personal_store.erase_tenant(folder.name)

    assert not folder.exists()
