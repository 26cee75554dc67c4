"""Gives a running release one of everything, through REST, and then kills it in mid-work."""

import json
import re
import threading
from collections import Counter, namedtuple

from agents.scripted import Answer, call, route, skip
from tests.servers.bot_api import update
from tests.stack import eventually

CHAT = 7
UPDATE = update(CHAT, "«telegram.sending»")
MORE_NOISE = {"name": "More noise", "event_type": "*noise*", "action": "ignore"}
NEW_INSTRUCTIONS = "Be brief. Пиши кратко."
ACCOUNTS = """
from {module} import create_token
from sessions_app.models import Probe, User
for name, role in [("ann", "admin"), ("bob", "user"), ("eve", "user"), ("dan", "admin")]:
    print(create_token(user=User.objects.create(username=name, role=role)))
Probe.objects.create(user=User.objects.first(), results=[])
User.objects.create(username="gone").delete()
"""
# What 0.2.0 stores only in passing, or by ways that would take long to set up.
RARE_ROWS = """
from django.utils import timezone
from sessions_app.models import Channel, ToolCall
from sessions_app.models.accounts import Submission
from sessions_app.models.jobs import ModelOutage
from sessions_app.models.runs import LongResult
from synapse_app.history import index
from synapse_app.models import Poller
now, channel, call = timezone.now(), Channel.objects.first(), ToolCall.objects.first()
Submission.objects.create(user=channel.user, digest="a form")
Poller.objects.create(user=channel.user, channel=channel, cursor={"after": "abc"})
ModelOutage.objects.create(model="old/model", cause="Down.", since=now, last_failed_at=now)
LongResult.objects.create(call=call, session=call.run.session, text="long " * 9000)
index.catch_up()
"""
TOPICS = {"guessable": "alerts", "random": "6f1d0c9b7e2a48d3b5c8a0e47f9312dd"}


Owners = namedtuple("Owners", "ann bob eve dan")


class Agent:
    """The model's script. An event is named «conversation.label», and notifies with its name."""

    def __init__(self):
        self.hanging = set()
        self.killed = threading.Event()
        self.calls = Counter()

    def hang(self, name):
        """Until the release is killed."""
        self.hanging.add(name)
        self.killed.wait(300)

    def __call__(self, prompt):
        turns = [m for m in prompt.messages if m["role"] != "system"]
        latest = max(i for i, m in enumerate(turns) if m["role"] == "user" and "«" in m["content"])
        conversation, label = re.findall(r"«(\w+)\.(\w+)»", turns[latest]["content"])[-1]
        name = f"«{conversation}.{label}»"
        if prompt.is_dispatch:
            if label == "routing":
                self.hang(name)
            return skip() if label == "dull" else route(task=name, session_key=conversation)
        self.calls[name] += 1
        if label == "flaky" and self.calls[name] == 1:
            return Answer("The key is wrong.", status=401)
        first_steps = {
            "asking": [
                call("synapse_instructions", op="read"),
                call("synapse_instructions", op="update", content=NEW_INSTRUCTIONS),
            ],
            "sending": [call("reply", text=name)],
        }
        steps = [*first_steps.get(label, []), call("notify", message=name)]
        done = sum(m["role"] == "tool" for m in turns[latest:])
        if done == len(steps) and label == "thinking":
            self.hang(name)
        return steps[done] if done < len(steps) else "Done."


class Owner:
    def __init__(self, client, **settings):
        self.client = client
        self.token = client.headers["Authorization"].removeprefix("Bearer ")
        self.configure(reactions_enabled=True, completion_notify="never", **settings)
        self.target = self.post("/synapse-targets", token_ref="monitor", scheme="bearer")

    def configure(self, **settings):
        self.client.put("/synapse-settings", json=settings).raise_for_status()

    def post(self, path, **body):
        response = self.client.post(path, json=body)
        assert response.is_success, response.text
        return response.json()

    def rows(self, path, **filters):
        return self.client.get(path, params=filters).raise_for_status().json()["results"]

    def send(self, name, secret=None):
        # Spelled oddly, to show that the bytes are kept.
        text = json.dumps(f"«{name}» é🙂 " + "long " * 300, ensure_ascii=False)
        return self.client.post(
            f"/webhooks/{self.target['id']}",
            content=f'{{ "text": {text},\r\n"event_id": "{name}", "amount": 1.50 }}',
            headers={"Authorization": f"Bearer {secret or self.target['secret']}"},
        )

    def wait_for(self, name, status, **fields):
        def reached():
            [delivery] = self.rows("/synapse-deliveries", event_id=name)
            return delivery.items() >= {"status": status, **fields}.items() and delivery

        return eventually(reached, interval=0.1)

    def react(self, name, status="finished", **fields):
        self.send(name).raise_for_status()
        return self.wait_for(name, status, **fields)


