import json

import pytest

from support.agents import QUESTION, REFUNDS, call, quote_last, research
from support.claude import reply


def last_request(claude):
    return json.dumps(claude.requests[-1]["messages"], ensure_ascii=False)


def test_a_session_goes_on_word_for_word_and_may_cite_what_it_has_read(office, claude):
    claude.script(*research(), quote_last, reply("Yes."), quote_last)
    office.ask(session="1")
    before = claude.requests[-1]["messages"]

    office.ask("Sure?", session="1")
    run = office.ask("And when?", session="1")

    assert claude.requests[-1]["messages"][: len(before)] == before
    assert "Sure?" in last_request(claude) and len(run["citations"]) == 1


def test_a_long_session_starts_afresh_from_a_handoff(office, claude):
    long = lambda body: quote_last(body) | {"usage": {"input_tokens": 50_000, "output_tokens": 9}}
    claude.script(*research(), long, call("ask_user", question="Which order?"), reply("Fine."))
    first = office.ask(session="1")
    office.ask("Refund me.", session="1")

    office.ask("A-17", session="1")

    [message] = claude.requests[-1]["messages"]
    handoff = json.loads(message["content"][1]["text"].partition("\n")[2])
    assert handoff == [
        {
            "goal": QUESTION,
            "findings": first["answer"],
            "references": {first["citations"][0]["ref"]: "Refunds > Above 500 PLN"},
        },
        {"goal": "Refund me.", "open_questions": "Which order?"},
    ]


@pytest.mark.parametrize("subjects", [("anna", "piotr"), ("anna", None), (None, None)])
def test_two_people_who_use_one_session_id_share_nothing(office, claude, subjects):
    claude.script(reply("Noted."), reply("No idea."))
    office.ask("My code is 4417.", subject=subjects[0], session="1")

    office.ask("My code?", by=office.client("agent"), subject=subjects[1], session="1")

    assert "4417" not in last_request(claude)


def test_a_caller_with_other_groups_does_not_continue_the_session(office, claude):
    claude.script(reply("It is 4417."), reply("No idea."))
    office.ask(by=office.client("agent", groups=["hr"]), subject="anna", session="1")

    office.ask(subject="anna", session="1")

    assert "4417" not in last_request(claude)


def test_a_forgotten_memory_is_not_sent_again(office, claude):
    memory = office.admin.remember("anna", "Has a peanut allergy.")
    claude.script(call("recall", query="allergy"), reply("No peanuts, then."), reply("Hello."))
    office.ask(subject="anna", session="1")
    assert "peanut" in last_request(claude)

    office.admin.forget(memory.id)
    office.ask(subject="anna", session="1")

    assert "peanut" not in last_request(claude)


def test_a_memory_that_the_session_wrote_and_then_forgot_is_not_sent_again(office, claude):
    office.configure()
    claude.script(call("remember", text="Has a peanut allergy."), reply("Noted."))
    office.ask(subject="anna", session="1")
    [memory] = office.admin.memories("anna")
    claude.script(call("forget", id=memory.id), reply("Forgotten."), reply("Hello."))
    office.decide(office.ask(subject="anna", session="1"))

    office.ask(subject="anna", session="1")

    assert "peanut" not in last_request(claude)


def test_a_replaced_procedure_is_not_sent_again(office, claude):
    claude.script(*research(), quote_last, reply("Hello."))
    office.ask(session="1")

    office.admin.put("handbook", "refunds.md", REFUNDS.replace(b"manager", b"director"))
    office.ask(session="1")

    assert "manager" not in last_request(claude)


def test_a_deleted_run_leaves_its_session(office, claude):
    claude.script(reply("Noted."), reply("Hello."), reply("No idea."))
    first = office.ask("My code is 4417.", session="1")
    office.ask("Hello.", session="1")

    office.agent.request("DELETE", f"/v1/runs/{first['id']}")
    run = office.ask("My code?", session="1")

    assert run["status"] == "completed" and "4417" not in last_request(claude)


def test_a_deleted_run_leaves_the_handoffs_of_later_runs(office, claude):
    claude.script(call("ask_user", question="Why?"), reply("Hello."), reply("Yes."), reply("No."))
    first = office.ask("My code is 4417.", subject="anna", session="1")
    for text in ("Hello.", "Still there?"):
        office.ask(text, subject="anna", session="1")
        assert "4417" in last_request(claude)

    office.agent.request("DELETE", f"/v1/runs/{first['id']}")
    office.ask("My code?", subject="anna", session="1")

    assert "4417" not in last_request(claude) + json.dumps(office.admin.export("anna"))


def test_an_attached_run_brings_no_other_run_of_its_session_to_the_person(office, claude):
    office.configure(tools=["search_procedures"])
    claude.script(*[reply("Noted.")] * 3)
    office.ask("Another customer's code is 4417.", session="1")
    hers = office.ask("Now Anna's ticket.", session="1")
    office.agent.request("POST", f"/v1/runs/{hers['id']}/subject", json={"subject": "anna"})

    office.ask("What came before?", by=office.client("agent", subject="anna"), session="1")

    assert "Anna's ticket" in last_request(claude) and "4417" not in last_request(claude)


def test_a_new_memory_does_not_break_the_conversation(office, claude):
    office.admin.remember("anna", "Has a peanut allergy.")
    claude.script(call("recall", query="allergy"), reply("I see."), reply("Hello."))
    office.ask(subject="anna", session="1")
    before = claude.requests[-1]["messages"]

    office.admin.remember("anna", "Likes tea.")
    office.ask(subject="anna", session="1")

    assert claude.requests[-1]["messages"][: len(before)] == before


def test_one_models_turns_are_not_sent_to_another(office, claude):
    office.configure(model="claude-haiku-5-5")
    claude.script(*research(), quote_last, reply("Hello."))
    office.ask(session="1")

    office.configure(model="claude-sonnet-5-6")

    assert office.ask(session="1")["status"] == "completed"
