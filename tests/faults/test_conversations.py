"""Duplicates, bursts, floods and loops."""

import json
import re
import time

import pytest

from agents import scripted
from tests.faults.agent import Moment, events_in, text_of
from tests.faults.aim import paused
from tests.faults.audit import audit
from tests.stack import eventually, signed

# By the first letters of the roles: events, then tool calls with their results, then one answer.
ONE_RUN_AFTER_ANOTHER = re.compile("((su)+(at)+a)+")


def transcripts(navi):
    sessions = {delivery["session_id"] for delivery in navi.deliveries()}
    return [navi.owner.get(f"/sessions/{session}").json()["context"] for session in sessions]


def roles(transcript):
    return "".join(message["role"][0] for message in transcript)


def landed(transcript):
    return [n for m in transcript if m["role"] == "user" for n in events_in(m["content"])]


def dawdle(navi, random):
    delays = {Moment.DISPATCH: lambda: random.uniform(0, 0.6), Moment.REPLY: lambda: 1}
    navi.agent.meddle = lambda moment, events: time.sleep(delays.get(moment, int)())


@pytest.mark.faults
def test_the_same_event_fifty_times_at_once_makes_one_reaction(navi):
    event = navi.up().new_event()
    acks = [answer.raise_for_status().json() for answer in navi.post_at_once([event] * 50)]
    assert sorted(ack["duplicate"] for ack in acks) == [False] + [True] * 49
    audit(navi)
    assert len(navi.agent.times(event, Moment.DISPATCH)) == 1


@pytest.mark.parametrize("when_busy", ["new_session", "queue"])
def test_events_of_one_conversation_never_share_a_session_between_two_runs(navi, when_busy):
    navi.up().configure(when_busy=when_busy)
    for _ in range(2):  # the second burst races for a session that is there, and idle
        navi.post_at_once([navi.new_event(f"race:{when_busy}") for _ in range(12)])
        audit(navi)

    sessions = transcripts(navi)
    assert all(ONE_RUN_AFTER_ANOTHER.fullmatch(roles(session)) for session in sessions)
    assert sorted(event for session in sessions for event in landed(session)) == sorted(navi.acked)
    assert len(sessions) == 1 if when_busy == "queue" else len(sessions) < 24


@pytest.mark.faults
def test_twenty_rapid_messages_land_in_one_session_in_order(navi, random):
    navi.up().configure(when_busy="queue")
    dawdle(navi, random)
    events = navi.send(20, key="rapid")
    audit(navi)

    [session] = transcripts(navi)
    assert landed(session) == events
    assert ONE_RUN_AFTER_ANOTHER.fullmatch(roles(session))
    assert roles(session).count("ua") <= 10


def test_twenty_rapid_messages_each_land_once_despite_a_kill(navi, random):
    navi.up().configure(when_busy="queue")
    dawdle(navi, random)
    events = navi.send(10, key="rapid and killed")
    eventually(lambda: navi.agent.times(events[0], Moment.REPLY))
    navi.kill(*navi.workers)
    navi.revive(wait=False)
    events += navi.send(10, key="rapid and killed")
    audit(navi)

    [session] = transcripts(navi)
    assert sorted(landed(session)) == events
    assert ONE_RUN_AFTER_ANOTHER.fullmatch(roles(session))


def test_a_sender_that_answers_every_reply_is_stopped_by_the_breaker(navi):
    navi.up().configure(when_busy="queue")

    def answer(moment, events):
        if moment == Moment.SENDING:
            navi.send(key="echo chamber")

    navi.agent.meddle = answer
    navi.send(key="echo chamber")
    [held] = eventually(lambda: navi.deliveries(status="held"), 300, interval=1)

    assert (held["reason"], len(navi.acked)) == ("loop", 31)
    assert navi.owner.post("/synapse-holds/discard", json={}).json() == {"discarded": 1}
    audit(navi, unfinished=[int(held["event_id"])])
    assert len([n for n in navi.notifications() if "looks like a loop" in n]) == 1


def test_one_users_flood_does_not_starve_another(navi):
    navi.up()
    flood = [navi.new_event() for _ in range(200)]
    with navi.stack.add_user("bob") as bob, paused(navi, Moment.DISPATCH):
        bob.put("/synapse-settings", json={"reactions_enabled": True}).raise_for_status()
        secret = bob.post("/synapse-targets", json={"token_ref": "flood"}).json()["secret"]
        for number in flood:
            body = json.dumps({"event_id": number, "payload": {"text": text_of(number)}})
            ack = navi.sender.post("/webhooks/synapse", content=body, headers=signed(secret, body))
            ack.raise_for_status()
        [event] = navi.send()
        navi.agent.meddle = lambda moment, events: scripted.skip() if events[0] in flood else None

    audit(navi)
    eventually(lambda: all(navi.agent.times(number, Moment.DISPATCH) for number in flood))
    turn = navi.agent.times(event, Moment.DISPATCH)[0]
    assert sum(navi.agent.times(number, Moment.DISPATCH)[0] < turn for number in flood) < 50
