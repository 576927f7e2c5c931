"""Every route in the OpenAPI document and every tool, with every wrong key.

Nothing here lists routes, so one that is added later is covered as it is.
"""

import re
from dataclasses import dataclass

import httpx2
import pytest
from sqlalchemy import Engine, event

from kartoteka import Client
from kartoteka_core.storage.sql import SqlStore
from kartoteka_core.storage.sqlite import SqliteFile
from kartoteka_core.storage.tables import Table
from kartoteka_core.tenancy.principal import GRANTS, Role
from kartoteka_core.tenancy.tenants import TENANT_COLUMNS
from kartoteka_service.http import operator
from kartoteka_service.tools import TOOLS
from support.claude import KEY, open_claude
from support.filling import DOCUMENT, MARK, PERSON, fill
from support.requests import example, operations
from support.site import open_site

OPEN_TO_ALL = {"GET /healthz", "GET /readyz"}
VICTIM = "victim"


@dataclass
class Walk:
    site: object
    operations: list
    targets: dict

    def rows(self):
        """All that the victim has, but for what the clock and reading it change."""
        self.site.core.audit.flush()
        tenant_id = self.site.admin(VICTIM).tenant.id
        with self.site.core.database.file.read() as connection:
            return {
                table.name: connection.execute(
                    table.select()
                    .with_only_columns(*(c for c in table.c if c.name != "retrieved"))
                    .where(table.c.get("tenant_id", table.c.get("id")) == tenant_id)
                ).all()
                for table in Table.metadata.sorted_tables
                if table.name not in ("audit", "search_days", "jobs")
            }

    def answers(self, http, operations=None):
        for operation in operations or self.operations:
            for request in operation.requests(self.targets):
                yield operation, http.request(**request)

    def tool_answers(self, http):
        for tool in TOOLS.by_name.values():
            schema = tool.definition["input_schema"]
            for target in self.targets["id"] if "id" in schema["properties"] else [None]:
                arguments = example(schema, schema, {**self.targets, "id": [target]})
                yield tool, http.post(f"/v1/tools/{tool.name}", json=arguments)


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    data = tmp_path_factory.mktemp("walk") / "data"
    with (
        open_claude() as claude,
        open_site(data, anthropic_api_key=KEY, anthropic_base_url=claude.url) as site,
    ):
        ref = fill(site.client(VICTIM), claude).ref
        document = httpx2.get(f"{site.url}/openapi.json").json()
        walk = Walk(site, operations(document), {})
        ids = {row.id for rows in walk.rows().values() for row in rows[-2:] if "id" in row._fields}
        job = next(site.client(VICTIM).items("GET", "/v1/jobs"))["id"]
        walk.targets = {
            "id": sorted(one for one in {*ids, job} if isinstance(one, str)),
            "ref": [ref],
            "subject": [PERSON],
            "query": ["what is the password for the safe, and who likes what?"],
            "collection": [DOCUMENT[0]],
            "path": [DOCUMENT[1]],
            "name": ["search_procedures"],
        }
        yield walk


def test_the_walk_would_notice_a_leak(walk):
    reads = [operation for operation in walk.operations if operation.method == "GET"]
    own = walk.site.client(VICTIM).http
    leaked = {operation.path for operation, it in walk.answers(own, reads) if MARK in it.text}
    assert {"/v1/memories/{id}", "/v1/references/{ref}"} <= leaked


def test_no_key_opens_nothing(walk):
    with httpx2.Client(base_url=walk.site.url) as http:
        for operation, answer in walk.answers(http):
            assert answer.status_code == (200 if str(operation) in OPEN_TO_ALL else 401), operation
        assert {answer.status_code for _, answer in walk.tool_answers(http)} == {401}


@pytest.mark.parametrize("role", Role)
def test_a_role_is_refused_all_that_is_not_its_own(walk, role):
    http = walk.site.client(VICTIM, role).http
    before = walk.rows()
    closed = [o for o in walk.operations if str(o) not in OPEN_TO_ALL]
    closed = [operation for operation in closed if role not in operation.spec["x-roles"]]

    assert bool(closed) == (role != Role.ADMIN)
    for operation, answer in walk.answers(http, closed) if closed else ():
        assert answer.status_code == 403, f"{operation}: {answer.text}"
    for route in operator.router.routes:
        assert http.request(next(iter(route.methods)), route.path).status_code == 403
    for tool, answer in walk.tool_answers(http):
        if tool.needs not in GRANTS[role]:
            assert answer.status_code == 403, tool.name
    assert walk.rows() == before


