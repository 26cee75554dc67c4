"""Random set-ups, made through REST."""

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from agents.drivers.mcp_names import tool_prefix
from sessions_app.connections import connections
from sessions_app.consent import approvals
from sessions_app.consent.conditions import Condition
from sessions_app.models import Connection
from synapse_app.models import Target
from tests import acts

# Each means something else to YAML, or to a reference, unless it is written with care.
WORDS = [
    *("no", "null", "~", "true", "010", "1e3", "22:00", "2030-01-31", "- a", "a: b", "#1", "a #b"),
    *("*", "&x", "!x", "%", "@me", "'", '"', "\\n", "<<", "=", "---", "|", "[x]", "Clock", "x (2)"),
    *("Ünïcode", "Сервер", "警报", "🚨", "a\u2028b", "a\x85b", "a\tb", "a\x1bb", "a  b", "plain"),
]
BLOCKS = ["\n", "\n\n", " \n", "\n  ", "\r\n", " "]
CRONS = ["0 8 * * *", "*/15 * * * 1-5", "@daily"]

_KEY = Ed25519PrivateKey.from_private_bytes(bytes(32))
OPENSSH = serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
HOST_KEY = _KEY.public_key().public_bytes(*OPENSSH).decode()


class SetUp:
    def __init__(self, random, api, workspace, telegram):
        self.random, self.api, self.workspace, self.telegram = random, api, workspace, telegram

    def make(self):
        self._settings()
        for kind in self._few([*connections.CONFIGS], most=len(connections.CONFIGS)):
            self._connection(kind)
        for _ in self._times():
            self._target()
        for target in self._few(self._ids("/synapse-targets")):
            changes = self._some(token_ref=self.word(), when_busy="", shares_memory=True)
            self._send("patch", f"/synapse-targets/{target}", changes)
        for _ in self._times():
            self._rule()
        for _ in self._times():
            self._timers()
        self._consent()
        self._pins()
        self._rota()
        for target in self._few(self._targets(connection=None), most=1):
            self._send("delete", f"/synapse-targets/{target.pk}")

    def word(self):
        return self.random.choice(WORDS)

    def text(self):
        parts = (self.word() + self.random.choice(BLOCKS) for _ in self._times())
        return "".join(parts) + self.random.choice(["", "x"])

    def _settings(self):
        settings = self._some(
            reactions_enabled=True,
            when_busy="queue",
            time_zone="Asia/Kolkata",
            daily_token_budget=self.random.randrange(10**7),
            loop_limit_runs=7,
            daily_cost_budget=self.random.choice([0, 0.1, 12.34, None]),
            instructions=self.text() + "${HOME}",
            dispatcher_instructions=self.random.choice(BLOCKS) + self.text(),
        )
        self._send("put", "/synapse-settings", settings)

    def _connection(self, kind):
        secret, headers = f"hush {self.word()} hush", {"X-Key": "hush-1", "x_key": "Bearer hush-2"}
        if kind == "telegram" and self.random.random() < 0.7:
            bot = self._some(allowed_chats=[42, -9], mode="polling", queue=False, name="bot")
            return self._send("post", "/telegram-bots", {"token": self.telegram.token, **bot})
        config = {
            "telegram": {"token": "1:hush", **self._some(allowed_chats=[5])},
            "ssh": {"address": "::1", "username": self.word(), "password": secret}
            | {"host_key": HOST_KEY}
            | self._some(port=2222, safe_commands=["uptime", "no"], safe_patterns=["df -h *"]),
            "mcp_http": {"url": "https://mcp.example.com"}
            | self._some(headers=headers, safe_tools=["on"], offered_tools=[])
            | self._some(oauth_client_id="navi", oauth_client_secret=secret, oauth_scopes=["a"]),
            "mcp_stdio": {"command": "server"}
            | self._some(
                args=["${HOME}", "010", "--key=hush-3"], env={"TOKEN": secret}, time_limit=5
            ),
            "http": {"url": "https://api.example.com/v1"}
            | self._some(safe_requests=["POST /issues/*"])
            | self._some(headers=headers, description=f"$${{A}} ${{B:-c}} {self.text()}"),
            "feed": {
                "url": "https://news.example.com/atom" + self.random.choice(["", "?key=hush-4"])
            }
            | self._some(headers=headers, interval=900),
            "slack": {"token": "xoxb-hush", **self._some(team_id="T1")},
            "imap": {"host": "imap.example.com", "username": "a@example.com"}
            | self._one(password=secret, oauth_issuer="https://id.example.com")
            | self._some(folder=self.word(), smtp_host="smtp.example.com", sender_name=self.word()),
        }[kind]
        fields = self._some(profiles=self._few(["assistant", "sysadmin"]))
        if kind in connections.ANSWERING_KINDS:
            fields |= self._some(private=self.random.random() < 0.5)
        body = {"kind": kind, "name": kind, "config": config, **fields}
        return self._send("post", "/connections", body)

    def _target(self):
        scheme = self.random.choice(["synapse", "github", "hmac", "bearer", "slack"])
        fields = self._some(is_active=False, when_busy="reconsider")
        if scheme == "bearer":
            fields |= self._some(options={"duplicates": "id"})
        name = self.random.choice(["x", "X", self.word()])
        self._send("post", "/synapse-targets", {"token_ref": name, "scheme": scheme, **fields})

    def _rule(self):
        fields = self._some(
            name=self.random.choice(["twin", self.word()]),
            is_active=False,
            event_type="todo.*",
            condition="!payload.done && payload.state == 'open'",
            profile_id="sysadmin",
            session_key="{payload.id}",
            task=self.text(),
            level="warning",
            position=0,
            **self._one(wait_seconds=60, collect_cron=self.random.choice(CRONS)),
            **self._target_id(),
        )
        action = self.random.choice(["ignore", "notify", "route"])
        self._send("post", "/synapse-rules", {"action": action, **fields})

    def _timers(self):
        cron = self.random.choice(CRONS)
        shared = self._some(is_active=False, action="notify", level="info", session_key="k")
        schedule = self._some(name=self.word()) | self._one(cron=cron, at="2099-01-31T09:00")
        self._send("post", "/synapse-schedules", {"task": self.text() + "!", **shared, **schedule})
        expected = self._some(grace_seconds=90, event_type="backup.*", **self._target_id())
        expected |= self._one(cron=cron, every_seconds=3600) | shared
        self._send("post", "/synapse-expectations", {"name": self.word(), **expected})

    def _consent(self):
        stored = {each.kind: each for each in Connection.objects.of(self.workspace)}
        targets = [f"target:{pk}" for pk in self._ids("/synapse-targets")]
        hosts = [f"connection:{kind}" for kind in stored if kind in connections.ANSWERING_KINDS]
        for source in self._few(["notes", "members", *targets, *hosts]):
            audience = self.random.choice(["instructions", *hosts])
            self._send("post", "/shares", {"source": source, "audience": audience})
        self._send("post", "/shares", {"source": "notes", "audience": "chat:tg:-9"})
        for tool in self._few(["ssh_exec", "synapse_instructions", "switch_profile"]):
            self._send("post", "/grants", {"tool": tool})
        # As "Always allow" makes them.
        for kind, tool, call, condition in [
            ("ssh", "ssh_exec", f" echo {self.text()}", None),
            (
                "mcp_http",
                f"{tool_prefix('mcp_http')}label",
                "",
                Condition({"repo": self.word(), "n": 1}, ["no"]),
            ),
        ]:
            if host := stored.get(kind):
                approvals.grant(
                    workspace=self.workspace,
                    tool=tool,
                    scope=connections.identity(host, connections.config_of(host)) + call,
                    connection_id=host.pk,
                    condition=condition,
                )

    def _pins(self):
        for target in self._targets(scheme="synapse", is_active=True):
            event = acts.send(target, {self.word(): [self.text(), 1, 1.0, "1", None, True]})
            pin = self._some(teaches=True, session_key=self.word(), profile_id="assistant")
            body = {"delivery_id": event.pk, "action": self.random.choice(["react", "skip"]), **pin}
            self._send("post", "/synapse-pins", body)

    def _rota(self):
        me = self.workspace.memberships.get().user.username
        steps = [{"after_seconds": 60, "to": to} for to in self._few(["next", "everyone", me])]
        self._send("put", "/on-call", self._some(rota=[me], handover="0 9 * * 1", escalation=steps))

    def _send(self, method, path, body=None):
        answer = getattr(self.api, method)(path, body)
        assert answer.status_code < 300, (path, body, answer.json())

    def _targets(self, **filters):
        return Target.objects.of(self.workspace).filter(**filters).order_by("created_at")

    def _ids(self, path):
        return [row["id"] for row in self.api.get(path).json()["results"]]

    def _target_id(self):
        return {"target_id": self.random.choice(self._ids("/synapse-targets"))}

    def _times(self):
        return range(self.random.randint(1, 4))

    def _few(self, things, most=3):
        things = list(things)
        return self.random.sample(things, self.random.randint(0, min(most, len(things))))

    def _some(self, **fields):
        return {name: value for name, value in fields.items() if self.random.random() < 0.5}

    def _one(self, **fields):
        return dict([self.random.choice([*fields.items()])])
