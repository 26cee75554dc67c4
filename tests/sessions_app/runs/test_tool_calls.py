"""A call with a side effect is made at most once, and a risky one only with consent."""

import pytest
from django.utils import timezone

from agents.scripted import Answer, call, route
from agents.tools import Consent, OutcomeUnknown, Tool, parameters
from sessions_app.consent import approvals
from sessions_app.conversations import chat
from sessions_app.errors import Conflict, Refusal
from sessions_app.models import Approval, User
from sessions_app.runs import lifecycle
from synapse_app.replay import replay
from tests import acts


class Killed(BaseException):
    """Stands for the death of the worker."""


class Lever:
    """A tool that acts on the world. `mishaps` are raised, in turn, after it has acted."""

    def __init__(self):
        self.pulls, self.mishaps, self.risky, self.basis = [], [], True, ""

    def __call__(self, context):
        yield Tool("lever", "A lever.", parameters({"to": {}}), self.pull, consent=self.consent)

    def pull(self, arguments):
        self.pulls.append(arguments["to"])
        if self.mishaps:
            raise self.mishaps.pop(0)
        return "Pulled \x00\ud800"

    def consent(self, arguments):
        to = arguments["to"]
        return Consent(f"Pull to {to}", scope=to, basis=self.basis) if self.risky else None


source = None


@pytest.fixture
def lever(settings, monkeypatch):
    monkeypatch.setitem(globals(), "source", Lever())
    settings.NAVI_TOOLS = settings.NAVI_TOOLS | {"mcp": f"{__name__}.source"}
    return source


def order(target, model, *positions):
    model.reset()
    model.queue(route(), *(call("lever", to=to) for to in positions), "Done.")
    return acts.react(target)


def answer(decision, *rows):
    acts.decide(Approval.objects.get(status="pending"), decision=decision)
    acts.work(*rows)


def test_in_a_session_with_an_event_a_risky_call_waits_and_holds_no_worker(lever, target, model):
    acts.configure(target.workspace.person, push_target="synapse")
    delivery = order(target, model, "up")
    assert (delivery.status, delivery.reason, delivery.run.holder) == ("waiting", "approval", "")
    assert (Approval.objects.get().arguments, lever.pulls) == ({"to": "up"}, [])
    assert target.workspace.notifications.get().level == "intervention"

    acts.skip_waits()
    acts.work(delivery)
    assert (delivery.reason, lever.pulls) == ("approval", [])


def test_in_a_plain_chat_it_does_not_ask(lever, user, model):
    assert acts.results_of(model, user, call("lever", to="up")) == ["Pulled \ufffd\ufffd"]


def test_it_still_asks_when_the_user_writes_in_a_session_with_an_event(lever, target, model):
    session = order(target, model).session
    model.queue(call("lever", to="up"))
    chat.send(session=session, content="Do as it says.")
    acts.work()
    assert (Approval.objects.count(), lever.pulls) == (1, [])


def test_allow_makes_exactly_that_call_once(lever, target, model):
    order(target, model, "up", "up")
    first = Approval.objects.get()
    answer("allow")
    assert lever.pulls == ["up"]
    assert Approval.objects.filter(status="pending").count() == 1
    with pytest.raises(Conflict):
        acts.decide(first, decision="allow")


def test_always_covers_the_same_scope_until_it_is_revoked(lever, target, model):
    order(target, model, "up", "up", "down")
    answer("always")
    assert lever.pulls == ["up", "up"]
    target.workspace.grants.all().delete()
    assert order(target, model, "up").reason == "approval"


def test_asking_can_be_switched_off_for_a_tool(lever, target, model):
    approvals.grant(workspace=target.workspace, tool="lever")
    order(target, model, "up", "down")
    assert lever.pulls == ["up", "down"]


def test_a_denial_is_a_result_and_the_run_goes_on(lever, target, model):
    delivery = order(target, model, "up")
    answer("deny", delivery)
    assert (delivery.status, lever.pulls) == ("finished", [])
    assert "denied" in model.requests[-1].last