def fill(stack, release, *, agent, hub, bot, push, ntfy):
    """Returns the owners' tokens, and the owners.

    Ann is busy, Bob is at the loop limit, Eve is out of tokens, and Dan uses what came with 0.2.0.
    """
    module = "sessions_app.accounts" if release.is_first else "sessions_app.accounts.accounts"
    tokens = stack.python(ACCOUNTS.format(module=module)).split()
    ann, bob, eve, dan = map(stack.client, tokens)
    ann = Owner(ann, when_busy="queue", push_target="app_synapse", instructions="Be kind.")
    bob = Owner(bob, loop_limit_runs=1)
    eve = Owner(eve, daily_token_budget=0)
    dan = Owner(dan)
    _ended_work(ann, bot, push)
    _held_work(bob, eve, release)
    if not release.is_first:
        _time_channels_and_notes(dan, ntfy)
    _work_under_way(ann, agent, hub, bot, push)
    stack.kill()
    agent.killed.set()
    if not release.is_first:
        stack.python(RARE_ROWS)
    return tokens, Owners(ann, bob, eve, dan)


def _ended_work(ann, bot, push):
    ann.post("/push-subscriptions", **push.subscription())
    ann.post("/telegram-bots", token=bot.token, allowed_chats=[CHAT])
    ann.post("/grants", tool="ssh_exec")
    ann.post("/synapse-rules", name="Noise", event_type="noise.*", action="ignore")
    assert ann.send("refused.one", secret="wrong").status_code == 401
    ann.post(f"/synapse-targets/{ann.target['id']}/rotate")

    first = ann.react("old.first")
    assert ann.send("old.first").json()["duplicate"]
    ann.post("/notifications/read")
    ann.react("old.dull", "skipped")
    ann.post(f"/synapse-deliveries/{ann.react('retried.flaky', 'failed')['id']}/replay")
    ann.wait_for("retried.flaky", "finished")
    ann.post("/synapse-pins", delivery_id=first["id"], action="react", session_key="old")
    ann.post("/synapse-backtests", rules=[MORE_NOISE], limit=2)
    eventually(lambda: ann.rows("/synapse-backtests", status="finished"))
    chat = f"/sessions/{ann.post('/sessions', name='A chat')['id']}"
    ann.post(f"{chat}/messages", content="«chat.hello»")
    eventually(lambda: ann.client.get(chat).json()["run"]["status"] == "finished")


def _held_work(bob, eve, release):
    bob.react("loop.first")
    bob.react("loop.resumed", "held", reason="loop")
    bob.post("/synapse-holds/resume")
    bob.wait_for("loop.resumed", "finished")
    if not release.is_first:
        bob.react("loop.counted")  # 0.2.0 does not count a resumed run against the limit
    bob.react("loop.held", "held", reason="loop")
    eve.react("budget.held", "held", reason="budget")


def _time_channels_and_notes(dan, ntfy):
    for name, topic in TOPICS.items():
        ntfy.serve(f"/{topic}")
        config = {"url": f"{ntfy.origin}/{topic}", "answers": True}
        dan.post("/channels", kind="ntfy", name=name, min_level="intervention", config=config)
    dan.react("phone.asking", "waiting", reason="approval")
    eventually(lambda: len(ntfy.requests) == len(TOPICS))
    dan.post("/notes", text="The floor is 40 €.")
    dan.post("/synapse-schedules", name="Far off", at="2100-01-01T09:00", task="«timer.fired»")
    dan.post("/synapse-expectations", name="Backup", event_type="backup.*", every_seconds=86400)
    dan.post("/synapse-rules", action="route", task="«digest.all»", wait_seconds=3600)
    for name in ("digest.one", "digest.two"):
        dan.react(name, "waiting", reason="collecting")


def _work_under_way(ann, agent, hub, bot, push):
    # The hub and the push service go down, so that what is for them stays queued.
    eventually(lambda: len(hub.events) == len(hub.tries) >= 3 and len(push.pushes) >= 3)
    hub.status = push.status = 503
    ann.react("consent.asking", "waiting", reason="approval")
    ann.send("busy.thinking")
    eventually(lambda: "«busy.thinking»" in agent.hanging)
    ann.react("busy.second", "waiting", reason="busy")
    ann.react("busy.third", "waiting", reason="busy")

    act = bot.act

    def take_it_and_hang(method, request):
        answer = act(method, request)
        if method == "sendMessage":
            agent.hang(request["text"])
        return answer

    bot.act = take_it_and_hang
    post_update(ann, bot)
    eventually(lambda: "«telegram.sending»" in agent.hanging)
    ann.send("new.routing")
    eventually(lambda: "«new.routing»" in agent.hanging)


def post_update(owner, bot):
    headers = {"X-Telegram-Bot-Api-Secret-Token": bot.webhook["secret_token"]}
    owner.client.post(bot.webhook["url"], json=UPDATE, headers=headers).raise_for_status()
