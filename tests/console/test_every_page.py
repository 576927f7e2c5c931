"""Every route of the console, with every wrong visitor. Nothing here lists them."""

import re
from typing import NamedTuple
from urllib.parse import urlencode

import pytest

from console.browsing import Plain
from console.furnishing import ANNA, NAME, link_for
from kartoteka_core.storage.tables import Table
from kartoteka_core.tenancy.principal import GRANTS, Permission, Role
from kartoteka_service.console.app import ROUTERS

OPEN_TO_ALL = re.compile(r"/|/console(/sign-in.*|/static/.*|/me/open)?")
PRIVATE = ("Gdynia", "Zieli", "duty manager", "Court case", "onerror", "refunds.md", "Help desk")
FIELDS = {
    "subject": ANNA,
    "query": NAME,
    "text": "Changed.",
    "reason": "Because.",
    "version": "1",
    "decision": "reject",
    "stopped": "true",
    "enabled": "false",
    "note": "A note.",
    "roles": "admin",
    "kind": "access",
    "collection": "handbook",
    "path": "finance/refunds.md",
    "words": "Anna",
    "record": "none",
}


class Call(NamedTuple):
    method: str
    route: str
    path: str
    needs: Permission | None

    def by(self, visitor, **fields):
        fields = {"csrf": visitor.csrf, **FIELDS, **fields}
        if self.method == "PUT":
            header = {"X-Console": urlencode(fields)}
            return visitor.http.put(self.path, content=b"Changed.", headers=header)
        return (
            visitor.post(self.path, **fields) if self.method == "POST" else visitor.get(self.path)
        )

    @property
    def own_page(self):
        return self.route.startswith("/console/me")

    @property
    def closed(self):
        return not OPEN_TO_ALL.fullmatch(self.route)


@pytest.fixture(scope="module")
def calls(harbour):
    ids = harbour.ids | {"static": ["console.css"]}
    return [
        Call(method, route.path, re.sub(r"{\w+}", id, route.path), needs)
        for router in ROUTERS
        for needs in [Permission[router.tags[0]] if router.tags else None]
        for route in router.routes
        for method in route.methods
        for id in (ids[route.path.split("/")[2]][:2] if "{" in route.path else [""])
    ]


@pytest.fixture
def unchanged(site, harbour):
    def rows():
        tenant_id = site.admin(harbour.tenant).tenant.id
        moving = ("audit", "search_days", "jobs", "console_sessions", "api_keys", "tenants")
        with site.core.database.across_tenants() as session:
            return {
                table.name: session.execute(
                    table.select()
                    .with_only_columns(*(it for it in table.c if it.name != "retrieved"))
                    .where(table.c.tenant_id == tenant_id)
                ).all()
                for table in Table.metadata.sorted_tables
                if table.name not in moving and "tenant_id" in table.c
            }

    before = rows()
    yield
    assert rows() == before


def test_every_page_opens_in_both_languages_with_its_protections(site, harbour, calls):
    shown = ""
    for language in ("en", "pl"):
        admin = Plain(site, **{"Accept-Language": language})
        admin.open(link_for(harbour.admin)).sign_in(site.key(harbour.tenant))
        for call in calls:
            if call.method == "GET" and call.closed:
                answer = admin.finished(call.path)
                assert answer.status_code == 200, call
                assert answer.headers["cache-control"] == "no-store", call
                assert "unsafe" not in answer.headers["content-security-policy"], call
                if "html" in answer.headers["content-type"]:
                    assert not re.search(r"<style|<script>|<\w[^<>]* (style|on\w+)=", answer.text)
                    assert not re.search(r'(src|action)="(https?:)?//', answer.text), call
                shown += answer.text
    assert [text for text in PRIVATE if text not in shown] == []


def test_no_session_opens_nothing(site, harbour, calls, unchanged):
    nobody = Plain(site, Authorization=f"Bearer {site.key(harbour.tenant)}")
    closed = [call for call in calls if call.closed]
    assert [call for call in closed if call.by(nobody).status_code != 401] == []
    assert len(closed) > 60


@pytest.mark.parametrize("role", [Role.EDITOR, Role.APPROVER, Role.PRIVACY])
def test_a_role_is_refused_all_that_is_not_its_own(site, harbour, calls, role, unchanged):
    visitor = Plain(site).sign_in(site.key(harbour.tenant, role))
    menu = visitor.get("/", follow_redirects=True).text
    for call in calls:
        if call.closed and call.needs not in GRANTS[role] and call.route != "/console/sign-out":
            assert call.by(visitor).status_code == (401 if call.own_page else 403), call
            assert f'"{call.path}"' not in menu


def test_a_persons_link_opens_their_page_and_nothing_else(site, harbour, calls):
    link = link_for(harbour.admin, "piotr")
    piotr, ticket = Plain(site).open(link), link.partition("#")[2]
    assert piotr.get("/v1/whoami", headers={"Authorization": f"Bearer {ticket}"}).status_code == 401
    assert Plain(site).post("/console/sign-in", key=ticket).status_code == 401
    piotr.http.cookies.set("kartoteka_session", ticket)

    for call in calls:
        if call.needs or (call.own_page and "{" in call.route):
            assert call.by(piotr).status_code == (403 if call.needs else 404), call
    assert "Gdynia" not in piotr.get("/console/me").text + piotr.get("/console/me/download").text


def test_a_form_needs_its_token_and_its_own_site(site, harbour, calls, unchanged):
    key, link = site.key(harbour.tenant), link_for(harbour.admin)
    visitors = Plain(site), Plain(site).sign_in(key), Plain(site).open(link)
    anothers = Plain(site).sign_in(key).csrf
    for call in calls:
        if call.method != "GET":
            visitor = visitors[call.closed and 1 + call.own_page]
            for token in ("", anothers):
                assert call.by(visitor, csrf=token, key=key).status_code == 403, call
            visitor.http.headers["Sec-Fetch-Site"] = "same-site"
            assert call.by(visitor, key=key).status_code == 403, call
            del visitor.http.headers["Sec-Fetch-Site"]


def test_another_tenant_sees_and_changes_nothing(site, tenant, acme, calls, unchanged):
    staff, person = Plain(site).sign_in(site.key(tenant)), Plain(site).open(link_for(acme))
    for call in calls:
        if call.closed and not call.route.endswith(("sign-out", "finish")):
            visitor = person if call.own_page else staff
            answer = call.by(visitor, subject="someone", query="anna", path="new.md")
            if "{" in call.route:
                assert answer.status_code == 404, call
            if answer.status_code == 303:
                answer = visitor.finished(answer.headers["location"])
            elif call.method == "GET" and answer.is_success:
                answer = visitor.finished(call.path)
            assert answer.status_code < 500, call
            assert [text for text in PRIVATE if text in answer.text] == [], call
