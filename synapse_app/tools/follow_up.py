"""`follow_up`: lets the agent come back later, once or regularly."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from django.utils import timezone

from agents.tools import Arguments, Consent, Tool, ToolError, parameters
from sessions_app.models import Session, Workspace
from sessions_app.toolbox import ToolContext
from sessions_app.trust import record
from sessions_app.trust.parties import MEMBERS, Party
from synapse_app.clock import follow_ups, schedules, timers, times
from synapse_app.models.clock import Schedule
from synapse_app.preferences import user_settings

DESCRIPTION = """\
Do something later: check again, or remind the user. Give a task and one of in_seconds, at or \
cron. At that time you are woken with the task, in this session unless it recurs. Tell the user \
the time that the result states. Cancel what is no longer needed."""
PARAMETERS = parameters(
    {},
    {
        "task": {"type": "string", "description": "What to do then."},
        "in_seconds": {"type": "integer", "description": "60 or more."},
        "at": {"type": "string", "description": "The user's local time, such as 2030-01-31T09:00."},
        "cron": {
            "type": "string",
            "description": "Five fields, to recur: 0 9 * * 1 is each Monday.",
        },
        "op": {"type": "string", "enum": ["add", "list", "cancel"], "description": "Default: add."},
        "id": {"type": "integer", "description": "For cancel."},
    },
)
REACTIONS_OFF = "Nothing was set: the user has to switch reactions on in the settings first."


def tools(context: ToolContext) -> Iterator[Tool]:
    session = context.session

    def consent(arguments: Arguments) -> Consent | None:
        if arguments.get("op") == "cancel":
            return _consent_to_cancel(_chosen(session, arguments.get("id")))
        if arguments.get("op", "add") != "add" or not arguments.get("cron"):
            return None
        schedule = _recurring(session, arguments)
        summary = f"Set a schedule. {schedules.in_words(schedule)}: {schedule.task}"
        return Consent(summary, scope=f"{schedule.cron}\n{schedule.task}")

    def run(arguments: Arguments) -> str:
        op = arguments.get("op", "add")
        if op == "list":
            return _listing(session)
        if op == "cancel":
            return _cancel(session, arguments.get("id"))
        if not user_settings.of(context.workspace).reactions_enabled:
            raise ToolError(REACTIONS_OFF)
        if arguments.get("cron"):
            timers.add(schedule := _recurring(session, arguments))
        else:
            task, at = _task(arguments), _moment(arguments, context.workspace)
            schedule = follow_ups.add(run=context.run, session=session, task=task, at=at)
        return f"Set {follow_ups.describe(schedule)}"

    yield Tool("follow_up", DESCRIPTION, PARAMETERS, run, atomic=True, consent=consent)


def _task(arguments: Arguments) -> str:
    times_given = sum(bool(arguments.get(name)) for name in ("in_seconds", "at", "cron"))
    if times_given != 1 or not (task := arguments.get("task", "").strip()):
        raise ToolError("Give a task, and exactly one of in_seconds, at and cron.")
    return str(task)


def _moment(arguments: Arguments, workspace: Workspace) -> datetime:
    if seconds := arguments.get("in_seconds"):
        if not follow_ups.NEAREST.total_seconds() <= seconds <= times.FARTHEST.total_seconds():
            raise ToolError(
                f"in_seconds is from {follow_ups.NEAREST.seconds} to {times.FARTHEST.days} days."
            )
        return timezone.now() + timedelta(seconds=seconds)
    return times.clean_moment(arguments["at"], workspace.zone)


def _recurring(session: Session, arguments: Arguments) -> Schedule:
    return schedules.draft(
        workspace=session.workspace,
        task=_task(arguments),
        cron=arguments["cron"],
        profile_id=session.profile_id,
        set_in=session,
        sources=session.sources,
    )


def _listing(session: Session) -> str:
    return "\n".join(follow_ups.listed_for(session)) or "Nothing is pending."


def _chosen(session: Session, pk: int | None) -> Schedule:
    chosen = [schedule for schedule in follow_ups.pending(session) if pk in (schedule.pk, None)]
    if len(chosen) != 1:
        raise ToolError(f"Nothing was cancelled. Give the id of one of these.\n{_listing(session)}")
    return chosen[0]


def _consent_to_cancel(schedule: Schedule) -> Consent | None:
    """Undoing what a member asked for is risky. One that recurs was set or allowed by a member."""
    asked_by = {Party(source).origin for source in schedule.sources}
    if not (schedule.cron or MEMBERS in asked_by):
        return None
    return Consent(f"Cancel the {follow_ups.describe(schedule)}", scope=f"cancel {schedule.pk}")


def _cancel(session: Session, pk: int | None) -> str:
    schedule = _chosen(session, pk)
    record.has_read(session, schedule.sources)
    description = follow_ups.describe(schedule)
    timers.delete(timer=schedule)
    return f"Cancelled {description}"
