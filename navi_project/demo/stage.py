"""The demo's account, and the senders that post to it."""

import json
import secrets
from collections.abc import Callable
from typing import Any

import httpx2
from django.core.management import CommandError

from navi_project.demo import samples
from navi_project.demo.samples import Sample
from navi_project.demo.server import Server
from sessions_app.accounts import accounts
from sessions_app.models import Role, Workspace
from synapse_app.models import Delivery, Reason, Status, Target, WhenBusy
from synapse_app.preferences import user_settings
from synapse_app.routing import rulebook
from synapse_app.targets import targets

WAIT_SECONDS = 180


class Stage:
    def __init__(self, server: Server) -> None:
        self.server = server
        self.password = f"{secrets.token_hex(3)}-{secrets.token_hex(3)}"  # Never all digits.
        self.user = accounts.create_user(username="demo", role=Role.ADMIN, password=self.password)
        self.workspace = self.user.workspace
        self.configure(
            reactions_enabled=True,
            when_busy=WhenBusy.QUEUE,
            instructions=samples.INSTRUCTIONS,
            dispatcher_instructions=samples.DISPATCHER_INSTRUCTIONS,
        )
        for rule in samples.RULES:
            rulebook.create(workspace=self.workspace, **rule)
        self._targets: dict[str, Target] = {}
        for name in dict.fromkeys(sample.target for sample in samples.ALL):
            self.add_target(self.workspace, name)
        self._http = httpx2.Client(base_url=server.url, trust_env=False, timeout=60)

    def add_target(self, workspace: Workspace, name: str) -> None:
        self._targets[name] = targets.create(workspace=workspace, token_ref=name)

    def configure(self, **fields: Any) -> None:
        user_settings.update(
            workspace=self.workspace, editor=self.user, reason="Set by the demo.", **fields
        )

    def wait_for_worker(self) -> None:
        self.wait(lambda: self._http.get("/healthz").is_success, "The worker did not start.")

    def post(self, sample: Sample) -> bool:
        """Send it signed, as its sender would. Was it acknowledged as a duplicate?"""
        target = self._targets[sample.target]
        envelope = {name: getattr(sample, name) for name in ("event_id", "event_type", "payload")}
        body = json.dumps(envelope).encode()
        headers = target.sender.sign(body, target.secret, target.options)
        response = self._http.post(target.path, content=body, headers=headers)
        if not response.is_success:
            raise CommandError(f"The gateway refused {sample.event_id}: {response.text}")
        return bool(response.json()["duplicate"])

    def send(self, *burst: Sample) -> list[Delivery]:
        """Post these at once, and wait until each has ended or waits for its owner."""
        for sample in burst:
            self.post(sample)
        sent = Delivery.objects.filter(event_id__in=[sample.event_id for sample in burst])
        busy = sent.filter(status__in=Delivery.UNFINISHED)
        busy = busy.exclude(status=Status.HELD).exclude(
            reason__in=(Reason.APPROVAL, Reason.COLLECTING)
        )
        if not self.server.wait_until(lambda: not busy.exists(), seconds=WAIT_SECONDS):
            stuck = [f"{each.event_id} is {each.status}. {each.detail}".strip() for each in busy]
            raise CommandError("\n".join([f"Not settled after {WAIT_SECONDS} s:", *stuck]))
        return list(sent.order_by("id"))

    def ended(self, **filters: Any) -> list[Delivery]:
        """Wait until there are such deliveries, and all of them have ended."""
        chosen = Delivery.objects.filter(**filters).order_by("id")
        self.wait(
            lambda: chosen.exists() and not chosen.filter(ended_at=None).exists(),
            "An event did not end.",
        )
        return list(chosen)

    def wait(self, condition: Callable[[], object], otherwise: str) -> None:
        if not self.server.wait_until(condition, seconds=WAIT_SECONDS):
            raise CommandError(otherwise)
