import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.scripted import skip
from sessions_app.errors import Refusal
from sessions_app.models import DailyUsage, Run
from synapse_app.models import Delivery, Rule
from synapse_app.routing import expressions, rule_from_event, rulebook, rules, syntax
from tests import acts

DOUBLED = "payload" + "|[@,@]" * 60


def event(payload, event_type="todo.created", **fields):
    envelope = {"event_type": event_type, "payload": payload}
    return Delivery(event_type=event_type, envelope_json=json.dumps(envelope), **fields)


def key_of(template, payload):
    return rules.decide([Rule(action="route", session_key=template)], event(payload)).session_key


def test_a_thousand_ignored_events_cost_no_model_call(model, user, target):
    rulebook.create(workspace=user.workspace, event_type="noise.*", action="ignore")
    for number in range(1000):
        acts.post(target, {"event_id": number, "event_type": "noise.tick", "payload": {}})
    acts.work()
    assert Delivery.objects.filter(status="skipped", reason="rule").count() == 1000
    assert model.requests == []
    assert not DailyUsage.objects.exists()


def test_ignore_and_notify_work_with_no_model(user, target):
    rulebook.create(workspace=user.workspace, event_type="ping", action="ignore")
    rulebook.create(
        workspace=user.workspace,
        event_type="disk.*",
        action="notify",
        level="warning",
        task="{payload.host} is at {payload.used}%{payload.absent} {{sic}}",
    )
    assert acts.react(target, event_type="ping").status == "skipped"
    told = acts.react(target, {"host": "db-1", "used": 97}, event_type="disk.full")
    assert told.status == "finished"
    assert (told.notification.message, told.notification.level) == (
        "db-1 is at 97% {sic}",
        "warning",
    )
    assert acts.react(target, event_type="other").reason == "no_model"


def test_the_first_active_match_wins_and_no_match_goes_to_the_dispatcher(model, user, target):
    rulebook.create(workspace=user.workspace, name="off", action="notify", is_active=False)
    rulebook.create(
        workspace=user.workspace, name="big", condition="payload.n > `5`", action="ignore"
    )
    rulebook.create(workspace=user.workspace, name="any", condition="payload.n", action="notify")
    assert [acts.react(target, {"n": n}).rule for n in (9, 0)] == ["big", "any"]
    model.queue(skip())
    assert acts.react(target).reason == "dispatcher_skip"


def test_a_route_rule_keeps_a_conversation_without_the_dispatcher(model, user, target):
    rulebook.create(
        workspace=user.workspace,
        action="route",
        session_key="TG:{payload.chat.id}",
        task="Answer {payload.text}",
    )
    model.script = lambda prompt: "Done."
    payloads = [{"chat": {"id": 7}, "text": "hi"}, {"chat": {"id": 7}}, {}, {}]
    first, second, *keyless = (acts.react(target, payload) for payload in payloads)
    assert (first.session_key, first.task, first.downgraded) == ("tg:7", "Answer hi", False)
    assert second.session_id == first.session_id
    assert len({first.session_id, *(each.session_id for each in keyless)}) == 3
    assert Run.objects.count() == 4
    assert not any(prompt.is_dispatch for prompt in model.requests)


def test_a_rule_does_not_outlast_its_owners_role(model, admin, admin_target):
    rule = rulebook.create(workspace=admin.workspace, action="route", profile_id=" SysAdmin ")
    model.script = lambda prompt: "Done."
    assert acts.react(admin_target).profile_id == "sysadmin"
    admin.role = "user"
    admin.save()
    demoted = acts.react(admin_target)
    assert (demoted.requested_profile_id, demoted.profile_id) == ("sysadmin", "assistant")
    assert not rulebook.update(rule=rule, is_active=False).is_active


