"""navi's real processes, with everything around them: a model, a hub, a bot and a sender."""

import itertools
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import httpx2
import psycopg

from agents.scripted import ScriptedModel
from tests.faults.agent import Agent, Moment, events_in, text_of
from tests.forks import Fork
from tests.servers.bot_api import bot_api
from tests.servers.hub import hub
from tests.servers.postgres import Postgres
from tests.stack import Redis, Stack, eventually, model_variables

CHAT = 4242
TIMEOUT = 240
UNFINISHED = ("accepted", "waiting", "held", "running")
# A short lease spares waiting, and few slots are easily filled.
QUICK = {"NAVI_LEASE_SECONDS": 4, "NAVI_CONCURRENCY": 4, "NAVI_LOG_LEVEL": "DEBUG"}
SETTINGS = {
    "reactions_enabled": True,
    "push_target": "app_synapse",
    "completion_notify": "always",
    "when_busy": "new_session",
    "daily_token_budget": 10**9,
    "loop_limit_runs": 30,
}


class Installation:
    """Scenarios take turns with it. Each calls `up` first, and sees only its own events."""

    def __init__(self, shape):
        self.is_cluster = shape == "cluster"
        self.shape = shape
        self.owner = None
        self._numbers = itertools.count(1)
        self._running_with = None

    def __enter__(self):
        with ExitStack() as cleanup:
            self.model = cleanup.enter_context(ScriptedModel())
            self.hub = cleanup.enter_context(hub())
            self.bot = cleanup.enter_context(bot_api())
            self._watch_the_bot()
            # A killed process breaks their pipes, which is no news.
            self.hub.handle_error = self.bot.handle_error = lambda request, address: None
            variables = model_variables(self.model) | {
                "SYNAPSE_SOURCE_URL": self.hub.url,
                "SYNAPSE_SOURCE_API_KEY": self.hub.key,
                "NAVI_TELEGRAM_API_BASE": self.bot.url,
            }
            if self.is_cluster:
                self.postgres = cleanup.enter_context(Postgres())
                self.redis = cleanup.enter_context(Redis())
                variables |= {"DATABASE_URL": self.postgres.url, "REDIS_URL": self.redis.url}
            self.stack = cleanup.enter_context(Stack(**variables))
            self._variables = self.stack.env | {"NAVI_PUBLIC_URL": self.stack.url}
            self.sender = cleanup.enter_context(self.stack.client())
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *exception):
        self._cleanup.close()

    # Processes

    def up(self, *, workers=2, quick=True, forked=True, **variables):
        """Run with these variables, which takes a restart unless it does already.

        A scenario that times a restart or watches an exit wants processes that are not `forked`.
        """
        self.agent = self.model.script = Agent()
        self.model.requests.clear()
        self.acked = []
        variables = {k: str(v) for k, v in ((QUICK if quick else {}) | variables).items()}
        if self._running_with != (variables, forked):
            self.stack.kill()
            self.stack.env = self._variables | variables
            self.stack.launch = Fork if forked else subprocess.Popen
            self.stack.start_server(wait=False)
            self._running_with = (variables, forked)
        while self.is_cluster and len(self.stack.workers) < workers:
            self.stack.start_worker()
        while len(self.stack.workers) > workers:
            self.kill(self.stack.workers.pop())
        self.kills = []
        self.revive()
        self.owner = self.owner or self._enrol()
        self.configure(**SETTINGS)
        self._first_notification = max((n["id"] for n in self.rows("/notifications")), default=0)
        return self

    @property
    def processes(self):
        return [self.stack.server, *self.stack.workers]

    @property
    def workers(self):
        return self.stack.workers if self.is_cluster else [self.stack.server]

    def busy_worker(self):
        """The process that works on the one event under way."""
        if not self.is_cluster:
            return self.stack.server
        [(holder,)] = self.postgres.query(
            "SELECT holder FROM sessions_app_run WHERE holder <> '' "
            "UNION SELECT holder FROM synapse_app_delivery WHERE holder <> ''"
        )
        return next(worker for worker in self.workers if f":{worker.pid}:" in holder)

    def kill(self, *processes):
        for process in processes:
            process.kill()
            process.wait()
        self.kills.append(time.monotonic())

    def revive(self, *, wait=True):
        """Start again whatever has died, as a supervisor would."""
        if self.stack.server.poll() is not None:
            self.stack.start_server(wait=False)
        for worker in [w for w in self.stack.workers if w.poll() is not None]:
            self.stack.workers.remove(worker)
            self.stack.start_worker()
        for process in self.processes if wait else ():
            self.stack.wait_for(process)

    def outlast_the_lease(self):
        time.sleep(int(self.stack.env["NAVI_LEASE_SECONDS"]) + 1)

    @contextmanager
    def commits_blocked(self):
        """No run can end. On PostgreSQL one gets as far as the last write of its transaction."""
        if self.is_cluster:
            with psycopg.connect(self.postgres.url) as connection:
                connection.execute("LOCK sessions_app_outboxmessage IN SHARE MODE")
                yield
        else:
            path = f"{self.stack.env['NAVI_DATA_DIR']}/navi.sqlite3"
            with closing(sqlite3.connect(path, TIMEOUT, check_same_thread=False)) as connection:
                connection.execute("BEGIN IMMEDIATE")
                yield

    # The sender

    def new_event(self, key=None):
        event = next(self._numbers)
        self.agent.keys[event] = key
        return event

    def post(self, event):
        """One try at delivering the event, as Telegram would make it."""
        message = {"message_id": event, "chat": {"id": CHAT}, "text": text_of(event)}
        response = self.sender.post(
            self.bot.webhook["url"],
            json={"update_id": event, "message": message},
            headers={"X-Telegram-Bot-Api-Secret-Token": self.bot.webhook["secret_token"]},
        )
        if response.status_code == 200 and event not in self.acked:
            self.acked.append(event)
            self.agent.reach(Moment.ACKED, [event])
        return response

    def deliver(self, event):
        """Try until the event is acknowledged."""

        def is_acked():
            try:
                return self.post(event).status_code == 200
            except httpx2.TransportError:
                return False

        eventually(is_acked, TIMEOUT, interval=0.2)
        return event

    def send(self, count=1, *, key=None):
        return [self.deliver(self.new_event(key)) for _ in range(count)]

    def post_at_once(self, events):
        with ThreadPoolExecutor(len(events)) as senders:
            return list(senders.map(self.post, events))

    # The owner

    def configure(self, **settings):
        self.owner.put("/synapse-settings", json=settings).raise_for_status()

    def rows(self, path, **filters):
        url, found = httpx2.URL(path, params={"limit": 500} | filters), []
        while url:
            page = self.owner.get(url).raise_for_status().json()
            url, found = page["next"], found + page["results"]
        return found

    def deliveries(self, **filters):
        ours = {str(event) for event in self.acked}
        return [d for d in self.rows("/synapse-deliveries", **filters) if d["event_id"] in ours]

    def notifications(self):
        latest = [n for n in self.rows("/notifications") if n["id"] > self._first_notification]
        return [notification["message"] for notification in latest]

    def deny_repeats(self):
        for approval in self.rows("/approvals", status="pending"):
            path = f"/approvals/{approval['id']}"
            self.owner.post(path, json={"decision": "deny"}).raise_for_status()

    def settle(self):
        """Wait until every event has ended, and return their deliveries."""

        def has_settled():
            try:
                self.deny_repeats()
                return not any(d["status"] in UNFINISHED for d in self.deliveries())
            except httpx2.TransportError:
                return False

        eventually(has_settled, TIMEOUT, interval=0.5)
        return self.deliveries()

    def _enrol(self):
        owner = self._cleanup.enter_context(self.stack.add_user("alice"))
        bot = {"token": self.bot.token, "allowed_chats": [CHAT], "queue": False}
        owner.post("/telegram-bots", json=bot).raise_for_status()
        return owner

    def _watch_the_bot(self):
        act = self.bot.act

        def act_and_tell(method, request):
            answer = act(method, request)
            if method == "sendMessage":
                self.agent.reach(Moment.SENDING, events_in(request["text"]))
            return answer

        self.bot.act = act_and_tell
