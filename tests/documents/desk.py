"""An editor's or an agent's view of one collection, through the API."""

import io
import zipfile
from urllib.parse import quote

import pytest

from kartoteka import KartotekaError
from kartoteka_ingestion.schemas import DocumentOptions
from kartoteka_ingestion.sources import scan
from kartoteka_ingestion.sync import Sync
from kartoteka_service.cli.syncing import RemoteCollection
from support.site import wait_until

REFUNDS = """# Refunds

## Small amounts

Support may refund up to 500 PLN without asking anyone.

## Large amounts

A refund above 500 PLN needs the approval of the finance director.

## Chargebacks

Dispute a card chargeback in the acquirer's portal within seven days.
"""
SALARIES = "# Salary bands\n\nA senior engineer earns between 20,000 and 26,000 PLN a month.\n"
PARKING = "# Parking\n\nBook a bay in the underground garage a day ahead.\n"


class Desk:
    def __init__(self, client, collection="handbook"):
        self.client, self.collection = client, collection

    def at(self, kind="", path=""):
        return "/".join(filter(None, [f"/v1/collections/{self.collection}", kind, quote(path)]))

    def put(self, path, text, headers=None, **options):
        data = text.encode() if isinstance(text, str) else text
        address = self.at("documents", path)
        return self.client.request("PUT", address, content=data, params=options, headers=headers)

    def put_later(self, path, text, **options):
        return self.put(path, text, {"Prefer": "respond-async"}, **options)

    def send_archive(self, files, **options):
        data = io.BytesIO()
        with zipfile.ZipFile(data, "w") as archive:
            for path, text in files.items():
                archive.writestr(path, text)
        address = self.at("archives", "wiki")
        return self.client.request("PUT", address, content=data.getvalue(), params=options)

    def finished(self, job):
        def ended():
            now = self.client.request("GET", f"/v1/jobs/{job['id']}")
            return now["finished_at"] and now

        return wait_until(ended)

    def get(self, path, kind="documents", **params):
        return self.client.request("GET", self.at(kind, path), params=params)

    def post(self, kind, path, **body):
        return self.client.request("POST", self.at(kind, path), json=body)

    def change(self, path, **options):
        return self.client.request("PATCH", self.at("documents", path), json=options)

    def delete(self, path):
        self.client.request("DELETE", self.at("documents", path))

    def configure(self, **settings):
        return self.client.request("PATCH", self.at(), json=settings)

    def paths(self):
        return [one["path"] for one in self.client.items("GET", self.at("documents"))]

    def search(self, query, **fields):
        return self.client.request("POST", "/v1/search", json={"query": query, **fields})

    def hits(self, query, **fields):
        return self.search(query, **fields)["results"]

    def found(self, query, **fields):
        """The paths of all documents that a search returns."""
        return {hit["source"]["path"] for hit in self.hits(query, limit=100, **fields)}

    def snippets(self, query):
        return " ".join(hit["snippet"] for hit in self.hits(query, limit=100))

    def read(self, ref, **params):
        return self.client.request("GET", f"/v1/references/{ref}", params=params)

    def reindex(self):
        return self.finished(self.client.request("POST", "/v1/reindex"))

    def sync(self, folder, options=None, **flags):
        remote = RemoteCollection(self.client, self.collection)
        sync = Sync(remote, str(folder), DocumentOptions(**options or {}), **flags)
        return sync.run(scan(folder, 2**20))


def refusal(act, *arguments, **options):
    with pytest.raises(KartotekaError) as refused:
        act(*arguments, **options)
    return refused.value


def write(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(text.encode() if isinstance(text, str) else text)
    return folder


def page(front_matter, body=SALARIES):
    return f"---\n{front_matter}\n---\n{body}"
