import pytest

from kartoteka import KartotekaError
from kartoteka_core.errors import BadParameter
from kartoteka_service.agent.toolbox.servers import load_servers
from support.agents import call
from support.claude import reply
from support.site import open_site, wait_until

CHECKED_BY = """desk:
  tenants: [a]
  command: [x]
  tools: {look: %s, send: {version: {tool: look, arguments: [], field: version}}}"""


def test_the_default_agent_only_reads(office, claude):
    claude.script(reply("Hello."))

    office.ask(subject="anna")

    assert {tool["name"] for tool in claude.requests[0]["tools"]} == {
        *("search_procedures", "read_reference", "outline_document", "recall"),
        *("ask_user", "report_contradiction"),
    }


def test_a_run_keeps_its_version_and_a_rollback_is_one_call(office, claude):
    office.configure(name="desk", prompt="Be brief.", model="claude-haiku-5-5")
    claude.script(call("ask_user", question="Which?"), *[reply("Fine.")] * 3)
    waiting = office.ask(agent="desk")

    office.configure(name="desk", prompt="Be thorough.")
    assert office.configure(name="desk", prompt="Be thorough.")["version"] == 2
    runs = [office.answer(waiting, "That."), office.ask(agent="desk")]
    office.admin.request("POST", "/v1/agents/desk/rollback")
    runs.append(office.ask(agent="desk"))

    assert [run["agent_version"] for run in runs] == [1, 2, 3]
    assert ["haiku" in body["model"] for body in claude.requests] == [True, True, False, True]
    assert claude.requests[-1]["system"][0]["text"].endswith("Be brief.")
    versions = office.admin.items("GET", "/v1/agents/desk/versions", limit=2)
    assert [agent["version"] for agent in versions] == [3, 2, 1]


def test_a_second_rollback_goes_further_back(office):
    def roll_back():
        return office.admin.request("POST", "/v1/agents/desk/rollback")["config"]["prompt"]

    for prompt in ("First.", "Second.", "Bad."):
        office.configure(name="desk", prompt=prompt)
    assert roll_back() == "Second."
    office.configure(name="desk", prompt="Worse.")

    assert [roll_back(), roll_back()] == ["Second.", "First."]
    with pytest.raises(KartotekaError, match="no version as early"):
        roll_back()


def test_the_default_agent_rolls_back_to_the_built_in_one(office):
    office.configure()

    agent = office.admin.request("POST", "/v1/agents/default/rollback")

    assert (agent["version"], agent["config"]["autonomy"]) == (2, "read_only")


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"tools": ["private/send"]}, "operator has listed"),
        ({"tools": ["lab/recall"]}, "operator has listed"),
        ({"tools": ["lab/look"], "url": "somewhere"}, "unknown field"),
        ({"tools": ["remember"], "autonomy": "read_only"}, "autonomy `draft`"),
        ({"tools": ["lab/undeclared"], "autonomy": "draft"}, "autonomy `act_with_approval`"),
        ({"tools": ["lab/look", "broken/look"]}, "same name"),
        ({"requires": ["lab/send"]}, "must be in `tools`"),
        ({"result_schema": {"type": "object", "anyOf": [{"required": ["a"]}]}}, "at the top"),
        ({"model": "gpt"}, "price is known"),
        ({"result_schema": {"type": "object", "required": 1}}, "not a JSON Schema"),
        ({"result_schema": {"type": "object", "properties": {"a": {"$ref": "#"}}}}, "can't use"),
    ],
)
def test_a_configuration_that_cannot_work_is_refused_with_the_cause(office, config, cause):
    with pytest.raises(KartotekaError, match=cause):
        office.configure(**config)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("desk: {command: [x]}", "desk.tenants"),
        ("desk: {tenants: [a]}", "either `command` or `url`"),
        ("desk: {tenants: [a], command: [x], tools: {send: {aproval: no}}}", "unknown field"),
        ("desk:\n  - [", "not valid YAML"),
        (CHECKED_BY % "{}", "declare look with"),
        (CHECKED_BY % "{writes: [], approval: no, groups: [hr]}", "open to every group"),
    ],
)
def test_a_faulty_list_of_servers_is_refused_with_the_cause(tmp_path, text, cause):
    (path := tmp_path / "servers.yaml").write_text(text)

    with pytest.raises(BadParameter, match=cause):
        load_servers(path)


def test_a_server_loads_the_sdk_before_its_first_run(agent_settings, tmp_path):
    with open_site(tmp_path / "data", **agent_settings[2]) as site:
        wait_until(lambda: "client" in vars(site.core.claude))
