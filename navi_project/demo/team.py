"""The demo's team: made-up accounts with a rota, and a stand-in for their phones."""

import secrets
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from django.db.models import F

from navi_project.demo import samples
from navi_project.demo.stage import Stage
from sessions_app.accounts import accounts
from sessions_app.models import Membership, Notification, OutboxMessage, Page, Role, User
from sessions_app.notifications import channels
from sessions_app.on_call import escalations, rota
from sessions_app.workspaces import members, workspaces
from synapse_app.preferences import user_settings
from synapse_app.routing import rulebook

FIRST, SECOND = "demo-primary", "demo-secondary"
WAIT = timedelta(minutes=10)


class Team:
    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.workspace = workspace = workspaces.create(by=stage.user, name="Demo team")
        user_settings.update(workspace=workspace, editor=stage.user, reactions_enabled=True)
        rulebook.create(workspace=workspace, **samples.PAGING_RULE)
        stage.add_target(workspace, samples.OUTAGE.target)
        phones = _serve_phones()
        for name in (FIRST, SECOND):
            # Only an admin's channel may lead to this machine, where the stand-in is.
            person = accounts.create_user(
                username=name, role=Role.ADMIN, password=secrets.token_hex(16)
            )
            members.add(workspace=workspace, user=person, role=Membership.Role.RESPONDER)
            channels.create(user=person, kind="ntfy", name="Demo phone", config={"url": phones})
        seconds = int(WAIT.total_seconds())
        steps = [{"after_seconds": seconds, "to": to} for to in ("next", "everyone")]
        rota.configure(workspace=workspace, rota=[FIRST, SECOND], escalation=steps)

    def woken(self, notification: Notification, *, count: int) -> User | None:
        """Wait until so many phones have rung, and return whose was the last."""
        sent = notification.copies.filter(status=OutboxMessage.Status.DELIVERED).order_by("id")
        self.stage.wait(lambda: sent.count() >= count, "Nobody was woken.")
        return sent[count - 1].recipient

    def let_the_wait_pass(self) -> None:
        Page.objects.update(created_at=F("created_at") - WAIT)
        escalations.look_again(escalations.open_in(self.workspace))


class _Phone(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *args: Any) -> None:
        """It would print into the tour."""


def _serve_phones() -> str:
    """Takes messages as an ntfy server would, for as long as the demo runs."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Phone)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"
