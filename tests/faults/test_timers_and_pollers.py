"""Timers and pollers under kills, with two workers."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta

from agents import scripted
from tests.faults.installation import CHAT, TIMEOUT, Installation
from tests.servers import programs
from tests.servers.bot_api import update
from tests.stack import eventually

COUNT = 200


def own(navi, event_type):
    return navi.rows("/synapse-deliveries", event_type=event_type)


def kill_and_revive(navi, random, *, times):
    for _ in range(times):
        time.sleep(random.uniform(0.5, 2))
        navi.kill(random.choice(navi.workers))
        navi.revive()


def test_schedules_and_follow_ups_each_fire_once(cluster, random):
    navi = cluster.up()
    navi.configure(push_target="app", completion_notify="never")
    start = datetime.now(UTC) + timedelta(seconds=75)
    moments = [(start + timedelta(seconds=number / 5)).isoformat() for number in range(COUNT)]

    def script(prompt):
        if prompt.messages[-1]["role"] == "tool":
            return "Done."
        if planned := re.fullmatch(r".*Plan (\S+)", prompt.last, re.DOTALL):
            return scripted.call("follow_up", task=f"Due {planned[1]}", at=planned[1])
        return scripted.call("notify", message=prompt.last.rpartition("Task: ")[2])

    navi.model.script = script
    for at in moments[::2]:
        navi.owner.post(
            "/synapse-schedules", json={"at": at, "action": "notify", "task": f"Due {at}"}
        ).raise_for_status()
    for at in moments[1::2]:
        session = navi.owner.post("/sessions").json()["id"]
        navi.owner.post(
            f"/sessions/{session}/messages", json={"content": f"Plan {at}"}
        ).raise_for_status()
    eventually(lambda: datetime.now(UTC) > start, TIMEOUT)
    with navi.redis.stopped():
        kill_and_revive(navi, random, times=3)
        eventually(lambda: len(navi.notifications()) >= COUNT, TIMEOUT, interval=1)
    navi.outlast_the_lease()
    assert sorted(navi.notifications()) == [f"Due {at}" for at in moments]
    assert [len(own(navi, kind)) for kind in ("schedule.due", "follow_up.due")] == [COUNT // 2] * 2


def test_a_follow_up_runs_in_its_session_after_a_restart(navi):
    navi.up()
    at = datetime.now(UTC) + timedelta(seconds=10)
    navi.model.queue(
        scripted.route(),
        scripted.call("follow_up", task="Look.", at=at.isoformat()),
        scripted.call("notify", message="Later."),
        "Done.",
        "Fine.",
    )
    navi.send()
    [event] = navi.settle()
    navi.kill(*navi.processes)
    navi.revive()

    def fired():
        return navi.rows(
            "/synapse-deliveries",
            session_id=event["session_id"],
            event_type="follow_up.due",
            status="finished",
        )

    assert len(eventually(fired, TIMEOUT, interval=0.5)) == 1


def test_each_mail_and_each_polled_update_becomes_one_delivery(random):
    with Installation("cluster") as navi, programs.dovecot() as dovecot:
        navi.up()
        navi.owner.delete(f"/connections/{navi.rows('/connections')[0]['id']}").raise_for_status()
        with closing(navi.stack.add_user("root", role="admin")) as navi.owner:
            navi.owner.post(
                "/telegram-bots", json={"token": navi.bot.token, "mode": "polling"}
            ).raise_for_status()
            navi.owner.post(
                "/connections", json={"kind": "imap", "name": "mail", "config": dovecot.config()}
            ).raise_for_status()

            def trickle():
                for number in range(COUNT):
                    dovecot.deliver(programs.mail(number))
                    navi.bot.updates.append(update(CHAT))
                    time.sleep(0.15)

            with ThreadPoolExecutor() as thread:
                arriving = thread.submit(trickle)
                kill_and_revive(navi, random, times=4)
                arriving.result()
            eventually(
                lambda: len(navi.rows("/synapse-deliveries")) >= 2 * COUNT, TIMEOUT, interval=1
            )
            navi.outlast_the_lease()
            for kind in ("mail.received", "message"):
                ids = [delivery["event_id"] for delivery in own(navi, kind)]
                assert len(ids) == len(set(ids)) == COUNT
