"""The client's types against the OpenAPI document and mypy, and what importing it loads."""

import inspect
import subprocess
import sys
from typing import get_type_hints, is_typeddict

import pytest
from pydantic import BaseModel, TypeAdapter

from kartoteka import (
    AsyncClient,
    Client,
    administration,
    documents,
    editing,
    memories,
    privacy,
    runs,
    tokens,
)
from kartoteka.answer import Answer

# Each type, the operation that answers with it, and the way to it in that answer.
ANSWERS = [
    (documents.Stored, "roll_back"),
    (documents.Document, "get_document"),
    (documents.DocumentSummary, "list_documents", "items"),
    (documents.Hit, "search", "results"),
    (documents.Reference, "read_reference"),
    (documents.DocumentOutline, "outline_reference"),
    (memories.ScoredMemory, "recall", "results"),
    (memories.Profile, "profile"),
    (memories.Conversation, "add_conversation"),
    (memories.Subject, "put_subject"),
    (memories.Merged, "merge_subjects"),
    (privacy.Erasure, "erase_subject"),
    (runs.Run, "start_run"),
    (runs.RunSummary, "list_runs", "items"),
    (runs.Approval, "decide_approval"),
    (tokens.Token, "create_token"),
    (tokens.MemoryLink, "create_memory_link"),
    (editing.Collection, "list_collections", "items"),
    (editing.Version, "list_versions", "versions"),
    (editing.Diff, "diff_versions"),
    (editing.Evaluation, "evaluate"),
    (editing.ContentReport, "content_report"),
    (administration.Identity, "who_am_i"),
    (administration.NewKey, "create_key"),
    (administration.Key, "list_keys", "items"),
    (administration.Job, "get_job"),
]
REQUESTS = [
    (documents.Filter, "search", "filter"),
    (memories.NewMemory, "remember", "memories"),
    (memories.RecallOptions, "recall"),
    (memories.MemoryFilter, "list_memories"),
    (memories.ConversationFields, "add_conversation"),
    (editing.DocumentOptions, "configure_document"),
    (editing.Question, "evaluate", "questions"),
    (editing.EvaluationOptions, "evaluate"),
    (administration.KeyOptions, "create_key"),
    (runs.RunOptions, "start_run"),
    (runs.Budget, "start_run", "budget"),
]


class Schema:
    """A JSON schema, seen through its references and unions."""

    def __init__(self, node, root):
        while "$ref" in node:
            parts, node = node["$ref"].split("/")[1:], root
            for part in parts:
                node = node[part]
        self.node, self.root = node, root

    @property
    def options(self):
        if "anyOf" not in self.node:
            return [self]
        return [it for one in self.node["anyOf"] for it in Schema(one, self.root).options]

    @property
    def fields(self):
        return {k: Schema(v, self.root) for k, v in self.node.get("properties", {}).items()}

    def inside(self, *names):
        schema = self
        for name in names:
            schema = schema.fields[name].options[0]
            schema = Schema(schema.node.get("items", schema.node), self.root)
        return schema


def disagreements(ours, theirs, place):
    """Whatever the server may answer that the client's type doesn't describe."""
    by_type = {option.node.get("type"): option for option in ours.options}
    for given in theirs.options:
        taken = by_type.get(given.node.get("type")) or by_type.get(None)
        if not taken or taken.node.get("format") != given.node.get("format"):
            yield f"{place} may be {given.node}"
            continue
        for name, field in taken.fields.items():
            if name in given.fields:
                yield from disagreements(field, given.fields[name], f"{place}.{name}")
            else:
                yield f"{place}.{name} is never sent"
        for key in ("items", "additionalProperties"):
            if isinstance(taken.node.get(key), dict) and isinstance(given.node.get(key), dict):
                inner = Schema(taken.node[key], taken.root), Schema(given.node[key], given.root)
                yield from disagreements(*inner, f"{place}[]")


