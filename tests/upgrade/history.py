"""Gives a running release one of everything, through REST, and then kills it in mid-work."""

import json
import re
import threading
from collections import Counter

from agents.scripted import Answer, call, route, skip
from tests.servers.bot_api import update
from tests.stack import eventually

CHAT = 7
NEW_INSTRUCTIONS = "Be brief. Пиши кратко."
ACCOUNTS = """
from sessions_app import accounts
from sessions_app.models import Probe, User
for name, role in [("ann", "admin"), ("bob", "user"), ("eve", "user")]:
    print(accounts.create_token(user=User.objects.create(username=name, role=role)))
Probe.objects.create(user=User.objects.first(), results=[])
"""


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


def fill(stack, tokens, *, agent, hub, bot, push):
    """Returns the three owners: a busy one, one at the loop limit, and one out of tokens."""
    ann, bob, eve = map(stack.client, tokens)
    ann = Owner(ann, when_busy="queue", push_target="app_synapse", instructions="Be kind.")
    bob = Owner(bob, loop_limit_runs=1)
    eve = Owner(eve, daily_token_budget=0)
    _ended_work(ann, bot, push)
    _held_work(bob, eve)
    _work_under_way(ann, agent, hub, bot, push)
    stack.kill()
    agent.killed.set()
    return ann, bob, eve


def _ended_work(ann, bot, push):
    ann.post("/push-subscriptions", **push.subscription())
    ann.post("/telegram-bots", token=bot.token, allowed_chats=[CHAT])
    ann.post("/grants", tool="ssh_exec")
    ann.post("/synapse-rules", name="Noise", event_type="noise.*", action="ignore")
    assert ann.send("refused.one", secret="wrong").status_code == 401
    ann.post(f"/synapse-targets/{ann.target['id']}/rotate")

    first = ann.react("old.first")
    ann.react("old.dull", "skipped")
    ann.post(f"/synapse-deliveries/{ann.react('retried.flaky', 'failed')['id']}/replay")
    ann.wait_for("retried.flaky", "finished")
    ann.post("/synapse-pins", delivery_id=first["id"], action="react", session_key="old")
    ann.post("/synapse-backtests", rules=[{"action": "ignore"}], limit=2)
    eventually(lambda: ann.rows("/synapse-backtests", status="finished"))
    chat = f"/sessions/{ann.post('/sessions', name='A chat')['id']}"
    ann.post(f"{chat}/messages", content="«chat.hello»")
    eventually(lambda: ann.client.get(chat).json()["run"]["status"] == "finished")


def _held_work(bob, eve):
    bob.react("loop.first")
    bob.react("loop.resumed", "held", reason="loop")
    bob.post("/synapse-holds/resume")
    bob.wait_for("loop.resumed", "finished")
    bob.react("loop.held", "held", reason="loop")
    eve.react("budget.held", "held", reason="budget")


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
    ann.client.post(
        bot.webhook["url"],
        json=update(CHAT, "«telegram.sending»"),
        headers={"X-Telegram-Bot-Api-Secret-Token": bot.webhook["secret_token"]},
    ).raise_for_status()
    eventually(lambda: "«telegram.sending»" in agent.hanging)
    ann.send("new.routing")
    eventually(lambda: "«new.routing»" in agent.hanging)