@pytest.mark.parametrize("role", Role)
def test_another_tenant_sees_and_changes_nothing(walk, role):
    http = walk.site.client(f"intruder-{role}", role).http
    bound = walk.site.client(f"intruder-{role}", role, subject=PERSON).http
    before = walk.rows()

    for tool, answer in walk.tool_answers(bound):
        assert MARK not in answer.text, tool.name
        if {"ref", "id"} & tool.arguments.model_fields.keys():
            assert answer.status_code == (404 if tool.needs in GRANTS[role] else 403), tool.name
    for operation, answer in walk.answers(http):
        said = f"{operation}: {answer.status_code} {answer.text}"
        assert MARK not in answer.text, said
        assert answer.status_code < 500, said
        # A token for a subject takes the right to use memories, and one without takes none.
        if role in operation.spec.get("x-roles", []) and operation.path != "/v1/tokens":
            assert answer.status_code not in (401, 403), said
            if re.search(r"{(\w*id|ref)}", operation.path):
                assert answer.status_code == 404, said
    assert walk.rows() == before


def test_another_persons_token_sees_and_changes_nothing_of_this_one(walk):
    admin = walk.site.client(VICTIM)
    token = admin.request("POST", "/v1/tokens", json={"subject": "neighbour"})["token"]
    http = Client(walk.site.url, token).http
    own = {"subject": PERSON}
    before = {**admin.request("POST", "/v1/exports", json=own), "exported_at": 0, "recipients": 0}

    # The victim's document is for a group, so the token must not find the mark there either.
    for what, answer in [*walk.answers(http), *walk.tool_answers(http)]:
        assert MARK not in answer.text, what
        assert answer.status_code < 500, what

    after = {**admin.request("POST", "/v1/exports", json=own), "exported_at": 0, "recipients": 0}
    assert after == before


@pytest.mark.embedded
def test_every_statement_of_a_request_filters_every_table_by_tenant(walk, monkeypatch):
    seen = set()
    # Prepared queries would otherwise go to SQLite's driver unseen.
    monkeypatch.setattr(SqliteFile, "fetch", SqlStore.fetch)

    def note(connection, cursor, statement, *rest):
        seen.add(" ".join(statement.split()))

    event.listen(Engine, "before_cursor_execute", note)
    try:
        client = walk.site.client("watched")
        client.put(*DOCUMENT, b"# Safe\n\nThe password is kept by the manager.")
        client.remember(PERSON, "Likes tea.")
        list(walk.answers(client.http))
    finally:
        event.remove(Engine, "before_cursor_execute", note)

    # Finding whose key it is, and whose job is due, is how a tenant comes to be known.
    crossing = {"tenants", "api_keys", "jobs"}
    # So is a chore's look for the tenants that have work for it.
    lookup = f"SELECT {', '.join(f'tenants.{it.key}' for it in TENANT_COLUMNS)} FROM tenants "
    for statement in (one for one in seen if not one.startswith(lookup)):
        for table in Table.metadata.tables.keys() - crossing:
            if re.search(rf"\b(FROM|JOIN|UPDATE) {table}\b", statement):
                # The ORM names a row that has been found already by its key.
                by_row = statement.endswith(f" WHERE {table}.id = ?")
                nothing = " WHERE 0 = 1" in statement
                assert by_row or nothing or f"{table}.tenant_id = ?" in statement, statement
    assert len(seen) > 50


def test_every_change_takes_an_idempotency_key(walk):
    only_reads = re.compile(r"/(search|list|profile|review|exports|plans|evaluations)$")
    for operation in walk.operations:
        if operation.method != "GET" and not only_reads.search(operation.path):
            names = {parameter["name"] for parameter in operation.spec.get("parameters", [])}
            assert "idempotency-key" in names, operation


def test_one_tenants_writes_leave_anothers_scores_unchanged(acme, globex):
    acme.put("default", "a.md", b"# Refunds\n\nA manager approves each refund.")
    acme.put("default", "b.md", b"# Leave\n\nA manager approves leave.")
    acme.remember_many("anna", [{"text": "Asked for a refund."}, {"text": "Asked for leave."}])

    def scores():
        found = [*acme.search("refund approval"), *acme.recall("anna", "refund")]
        return [one.score for one in found]

    before = scores()
    for number in range(20):
        globex.put("default", f"{number}.md", f"# Refund {number}\n\nRefund approval.".encode())
        globex.remember("anna", f"Refund number {number}.")

    assert len(before) == 4
    assert scores() == before