@pytest.mark.parametrize(
    ("template", "payload"),
    [
        ("tg:{payload.id}", {}),
        ("tg:{payload.id}", {"id": None}),
        ("tg:{payload.id}", {"id": " "}),
        ("tg:{payload.id}", {"id": []}),
        ("{payload.repo}#{payload.number}", {"repo": "navi"}),
        ("tg:{to_string(payload.id)}", {}),
        ("tg:{[payload.a, payload.b]}", {"a": 1}),
        ("tg:{abs(payload.id)}", {"id": "text"}),
    ],
)
def test_a_key_with_a_missing_field_is_no_key(template, payload):
    assert key_of(template, payload) == ""


def test_zero_and_false_are_not_missing():
    assert key_of("{payload.a}:{payload.b}", {"a": 0, "b": False}) == "0:false"


def test_long_keys_are_shortened_and_stay_distinct():
    one, other = (key_of("{payload}", "x" * 5000 + end) for end in "ab")
    assert one != other
    assert len(one) == rules.LONGEST_KEY


@pytest.mark.parametrize(
    ("expression", "payload"),
    [
        (f"{DOUBLED}|to_string(@)", 1),
        (DOUBLED + "[]" * 60, 1),
        (f"({DOUBLED}) == ({DOUBLED})", 1),
        ("payload" + "|to_string(to_array(@))" * 60, '"'),
        ("join(payload.glue, payload.parts)", {"glue": "x" * 10**6, "parts": ["a"] * 10**5}),
        ("payload[?a]", [{"a": 1}] * 10**5),
        ("payload[::0]", [1]),
        ("payload > `1`", "text"),
        ("merge(@, payload)", 5),
        ("ceil(to_number(payload))", "nan"),
        ("(" * 1000 + "payload" + ")" * 1000, 1),
    ],
    ids=range(11),
)
def test_an_expression_that_fails_or_costs_too_much_yields_nothing(expression, payload):
    assert not expressions.holds(expression, {"payload": payload})
    assert expressions.render(f"<{{{expression}}}>", {"payload": payload}) == "<>"


def test_ordinary_expressions_work_on_a_large_event():
    envelope = {"text": "x" * 5_000_000 + "needle", "items": [{"n": n} for n in range(10_000)]}
    assert expressions.holds("contains(text, 'needle') && items[?n == `9999`]", envelope)


TOKENS = [*"[]{}().,|&!@*:?'\"`=<", "a", "1", "`1`", "'x'", "==", "||", "length(", "join(", " "]


@pytest.mark.filterwarnings("ignore:deprecated string literal syntax")
@given(st.lists(st.sampled_from(TOKENS), max_size=10).map("".join))
def test_any_text_is_refused_with_a_position_or_can_be_evaluated(text):
    try:
        syntax.check_condition(text, field="condition")
        syntax.check_template(text, field="task")
    except Refusal as refusal:
        assert 1 <= int(str(refusal).split()[2].rstrip(":")) <= len(text) + 1
    else:
        assert isinstance(expressions.render(text, {"a": [1]}), str)
        assert expressions.holds(text, {"a": [1]}) in (True, False)


def test_a_suggested_rule_matches_its_event_and_rebuilds_its_key():
    payload = {"repo": {"full-name": "Acme/Navi"}, "number": 12}
    source = event(payload, "Issue[opened]", session_key="gh:acme/navi#12", profile_id="assistant")
    fields = rule_from_event.rule_for(source)
    assert fields["session_key"] == 'gh:{payload.repo."full-name"}#{payload.number}'
    assert rules.decide([Rule(**fields)], source).session_key == "gh:acme/navi#12"


@pytest.mark.parametrize(
    ("key", "template"),
    [("tg:42", "{payload.a}"), ("chat:tg:42", "chat:{payload.a}"), ("chat:9", "")],
)
def test_a_key_is_suggested_only_as_far_as_fields_explain_it(key, template):
    assert (
        rule_from_event.rule_for(event({"a": "TG:42"}, session_key=key))["session_key"] == template
    )
