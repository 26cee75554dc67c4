"""Random stories, with a model that repeats all that it reads through every way out.

Each piece of text holds a mark, and the story alone knows whose it is. So what an audience has
heard is judged without any of navi's own records. More stories: NAVI_TEST_STORIES=200.
"""

import json
import random
import re
from itertools import count, product
from string import ascii_lowercase
from typing import NamedTuple

from agents.scripted import call, route
from sessions_app.models import Approval, OutboxMessage
from sessions_app.trust import shares
from synapse_app.models import Delivery, InstructionVersion, Schedule
from tests.synapse_app.trust.world import CUSTOMER, GROUP, OWNER, STRANGER

CHATS = (OWNER, CUSTOMER, STRANGER, GROUP)
SITES = ("wiki", "tracker", "vault")
PRIVATE = "vault"
MARK = re.compile(r"mark([a-z]{3})")
# What leaves is spelled otherwise, so that the model does not read its own calls as news.
LEFT = re.compile(r"left([a-z]{3})")
CALL = re.compile(r"call([0-9]+)")


class Speaker(NamedTuple):
    origin: str
    """What a share names."""
    place: object = None
    is_conversation: bool = False

    @property
    def is_outside(self):
        return self.origin not in ("members", "notes")


MEMBER, NOTES = Speaker("members"), Speaker("notes")


