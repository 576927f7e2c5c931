from datetime import timedelta

import pytest

from kartoteka import Client, KartotekaError
from kartoteka_core.clock import now
from kartoteka_core.tenancy import credentials
from support.forensics import traces
from support.site import Cli, open_site


def refusal(call, *arguments, **options):
    with pytest.raises(KartotekaError) as caught:
        call(*arguments, **options)
    return caught.value.kind


def token_of(client, **body):
    token = client.request("POST", "/v1/tokens", json=body)["token"]
    return Client(str(client.http.base_url), token)


def whoami(client):
    return client.request("GET", "/v1/whoami")


@pytest.fixture
def two_minutes_pass(monkeypatch):
    return lambda: monkeypatch.setattr(credentials, "now", lambda: now() + timedelta(minutes=2))


def test_a_key_is_shown_once_and_stored_as_a_hash(site, acme):
    headers = {"Idempotency-Key": "first"}
    made = acme.request("POST", "/v1/keys", json={"roles": ["agent"]}, headers=headers)

    assert whoami(Client(site.url, made["key"]))["key_id"] == made["id"]
    assert made["key"] not in acme.http.get("/v1/keys").text
    assert traces(site.data, made["key"]) == []


def test_revoking_a_key_stops_it_and_its_tokens_at_once(site, acme):
    made = acme.request("POST", "/v1/keys", json={"roles": ["agent"]})
    backend = Client(site.url, made["key"])
    token = token_of(backend, subject="anna")

    acme.request("DELETE", f"/v1/keys/{made['id']}")

    assert refusal(whoami, backend) == refusal(whoami, token) == "unauthenticated"


def test_a_token_expires_and_cannot_prolong_itself(acme, two_minutes_pass):
    token = token_of(acme, ttl=60)
    prolonged = token_of(token, ttl=3600)

    two_minutes_pass()

    assert refusal(whoami, token) == refusal(whoami, prolonged) == "unauthenticated"


def test_a_token_has_no_more_rights_than_its_key(site, tenant):
    backend = site.client(tenant, "agent", groups=["sales", "support"])
    narrowed = token_of(backend, groups=["Sales"], subject="anna")

    assert whoami(narrowed)["groups"] == ["sales"]
    assert refusal(token_of, backend, groups=["hr"]) == "permission"
    assert refusal(token_of, narrowed, groups=["support"]) == "permission"
    assert refusal(token_of, narrowed, subject="piotr") == "permission"
    assert whoami(token_of(narrowed))["bound_to_subject"]


def test_an_admins_token_cannot_make_keys(acme):
    body = {"roles": ["admin"]}
    assert refusal(token_of(acme).request, "POST", "/v1/keys", json=body) == "permission"


def test_a_bound_key_is_only_that_persons_agent_whatever_its_role(site, tenant):
    bound = site.client(tenant, "admin", subject="anna")

    assert refusal(bound.request, "POST", "/v1/keys", json={"roles": ["admin"]}) == "permission"
    assert refusal(bound.request, "POST", "/v1/exports", json={"subject": "piotr"}) == "permission"
    assert refusal(bound.recall, "piotr", "anything") == "permission"


@pytest.mark.parametrize("bearer", ["kk_wrong", "kt_", "kt_AAAA", "kt_" + "A" * 80, "ko_x:default"])
def test_a_made_up_credential_is_refused(site, bearer):
    assert refusal(whoami, Client(site.url, bearer)) == "unauthenticated"


def test_a_repeated_write_happens_once_and_a_reused_key_is_refused(acme, globex):
    def create(client, role):
        headers = {"Idempotency-Key": "7"}
        return client.request("POST", "/v1/keys", json={"roles": [role]}, headers=headers)

    first = create(acme, "agent")

    assert create(acme, "agent") == first
    assert len(list(acme.items("GET", "/v1/keys"))) == 2
    assert refusal(create, acme, "editor") == "conflict"
    assert create(globex, "agent") != first


def test_a_key_expires_and_its_tokens_with_it(site, acme, two_minutes_pass):
    made = acme.request("POST", "/v1/keys", json={"roles": ["agent"], "ttl": 60})
    key = Client(site.url, made["key"])
    token = token_of(key, ttl=3600)

    two_minutes_pass()

    assert refusal(whoami, key) == refusal(whoami, token) == "unauthenticated"


def test_a_rotated_key_keeps_its_id_and_both_secrets_work_for_the_overlap(site, acme):
    made = acme.request("POST", "/v1/keys", json={"roles": ["admin"], "ttl": 3600})
    route, old = f"/v1/keys/{made['id']}/rotate", Client(site.url, made["key"])

    rotated = old.request("POST", route, json={})

    assert whoami(Client(site.url, rotated["key"])) == whoami(old)
    assert rotated["expires_at"] > made["expires_at"]
    assert refusal(old.request, "POST", route, json={}) == "conflict"
    acme.request("DELETE", f"/v1/keys/{made['id']}")
    assert refusal(whoami, old) == "unauthenticated"
    assert refusal(acme.request, "POST", route, json={}) == "conflict"


def test_a_leaked_secret_and_its_tokens_stay_dead_after_a_restore(cli, tmp_path):
    made = cli.json("keys", "create", "--role", "agent", "--days", 90)
    cli.json("backup", tmp_path / "backups")
    [archive] = (tmp_path / "backups").glob("data-*")
    with open_site(cli.data) as site:
        token = Client(site.url, made["key"]).token(None, ttl=3600).token
        rotated = cli.json("keys", "rotate", made["id"], "--overlap-hours", 0)
        cli.json("backup", tmp_path / "backups")

    [keys] = (tmp_path / "backups").glob("keys*")
    Cli(tmp_path / "new").json("restore", archive, "--keys", keys)

    with open_site(tmp_path / "new") as site:
        assert whoami(Client(site.url, rotated["key"]))["key_id"] == made["id"]
        for dead in (made["key"], token):
            assert refusal(whoami, Client(site.url, dead)) == "unauthenticated"
