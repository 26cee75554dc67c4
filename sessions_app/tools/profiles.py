"""`list_profiles` and `switch_profile`."""

from collections.abc import Iterator

from agents.tools import Arguments, Consent, Tool, parameters
from sessions_app.conversations import chat
from sessions_app.providers import catalogue
from sessions_app.toolbox import ToolContext

SWITCH = "switch_profile"


def list_tools(context: ToolContext) -> Iterator[Tool]:
    def run(arguments: Arguments) -> str:
        lines = [profile.line for profile in catalogue.reachable(context.user)]
        return "\n".join([*lines, f"This session uses: {context.profile.id}"])

    yield Tool(
        name="list_profiles",
        description="List the profiles that this session can switch to.",
        parameters=parameters({}),
        run=run,
        atomic=True,
    )


def switch_tools(context: ToolContext) -> Iterator[Tool]:
    def consent(arguments: Arguments) -> Consent | None:
        """An event that was routed to an ordinary profile must not talk its way out of it."""
        wanted = catalogue.require(context.user, arguments["profile_id"])
        if wanted.admin_only and not context.profile.admin_only:
            return Consent(f"Switch to the admin-only profile {wanted.id}", scope=wanted.id)
        return None

    def run(arguments: Arguments) -> str:
        chat.set_profile(session=context.session, profile_id=arguments["profile_id"])
        return f"Switched to {context.session.profile_id}. Its prompt and tools apply from now on."

    yield Tool(
        name=SWITCH,
        description="Go on with this session under another profile, with its prompt and tools.",
        parameters=parameters(
            {"profile_id": {"type": "string", "description": "An id from list_profiles."}}
        ),
        run=run,
        atomic=True,
        consent=consent,
    )