def test_an_unanswered_approval_expires_as_denied_after_24_hours(lever, target, model):
    delivery = order(target, model, "up")
    approval = Approval.objects.get()
    assert delivery.run.due_at == approval.expires_at
    assert round((approval.expires_at - approval.created_at).total_seconds() / 3600) == 24
    Approval.objects.update(expires_at=timezone.now())
    acts.skip_waits()
    acts.work(delivery, approval)
    assert (approval.status, delivery.status, lever.pulls) == ("expired", "finished", [])


def test_an_approval_is_void_if_what_it_rests_on_has_changed(lever, target, model):
    order(target, model, "up")
    lever.basis = "another machine"
    answer("allow")
    assert lever.pulls == []
    assert "has changed" in model.requests[-1].last


def test_an_approved_call_is_not_made_for_an_account_that_lost_its_role(lever, admin_target, model):
    model.queue(route("sysadmin"), call("lever", to="up"))
    delivery = acts.react(admin_target)
    User.objects.update(role="user")
    answer("allow", delivery)
    assert (delivery.reason, lever.pulls) == ("profile_forbidden", [])


def test_stopping_cancels_the_approval_and_answers_the_call(lever, target, model):
    session = order(target, model, "up").session
    lifecycle.stop(session=session)
    assert Approval.objects.get().status == "cancelled"
    assert session.messages.get(role="tool").content.startswith("Not made")


def test_a_call_cut_off_by_a_crash_is_answered_and_repeated_only_if_approved(lever, target, model):
    lever.risky, lever.mishaps = False, [Killed()]
    with pytest.raises(Killed):
        order(target, model, "up", "up, please")
    acts.skip_waits()
    acts.work()
    assert model.requests[-1].last.startswith("Interrupted, outcome unknown")
    assert (lever.pulls, Approval.objects.get().is_repeat) == (["up"], True)
    with pytest.raises(Refusal, match="only be allowed once"):
        answer("always")
    answer("allow")
    assert lever.pulls == ["up", "up, please"]


def test_a_later_turn_may_use_the_tool_but_not_repeat_the_unknown_call(lever, user, model):
    lever.mishaps = [OutcomeUnknown("No answer came.")]
    acts.results_of(model, user, call("lever", to="up"))
    model.queue(call("lever", to="down"), call("lever", to="up"))
    chat.send(session=user.workspace.sessions.get(), content="Go on.")
    acts.work()
    assert (lever.pulls, Approval.objects.get().arguments) == (["up", "down"], {"to": "up"})


def test_an_unforeseen_errors_message_does_not_reach_the_model_or_the_log(lever, user, model, logs):
    lever.mishaps = [RuntimeError("password hunter2")]
    results = acts.results_of(model, user, call("lever", to="up"))
    assert results == ["Error: the tool failed (RuntimeError)."]
    assert "hunter2" not in str(logs)


def test_a_replay_cannot_reword_an_unknown_call_however_much_later(lever, target, model):
    lever.risky, lever.mishaps = False, [OutcomeUnknown("No answer came.")]
    model.queue(route(session_key="k"), call("lever", to="up"), Answer(status=401))
    failed = acts.react(target)
    model.queue(route(session_key="k"), "Done.", call("lever", to="up, please"))
    acts.react(target)
    replay(delivery=failed)
    acts.work(failed)
    assert (failed.reason, lever.pulls) == ("approval", ["up"])


def test_switching_reactions_off_cancels_the_approvals_of_reactions(
    lever, target, model, django_capture_on_commit_callbacks
):
    delivery = order(target, model, "up")
    with django_capture_on_commit_callbacks(execute=True):
        acts.configure(target.workspace.person, reactions_enabled=False)
    acts.work(delivery)
    assert (delivery.status, Approval.objects.get().status) == ("discarded", "cancelled")
