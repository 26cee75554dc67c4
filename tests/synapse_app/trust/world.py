"""A workspace with every way in and out, driven through the gateway and REST."""

from email.message import EmailMessage
from itertools import count

from agents.scripted import route
from sessions_app.models import Approval
from synapse_app import wire
from synapse_app.inbound import intake
from synapse_app.models import Delivery, Target
from tests import acts
from tests.factories import TargetFactory
from tests.rest import client_of
from tests.servers.bot_api import update

OWNER, CUSTOMER, STRANGER, GROUP = 7, 8, 9, -10


class World:
    def __init__(self, admin, model, telegram, site):
        self.workspace, self.model, self.telegram, self.site = (
            admin.workspace,
            model,
            telegram,
            site,
        )
        self.api = client_of(admin)
        self.hub = TargetFactory(workspace=self.workspace, token_ref="hub")
        self.forge = TargetFactory(workspace=self.workspace, token_ref="forge", scheme="bearer")
        self.mailbox = TargetFactory(workspace=self.workspace, token_ref="mail")
        Target.objects.filter(pk=self.mailbox.pk).update(scheme=wire.Mail.name, is_polled=True)
        self.mailbox.refresh_from_db()
        self._numbers = count(1)
        model.script = lambda prompt: route("secretary") if prompt.is_dispatch else "Done."

    def post(self, path, **fields):
        response = self.api.post(path, fields, format="json")
        assert response.status_code < 300, response.content
        return response.json()

    def add_bot(self, chats=(CUSTOMER, STRANGER, GROUP)):
        self.post("/telegram-bots", token=self.telegram.token, allowed_chats=chats, owner_id=OWNER)
        self.bot = self.workspace.targets.get(is_bot=True)

    def add_site(self, name="wiki", **fields):
        """Each has a folder of its own on the one server."""
        self.site.serve(f"/{name}/page", "A page.")
        config = self.site.config(url=f"{self.site.origin}/{name}")
        return self.post("/connections", kind="http", name=name, config=config, **fields)

    def add_rule(self, target=None, **fields):
        fields = {"action": "route", "profile_id": "secretary", **fields}
        return self.post("/synapse-rules", target_id=target and target.pk, **fields)

    # Ways in. Each takes the model's next answers, and does all the work that follows.

    def says(self, chat, text="Hello", *answers, **more):
        acts.post(self.bot, update(chat, text, **more))
        return self.work(*answers)

    def relays(self, payload, *answers):
        acts.send(self.hub, payload)
        return self.work(*answers)

    def reports(self, text, *answers):
        acts.post(self.forge, {"id": next(self._numbers), "text": text})
        return self.work(*answers)

    def mails(self, text, *answers, thread=None):
        number = next(self._numbers)
        message = EmailMessage()
        message["From"], message["Subject"] = "someone@example.com", "About the order"
        message["Message-ID"] = f"<{number}@example.com>"
        if thread:
            message["References"] = f"<{thread}>"
        message.set_content(text)
        raw = message.as_bytes()
        event = wire.Mail().read(raw, size=len(raw), folder="INBOX")
        intake.store([intake.admit(target=self.mailbox, event=event, body=raw)])
        return self.work(*answers)

    def types(self, text, *answers, session=None):
        """In the app. Returns the session's id."""
        session = session or self.post("/sessions", profile_id="secretary")["id"]
        self.post(f"/sessions/{session}/messages", content=text)
        self.work(*answers)
        return session

    def answers(self, decision, *answers, **fields):
        self.post(f"/approvals/{self.question['id']}", decision=decision, **fields)
        return self.work(*answers)

    def work(self, *answers):
        """Returns the newest event."""
        self.model.requests.clear()
        self.model.queue(*answers)
        acts.work()
        return Delivery.objects.order_by("id").last()

    # What came of it

    @property
    def question(self):
        """The one approval that waits, if any does."""
        waiting = self.api.get("/approvals?status=pending").json()["results"]
        assert len(waiting) <= 1
        return next(iter(waiting), None)

    @property
    def questions_asked(self):
        return Approval.objects.count()

    @property
    def read(self):
        """All that the model was sent during the latest work."""
        return str([prompt.messages for prompt in self.model.requests])

    def heard_by(self, chat):
        return [sent["text"] for sent in self.telegram.messages if sent["chat_id"] == chat]

    @property
    def shares(self):
        return [share["summary"] for share in self.api.get("/shares").json()["results"]]
