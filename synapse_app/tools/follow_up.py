"""`follow_up`: lets the agent come back later, once or regularly."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from django.utils import timezone

from agents.tools import Arguments, Consent, Tool, ToolError, parameters
from sessions_app.models import Workspace
from sessions_app.toolbox import ToolContext
from sessions_app.trust import rule
from synapse_app.clock import agenda, follow_ups, schedules, timers, times
from synapse_app.clock.agenda import Agenda
from synapse_app.models.clock import Schedule
from synapse_app.preferences import user_settings
from synapse_app.tools import reminders

NAME = "follow_up"
DESCRIPTION = """\
Do something later: check again, or remind the user. Give a task and one of in_seconds, at or \
cron. At that time you are woken with the task, so write it to be understood on its own. Tell the \
user the time that the result states. list also finds what was set in earlier chats. Cancel what \
is no longer needed."""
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
        "id": {"type": "integer", "description": "To cancel one, or to list it in full."},
        "event_id": {"type": ["string", "integer"], "description": "Only if you are asked for it."},
    },
)
REACTIONS_OFF = "Nothing was set: the user has to switch reactions on in the settings first."


def tools(context: ToolContext) -> Iterator[Tool]:
    session = context.session
    known = Agenda(session)

    def consent(arguments: Arguments) -> Consent | None:
        if arguments.get("op") == "cancel":
            return _consent_to_cancel(known, _chosen(known, arguments.get("id")))
        if arguments.get("op", "add") != "add" or not arguments.get("cron"):
            return None
        schedule = _recurring(context, arguments)
        summary = f"Set a schedule. {schedules.in_words(schedule)}: {schedule.task}"
        return Consent(summary, scope=f"{schedule.cron}\n{schedule.task}")

    def run(arguments: Arguments) -> str:
        op, pk = arguments.get("op", "add"), arguments.get("id")
        if op == "list" and pk:
            return known.read(_chosen(known, pk))
        if op == "list":
            return "\n".join(map(known.line, known.everything())) or "Nothing is pending."
        if op == "cancel":
            title = agenda.title(schedule := _chosen(known, pk))
            timers.delete(timer=schedule)
            return f"Cancelled {title}."
        if not user_settings.of(context.workspace).reactions_enabled:
            raise ToolError(REACTIONS_OFF)
        if arguments.get("cron"):
            timers.add(schedule := _recurring(context, arguments))
        else:
            task, at = _task(arguments), _moment(arguments, context.workspace)
            asker = reminders.asker(context, arguments)
            schedule = follow_ups.add(run=context.run, session=session, task=task, at=at, **asker)
        return f"Set {agenda.describe(schedule)}"

    yield Tool(NAME, DESCRIPTION, PARAMETERS, run, atomic=True, consent=consent)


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


def _recurring(context: ToolContext, arguments: Arguments) -> Schedule:
    session = context.session
    return schedules.draft(
        workspace=session.workspace,
        task=_task(arguments),
        cron=arguments["cron"],
        profile_id=session.profile_id,
        set_in=session,
        conversation_id=session.conversation_id,
        sources=session.sources,
        **reminders.asker(context, arguments),
    )


def _chosen(known: Agenda, pk: int | None) -> Schedule:
    """Without an id, the only one of this conversation."""
    chosen = [s for s in known.everything() if s.pk == pk] if pk else known.of_conversation()
    if len(chosen) != 1:
        raise ToolError("Nothing was done. List what is pending, and give the id of one.")
    return chosen[0]


def _consent_to_cancel(known: Agenda, schedule: Schedule) -> Consent | None:
    """It is risky to undo what a member or another conversation asked for.

    One that recurs was set or allowed by a member.
    """
    if known.is_own(schedule) and not (schedule.cron or rule.has_members_words(schedule.sources)):
        return None
    return Consent(f"Cancel the {agenda.describe(schedule)}", scope=f"cancel {schedule.pk}")
