"""`notify`: the agent's way to reach a user who is not watching."""

from collections.abc import Iterator

from agents.tools import Arguments, Result, Tool, ToolError, parameters
from sessions_app.models import Level
from sessions_app.notifications import inbox, outbox
from sessions_app.toolbox import ToolContext
from synapse_app.outbound import announce
from synapse_app.preferences import user_settings

DESCRIPTION = """\
Send the user a notification now. Write it so that it can be understood on a phone, with no other \
context. The result says where it was delivered, queued or skipped; never send it again."""

LEVELS = """\
info (the default): good to know. warning: something is wrong. intervention: the user has to act."""
CUT = f". Only its first {inbox.MAX_LENGTH:,} characters were sent"


def tools(context: ToolContext) -> Iterator[Tool]:
    def run(arguments: Arguments) -> Result:
        message = arguments["message"].strip()
        level = arguments.get("level", "").strip().lower() or Level.INFO
        if not message:
            raise ToolError("The message is empty.")
        if level not in Level.values:
            raise ToolError(f"The level must be one of: {', '.join(Level.values)}.")
        sent = announce.send(
            settings=user_settings.of(context.workspace),
            message=message,
            level=level,
            run=context.run,
            holder=context.run.holder,
        )
        cut = CUT if len(message) > inbox.MAX_LENGTH else ""

        def try_the_hub() -> str:
            assert sent.hub_event
            outbox.send_now(sent.hub_event)
            return sent.report() + cut

        return Result(sent.report() + cut, follow_up=try_the_hub if sent.hub_event else None)

    yield Tool(
        name="notify",
        description=DESCRIPTION,
        parameters=parameters(
            {"message": {"type": "string"}}, {"level": {"type": "string", "description": LEVELS}}
        ),
        run=run,
        atomic=True,
    )