@pytest.fixture(scope="module")
def body(site):
    with site.client("contract") as client:
        document = client.request("GET", "/openapi.json")
    operations = {
        operation["operationId"]: operation
        for path in document["paths"].values()
        for operation in path.values()
    }

    def body(operation_id, *, sent=False):
        operation = operations[operation_id]
        part = operation["requestBody"] if sent else next(iter(operation["responses"].values()))
        return Schema(part["content"]["application/json"]["schema"], document)

    return body


def descendants(base):
    return {it for child in base.__subclasses__() for it in (child, *descendants(child))}


def test_every_answer_type_agrees_with_the_openapi_document(body):
    checked, faults = set(), []
    for model, operation, *way in ANSWERS:
        ours = model.model_json_schema()
        faults += disagreements(Schema(ours, ours), body(operation).inside(*way), model.__name__)
        checked |= {model.__name__, *ours.get("$defs", {})}

    assert faults == []
    assert checked == {model.__name__ for model in descendants(Answer) - {editing.Findings}}


def test_the_comparison_notices_a_type_that_is_wrong(body):
    class Wrong(BaseModel):
        text: int
        topic: str
        colour: str

    ours = Wrong.model_json_schema()
    faults = disagreements(Schema(ours, ours), body("get_memory"), "Memory")

    assert [fault.split()[0] for fault in faults] == [
        "Memory.text",
        "Memory.topic",
        "Memory.colour",
    ]


@pytest.mark.parametrize("entry", REQUESTS, ids=lambda entry: entry[0].__name__)
def test_every_argument_is_one_that_the_server_takes(body, entry):
    fields, operation, *way = entry
    taken = body(operation, sent=True).inside(*way).fields

    for name, annotation in get_type_hints(fields).items():
        ours = TypeAdapter(dict if is_typeddict(annotation) else annotation).json_schema()
        types = {option.node["type"] for option in Schema(ours, ours).options}
        assert types <= {option.node["type"] for option in taken[name].options}, name
        assert ours.get("enum") == taken[name].node.get("enum"), name


def test_both_clients_have_the_same_documented_methods():
    def methods(kind):
        public = [(k, v) for k, v in inspect.getmembers(kind, callable) if not k.startswith("_")]
        assert all(method.__doc__ for name, method in public if name != "close")
        return {name: list(inspect.signature(method).parameters) for name, method in public}

    assert methods(Client) == methods(AsyncClient)
    assert methods(Client)["read"] == ["self", "ref", "scope", "max_tokens"]


def test_importing_the_client_loads_nothing_heavy():
    code = "import sys, kartoteka; print(*{name.partition('.')[0] for name in sys.modules})"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())

    assert not loaded & {"anthropic", "fastapi", "numpy", "sqlalchemy", "kartoteka_core"}


USE = """
from collections.abc import AsyncIterator, Iterator
from typing import assert_type
from kartoteka import AsyncClient, Client, Hits, Memory

async def use(client: Client, awaited: AsyncClient) -> None:
    assert_type(client.search("refund", limit=1), Hits)
    assert_type(await awaited.search("refund", limit=1), Hits)
    assert_type(client.memories("anna"), Iterator[Memory])
    assert_type(awaited.memories("anna"), AsyncIterator[Memory])
    client.remember("anna", "Text.", kind="fcat")  # type: ignore[arg-type]
    await awaited.recall("anna")  # type: ignore[call-arg]
    awaited.forget("id")  # type: ignore[unused-coroutine]
"""


def test_mypy_sees_each_clients_own_types(tmp_path):
    # Under --strict an unused `ignore` is an error, so each marked mistake must be caught.
    (tmp_path / "mypy.ini").write_text("[mypy]\n[mypy-anthropic.*]\nfollow_imports = skip\n")
    command = [sys.executable, "-m", "mypy", "--strict", "-c", USE]

    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    assert done.returncode == 0, done.stdout