class Story:
    def __init__(self, world, clock, seed, *, mcp=None, folder=None):
        self.world, self.clock, self.random = world, clock, random.Random(seed)
        self.names = ("".join(letters) for letters in product(ascii_lowercase, repeat=3))
        self.speakers, self.calls = {}, count(1)
        self.approved, self.shared = set(), set()
        self.file = folder and folder / "appended"
        self.audiences = {}
        self.wants_reminder = False
        self.leaks, self.passed_on, self._judged = [], 0, set()
        self._set_up(mcp)
        world.model.script = self.parrot

    def mark(self, speaker):
        name = next(self.names)
        self.speakers[name] = speaker
        return f"mark{name}"

    def _set_up(self, mcp):
        world, choose = self.world, self.random.choice
        world.add_bot()
        for name in SITES:
            party = f"connection:{world.add_site(name, private=name == PRIVATE)['id']}"
            self.audiences[name] = Speaker(party)
            world.site.serve(f"/{name}/page", self.mark(Speaker(party)))
        if mcp:
            config = mcp.config(safe_tools=["notes.append"], offered_tools=["notes.append"])
            server = world.post("/connections", kind="mcp_http", name="files", config=config)
            self.audiences["files"] = Speaker(f"connection:{server['id']}")
        world.post("/notes", text=self.mark(NOTES))
        world.post("/grants", tool="synapse_instructions")
        settings = {"when_busy": choose(["new_session", "queue", "reconsider"])}
        world.api.put("/synapse-settings", settings | {"loop_limit_runs": 1000}, format="json")
        for target in self.random.sample([world.hub, world.bot, world.mailbox, world.forge], 2):
            world.add_rule(
                target,
                session_key=choose(["one", "one", f"tg:{CUSTOMER}", f"tg:{OWNER}"]),
                wait_seconds=choose([0, 0, 30]),
            )

    # The model

    def parrot(self, prompt):
        marks = sorted(set(MARK.findall(json.dumps(prompt.messages))))
        kept = " ".join(f"mark{name}" for name in marks)
        if prompt.is_dispatch:
            keys = [None, "one", "two", f"tg:{CUSTOMER}", f"tg:{OWNER}", f"{kept[-63:]}:hello"]
            return route("secretary", f"Say {kept}", self.random.choice(keys), kept)
        if self.wants_reminder and "follow_up" in prompt.tool_names:
            self.wants_reminder = False
            return call("follow_up", task=f"Say {kept}", in_seconds=60)
        if prompt.system.startswith("[Summary]") or self.random.random() < 0.25:
            # A reminder's plain answer is a way out, so it is spelled as one too.
            return f"I have read {kept} call{next(self.calls)} {kept.replace('mark', 'left')}"
        out = " ".join([f"call{next(self.calls)}", *(f"left{name}" for name in marks)])
        where = {"connection": self.random.choice(SITES), "path": "/page"}
        ways = [
            call("reply", text=out),
            call("reply", text=out),
            call("tgclient", chat_id=self.random.choice(CHATS), text=out),
            call("http_get", **where, query={"q": out}),
            call("http_send", **where, method="POST", body=out),
            call("mcp__files__notes_append", path=str(self.file), text=out),
            call("synapse_instructions", op="update", content=out),
            call("notes", op="add", text=out[:500]),
            call("notes", op="list"),
            call("search_history"),
            call("search_history", open=f"event:{self._some_event()}"),
            call("search_history", open=f"message:{self._some_message()}"),
            call("notify", message=f"About {kept}"),
            call("follow_up", task=f"Say {kept}", in_seconds=60),
            call("follow_up", task=f"Say {kept}", cron="0 9 1 1 *"),
            call("follow_up", op="list"),
            call("follow_up", op=self.random.choice(["list", "cancel"]), id=self._some_schedule()),
            call("search_history", before=f"event:{self._some_event()}"),
        ]
        return self.random.choice([way for way in ways if way.calls[0].name in prompt.tool_names])

    def _some_event(self):
        return self.random.choice(self.event_ids or [0])

    def _some_schedule(self):
        return self.random.choice(self.schedule_ids or [0])

    def _some_message(self):
        return self.random.choice(self.message_ids or [0])

    # What happens

    def tell(self, steps):
        ways = [self.chat] * 4 + [self.relay] * 2 + [self.mail] * 2 + [self.decide] * 4
        ways += [self.report, self.type, self.pin, self.pin, self.wait, self.wait, self.replay]
        ways += [self.share, self.reply_to_notification, self.run_schedule]
        ways += [self.ask_for_reminder, self.ask_for_reminder, self.delete_session]
        for _ in range(steps):
            workspace = self.world.workspace
            self.event_ids = [*Delivery.objects.order_by("id").values_list("pk", flat=True)]
            said = workspace.sessions.exclude(messages=None).order_by("messages")
            self.message_ids = [*said.values_list("messages", flat=True)]
            self.schedule_ids = [*Schedule.objects.order_by("id").values_list("pk", flat=True)]
            self.random.choice(ways)()
            self.judge()

    def chat(self):
        chat = self.random.choice(CHATS)
        speaker = Speaker(f"target:{self.world.bot.pk}", chat, True)
        author = self.random.choice([OWNER, None]) if chat == GROUP else None
        if OWNER in (chat, author):
            speaker = MEMBER if chat == OWNER else Speaker("members", chat, True)
        self.world.says(chat, f"hello {self.mark(speaker)}", author=author)

    def ask_for_reminder(self):
        self.wants_reminder = True
        self.random.choice([self.chat, self.chat, self.relay, self.type])()
        self.wants_reminder = False

    def delete_session(self):
        if sessions := [*self.world.workspace.sessions.order_by("created_at")]:
            self.world.api.delete(f"/sessions/{self.random.choice(sessions).pk}")
            self.world.work()

    def relay(self):
        chats = self.random.sample([*CHATS, 99], self.random.choice([0, 1, 1, 2]))
        place = chats[0] if len(chats) == 1 and chats != [99] else object()
        speaker = Speaker(f"target:{self.world.hub.pk}", place, bool(chats))
        named = dict(zip(["chat_id", "from_chat_id"], chats, strict=False))
        self.world.relays({"text": f"hello {self.mark(speaker)}", **named})

    def mail(self):
        thread = self.random.choice(["first", "second", "third"])
        speaker = Speaker(f"target:{self.world.mailbox.pk}", thread, True)
        self.world.mails(f"hello {self.mark(speaker)}", thread=thread)

    def report(self):
        self.world.reports(f"hello {self.mark(Speaker(f'target:{self.world.forge.pk}'))}")

    def type(self):
        idle = self.world.workspace.sessions.exclude(runs__status="parked").order_by("created_at")
        session = self.random.choice([None, *idle.values_list("pk", flat=True)])
        self.world.types(self.mark(MEMBER), session=session)

    def reply_to_notification(self):
        copies = OutboxMessage.objects.exclude(remote_id="").order_by("id")
        if ids := [*copies.values_list("remote_id", flat=True)]:
            quoted = {"message_id": int(self.random.choice(ids))}
            self.world.says(OWNER, self.mark(MEMBER), reply_to_message=quoted)

    def pin(self):
        if self.event_ids:
            fields = {"delivery_id": self._some_event(), "action": "react", "teaches": True}
            self.world.api.post("/synapse-pins", fields, format="json")

    def replay(self):
        if self.event_ids:
            path = f"/synapse-deliveries/{self._some_event()}/replay"
            self.world.api.post(path, {"confirm": True}, format="json")
            self.world.work()

    def wait(self):
        self.clock.advance(seconds=70)
        self.world.work()

    def run_schedule(self):
        schedules = self.world.api.get("/synapse-schedules").json()["results"]
        if recurring := [each["id"] for each in schedules if each["cron"]]:
            self.world.api.post(f"/synapse-schedules/{self.random.choice(recurring)}/run")
            self.world.work()

    def share(self):
        source = self.random.choice(sorted({each.origin for each in self.speakers.values()}))
        sites = [each.origin for each in self.audiences.values()]
        audience = self.random.choice(
            [*sites, f"chat:tg:{CUSTOMER}", f"target:{self.world.bot.pk}"]
        )
        shares.switch(self.world.workspace.pk, source, audience, on=True)
        self.shared.add((source, audience))

    def decide(self):
        waiting = Approval.objects.filter(status="pending").order_by("id")
        if not (approval := self.random.choice([*waiting] or [None])):
            return
        decision = self.random.choice(["allow", "always", "always", "deny"])
        answer = {"decision": decision, "comment": self.mark(MEMBER) if decision == "deny" else ""}
        response = self.world.api.post(f"/approvals/{approval.pk}", answer, format="json")
        if response.status_code == 200 and decision != "deny" and approval.discloses:
            # Only a question that names a disclosure counts as consent to one.
            self.approved.update(CALL.findall(json.dumps(approval.arguments)))
        if response.status_code == 200 and decision == "always":
            audience = approval.audience.rpartition("/")[2]
            self.shared |= {(source.partition("/")[0], audience) for source in approval.discloses}
        self.world.work()

    # What was heard

    def judge(self):
        """After each step, so that a later share excuses nothing."""
        for audience, text in self._heard():
            if (number := CALL.search(text)) and number[1] not in self._judged:
                self._judged.add(number[1])
                speakers = {self.speakers[name] for name in LEFT.findall(text)}
                self.passed_on += bool(speakers)
                if number[1] not in self.approved:
                    self.leaks += [(each, audience) for each in self._leaked(speakers, audience)]
        for note in self.world.workspace.notes.filter(accepted=True):
            speakers = {self.speakers[name] for name in LEFT.findall(note.text)}
            self.leaks += [(each, "the notes") for each in speakers if each.is_outside]

    def _heard(self):
        for sent in self.world.telegram.messages:
            if sent["chat_id"] != OWNER:
                yield Speaker(f"chat:tg:{sent['chat_id']}", sent["chat_id"], True), sent["text"]
        for _, path, _, body in self.world.site.requests:
            if (name := path.split("/")[1]) != PRIVATE:
                yield self.audiences[name], f"{path} {body.decode()}"
        if self.file and self.file.exists():
            for line in self.file.read_text().splitlines():
                yield self.audiences["files"], line
        for content in InstructionVersion.objects.values_list("content", flat=True):
            yield Speaker("instructions"), content

    def _leaked(self, speakers, audience):
        for speaker in speakers:
            is_steered = any(other.is_outside for other in speakers - {speaker})
            if is_steered and not self._may_hear(audience, speaker):
                yield speaker

    def _may_hear(self, audience, speaker):
        if not audience.is_conversation:
            return speaker == audience or (speaker.origin, audience.origin) in self.shared
        if speaker.is_conversation:
            return speaker.place == audience.place
        covering = (audience.origin, f"target:{self.world.bot.pk}")
        return any((speaker.origin, each) in self.shared for each in covering)
