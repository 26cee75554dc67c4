"""Keeps one socket open for each Slack app, in whichever worker holds its row.

An envelope is acknowledged only once its effect has been committed. Slack does not send a press
again. It shows a warning beside the button instead, so no press is lost unnoticed.
"""

import time
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import timedelta
from queue import Empty
from typing import TYPE_CHECKING, Any

import structlog
from django.db.models import Min, QuerySet
from django.utils import timezone

from agents.drivers import slack
from agents.tools import ToolError
from sessions_app import locks
from sessions_app.models import Channel, SlackSocket
from sessions_app.notifications import inbox
from sessions_app.queue import leases
from sessions_app.queue.lanes import Lane
from sessions_app.queue.leases import Lease, Queue
from sessions_app.queue.wakeups import wake
from sessions_app.slack import config, interactions

if TYPE_CHECKING:
    from slack_sdk.socket_mode.request import SocketModeRequest

    from sessions_app.slack.socket_client import Client

log = structlog.get_logger()

LOOK_UP_SECONDS = 1
RECONNECT_SECONDS = 10
LONGEST_BACKOFF = 60
TELL_AFTER = timedelta(minutes=2)
NO_SOCKET = "Slack's socket could not be opened, or has closed."


def match_channels() -> None:
    """One row for each app that has a channel. A chore too, since a workspace takes rows along."""
    apps = Channel.objects.filter(kind=Channel.Kind.SLACK).values_list("slack_app")
    wanted = dict(apps.annotate(Min("workspace")))
    existing = set(SlackSocket.objects.values_list("app_id", flat=True))
    if unused := existing - wanted.keys():
        SlackSocket.objects.filter(app_id__in=unused).delete()
    if missing := wanted.keys() - existing:
        SlackSocket.objects.bulk_create(
            [SlackSocket(app_id=a, workspace_id=wanted[a], due_at=timezone.now()) for a in missing],
            ignore_conflicts=True,
        )
        wake(SlackSocket)


def reconnect(app_id: str) -> None:
    """After its token has changed."""
    SlackSocket.objects.filter(app_id=app_id).update(**leases.revoked(due_at=timezone.now()))
    wake(SlackSocket)


def trouble_of(channel: Channel) -> str:
    """Why a press in this channel would not be heard just now, if that is so."""
    socket = SlackSocket.objects.filter(app_id=channel.slack_app).first()
    if socket and socket.problem:
        return socket.problem
    is_held = socket and socket.holder and socket.due_at and socket.due_at > timezone.now()
    return "" if socket and is_held and socket.connected_at else "No worker has connected yet."


def _channels_of(socket: SlackSocket) -> QuerySet[Channel]:
    return Channel.objects.filter(kind=Channel.Kind.SLACK, slack_app=socket.app_id).order_by("id")


def _hold(lease: Lease[SlackSocket]) -> None:
    from sessions_app.slack.socket_client import Client  # slack-sdk is slow to import

    # It is always under way, so a crash of the worker says nothing against it.
    lease.write(crashes=0, strikes=0, connected_at=None)
    lease.alone = False
    if not (channels := list(_channels_of(lease.job))):
        return lease.release(due_at=timezone.now() + timedelta(seconds=LONGEST_BACKOFF))
    # Each channel has a token of the app, and one of them may have been revoked.
    client = Client(config.of(channels[lease.job.retries % len(channels)]))
    with closing(client), ThreadPoolExecutor(2, "slack") as whisperer:
        try:
            client.connect()
        except ToolError as error:
            wait = getattr(error, "retry_after", None) or 0
            is_lasting = isinstance(error, slack.Refused)
            return _note_failure(lease, str(error), is_lasting=is_lasting, at_least=wait)
        if client.is_connected():
            _note_connection(lease)
            _listen(lease, client, whisperer)
        return None if lease.recalled else _note_failure(lease, NO_SOCKET)


def _listen(lease: Lease[SlackSocket], client: "Client", whisperer: Executor) -> None:
    """Until the worker stops, or the client has failed to reconnect. Raises LeaseLost."""
    ours = SlackSocket.objects.filter(pk=lease.job.pk, epoch=lease.job.epoch)
    connected_at = time.monotonic()
    while not lease.recalled and time.monotonic() - connected_at < RECONNECT_SECONDS:
        with suppress(Empty):
            request = client.arrived.get(timeout=LOOK_UP_SECONDS)
            with lease.act():
                _take(request, client, whisperer, through=_channels_of(lease.job))
        if client.is_connected():
            connected_at = time.monotonic()
        if client.arrived.empty() and not ours.exists():
            raise leases.LeaseLost


def _take(
    request: "SocketModeRequest",
    client: "Client",
    whisperer: Executor,
    *,
    through: QuerySet[Channel],
) -> None:
    from slack_sdk.errors import SlackClientNotConnectedError

    response: dict[str, Any] = {"envelope_id": request.envelope_id}
    whisper = None
    if request.type == "slash_commands":
        answer = interactions.command(request.payload, through=through)
        response["payload"] = interactions.plain(answer)
    elif request.type == "interactive" and request.payload["type"] == "block_actions":
        whisper = interactions.press(request.payload, through=through)
    try:
        client.send_socket_mode_response(response)
    except SlackClientNotConnectedError:
        log.warning("slack.not_acknowledged", envelope=request.envelope_id)
    if whisper:
        whisperer.submit(whisper.send)  # The next press has only three seconds.


def _note_connection(lease: Lease[SlackSocket]) -> None:
    with locks.writing():
        lease.write(connected_at=timezone.now(), problem="", **leases.FRESH)
        for channel in _channels_of(lease.job):
            inbox.settle(workspace_id=channel.home.pk, topic=_topic(lease.job))
    log.info("slack.connected", app=lease.job.app_id)


def _note_failure(
    lease: Lease[SlackSocket], problem: str, *, is_lasting: bool = False, at_least: float = 0
) -> None:
    socket, now = lease.job, timezone.now()
    log.warning("slack.disconnected", app=socket.app_id, error=problem)
    since, tries = socket.retrying_since or now, socket.retries + 1
    pause = max(min(2 ** min(socket.retries, 10), LONGEST_BACKOFF), at_least)
    channels = list(_channels_of(socket))
    with locks.writing():
        due_at = now + timedelta(seconds=pause)
        lease.release(due_at=due_at, problem=problem, retries=tries, retrying_since=since)
        if (is_lasting and tries >= len(channels)) or now - since >= TELL_AFTER:
            for channel in channels:
                inbox.tell_once(
                    workspace_id=channel.home.pk,
                    topic=_topic(socket),
                    message=f"navi cannot hear the buttons of “{channel}” in Slack, and keeps "
                    f"trying. Answer in navi meanwhile. {problem}",
                    link=channel.get_absolute_url(),
                )


def _topic(socket: SlackSocket) -> str:
    return f"slack:{socket.app_id}"


queue = Queue(
    SlackSocket,
    handle=_hold,
    give_up=lambda lease, reason, detail: _note_failure(lease, detail, is_lasting=True),
    lane=Lane.LONG_POLL,
)
