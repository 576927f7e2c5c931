"""Faults on the way to a real server, or in its place."""

import pickle
from types import SimpleNamespace

import anyio
import httpx2
import pytest

from kartoteka import (
    BadParameter,
    Client,
    KartotekaError,
    RateLimited,
    Unavailable,
    connection,
)
from kartoteka.errors import error_of
from kartoteka_core.errors import Kind

LOST = "the server acts, and its answer is lost"


def problem(status, kind, **headers):
    headers = {"Content-Type": "application/problem+json", **headers}
    return httpx2.Response(status, headers=headers, json={"kind": kind, "detail": "Scripted."})


class Network(httpx2.MockTransport):
    """Plays its faults, one for each request, and then lets requests through."""

    def __init__(self, *faults):
        super().__init__(self._pass_on)
        self.faults, self.requests = list(faults), []

    def _pass_on(self, request):
        self.requests.append(request)
        fault = self.faults.pop(0) if self.faults else None
        if isinstance(fault, httpx2.Response):
            return fault
        with httpx2.HTTPTransport(verify=False) as server:
            answer = server.handle_request(request)
            content = answer.read()
        if fault is LOST:
            raise httpx2.ReadError("connection reset")
        return httpx2.Response(answer.status_code, headers=answer.headers, content=content)

    @property
    def keys(self):
        return [request.headers.get("Idempotency-Key") for request in self.requests]


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    waits = []

    async def sleep(seconds):
        waits.append(seconds)

    monkeypatch.setattr(connection, "time", SimpleNamespace(sleep=waits.append))
    monkeypatch.setattr(anyio, "sleep", sleep)
    return waits


def test_a_write_whose_answer_is_lost_happens_once(connect, acme):
    network = Network(LOST, LOST)

    memory = connect(transport=network).remember("anna", "The parcel came.")

    assert [stored.id for stored in acme.memories("anna")] == [memory.id]
    assert len(network.keys) == 3 and len(set(network.keys)) == 1


def test_a_tools_write_happens_once_though_its_token_is_renewed_midway(site, tenant, acme):
    network = Network()
    client = Client(site.url, site.key(tenant), transport=network)
    remember = next(tool for tool in client.tools(subject="anna") if tool.name == "remember")
    network.faults += [LOST, problem(401, "unauthenticated")]

    remember.call({"text": "The parcel came.", "kind": "episode"})

    assert len(list(acme.memories("anna"))) == 1
    assert len(set(network.keys) - {None}) == 1


def test_a_deletion_whose_answer_is_lost_is_no_error(connect, acme):
    memory = acme.remember("anna", "The parcel came.")

    connect(transport=Network(LOST)).forget(memory.id)

    assert list(acme.memories("anna")) == []


def test_an_erasure_whose_answer_is_lost_gives_its_receipt(connect, acme):
    acme.remember("anna", "The parcel came.")

    assert connect(transport=Network(LOST)).erase("anna").erased["memories"] == 1


def test_an_erasure_that_meets_errors_is_asked_for_again_and_then_reported(connect, acme):
    acme.remember("anna", "The parcel came.")
    stuck = {"id": "1", "status": "pending", "detail": "Full."}
    stuck |= {"namesakes": [], "to_review": [], "unverified_requests": []}
    client = connect(transport=Network(*(httpx2.Response(200, json=stuck) for _ in range(4))))

    with pytest.raises(Unavailable, match="not done.*Full"):
        client.erase("anna")
    assert client.erase("anna").erased["memories"] == 1


def test_a_key_is_sent_only_where_a_repeat_would_matter(connect):
    network = Network()
    client = connect(transport=network)

    client.put("notes", "a.md", b"Text.")
    client.search("text")
    connect(transport=network, retries=0).remember("anna", "First.")
    client.remember("anna", "Second.")
    client.remember("anna", "Second.")

    assert network.keys[:3] == [None] * 3
    assert None not in network.keys[3:] and network.keys[3] != network.keys[4]


def test_retry_after_is_obeyed(connect, waits):
    network = Network(problem(429, "rate_limited", **{"Retry-After": "7"}))

    assert connect(transport=network).recall("anna", "parcel") == []
    assert waits == [7]


def test_a_long_retry_after_is_left_to_the_caller(connect, waits):
    network = Network(problem(429, "rate_limited", **{"Retry-After": "3600"}))

    with pytest.raises(RateLimited) as refusal:
        connect(transport=network).recall("anna", "parcel")
    assert (refusal.value.retry_after, waits) == (3600, [])


def test_waits_grow_and_then_it_gives_up(connect, waits):
    network = Network(*[httpx2.Response(502, text="<h1>Bad gateway</h1>")] * 3)

    with pytest.raises(Unavailable, match="answered 502"):
        connect(transport=network).search("refund")
    assert len(waits) == 2 and waits[0] < waits[1]


@pytest.mark.parametrize("fault", [(409, "conflict"), (500, "unavailable")])
def test_what_would_fail_again_is_not_retried(connect, waits, fault):
    with pytest.raises(KartotekaError, match="Scripted"):
        connect(transport=Network(problem(*fault))).remember("anna", "Text.")
    assert waits == []


def test_a_plain_request_is_tried_once_and_carries_no_key(connect):
    network = Network(LOST)

    with pytest.raises(Unavailable, match="Can't reach the server"):
        connect(transport=network).request("POST", "/v1/keys", json={"roles": ["agent"]})
    assert network.keys == [None]


def test_a_stream_that_breaks_or_ends_in_an_error_raises(connect):
    sent = 'event: error\ndata: {"kind": "rate_limited", "detail": "Wait."}\n\n'
    refusal = httpx2.Response(200, headers={"Content-Type": "text/event-stream"}, text=sent)
    client = connect(transport=Network(LOST, refusal))

    with pytest.raises(Unavailable, match="connection reset"):
        list(client.stream("Hello."))
    with pytest.raises(RateLimited, match="Wait"):
        list(client.stream("Hello."))


def test_another_sites_page_is_a_clear_error(connect):
    network = Network(httpx2.Response(200, html="<h1>Sign in</h1>"))

    with pytest.raises(Unavailable, match="Is Kartoteka there"):
        connect(transport=network).search("refund")


def test_a_newer_servers_fields_and_statuses_are_kept(connect):
    stored = {"status": "queued", "version": 1, "passages": 0, "embedded": 0, "warnings": []}
    network = Network(httpx2.Response(200, json={**stored, "colour": "red"}))

    answer = connect(transport=network).put("notes", "a.md", b"Text.")

    assert (answer.status, answer.colour) == ("queued", "red")


def test_each_error_kind_has_a_class_that_survives_a_process_pool():
    errors = [pickle.loads(pickle.dumps(error_of(kind, "Why."))) for kind in Kind]

    assert len({type(error) for error in errors} - {KartotekaError}) == len(Kind)
    assert [(error.kind, str(error)) for error in errors] == [(kind, "Why.") for kind in Kind]
    assert type(error_of("new_kind", "Why.")) is KartotekaError


@pytest.mark.parametrize("url", [None, "localhost:8000", "http://localhost:port"])
def test_a_missing_or_broken_url_is_refused_at_once(url):
    with pytest.raises(BadParameter, match="URL"):
        Client(url, "key")
