from navi_project.demo import samples, stand_in
from sessions_app.conversations import chat
from tests import acts


def react(target, sample):
    return acts.react(
        target, sample.payload, event_id=sample.event_id, event_type=sample.event_type
    )


def test_it_says_what_it_is_in_chat_and_to_an_unknown_event(model, admin_target):
    model.script = stand_in.answer
    session = react(admin_target, samples.FIRING).session
    chat.send(session=session, content="What now?")
    unknown = acts.react(admin_target)
    assert session.messages.last().content == stand_in.APOLOGY
    assert unknown.session.messages.last().content == stand_in.APOLOGY


def test_it_does_not_claim_an_edit_that_was_denied(model, admin, admin_target):
    model.script = stand_in.answer
    delivery = react(admin_target, samples.RULE_CHANGE)
    acts.decide(admin.workspace.approvals.get(), decision="deny")
    acts.work()
    assert "nothing changed" in delivery.session.messages.last().content
