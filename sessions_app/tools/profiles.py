"""`list_profiles` and `switch_profile`."""

from collections.abc import Iterator

from agents.profiles import Profile
from agents.tools import Arguments, Consent, Tool, parameters
from sessions_app.conversations import chat
from sessions_app.providers import catalogue
from sessions_app.toolbox import ToolContext

SWITCH = "switch_profile"


def list_tools(context: ToolContext) -> Iterator[Tool]:
    def run(arguments: Arguments) -> str:
        lines = [profile.line for profile in catalogue.reachable(context.workspace)]
        return "\n".join([*lines, f"This session uses: {context.profile.id}"])

    yield Tool(
        name="list_profiles",
        description="List the profiles that this session can switch to.",
        parameters=parameters({}),
        run=run,
        atomic=True,
        repeatable=lambda arguments: True,
    )


def switch_tools(context: ToolContext) -> Iterator[Tool]:
    def consent(arguments: Arguments) -> Consent | None:
        """An event must not talk its way to more than the profile that it was routed to has."""
        wanted = catalogue.require(context.workspace, arguments["profile_id"])
        if gains := ", ".join(_gains(context, wanted)):
            summary = f"Switch to the profile {wanted.id}, and so gain {gains}"
            return Consent(summary, scope=wanted.id, basis=gains)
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
        repeatable=lambda arguments: True,
    )


def _gains(context: ToolContext, wanted: Profile) -> list[str]:
    """The tools and connections that the wanted profile has and the present one lacks."""
    present = context.profile
    tools = [f"the tool {name}" for name in wanted.tools if name not in present.tools]
    return tools + [
        f"the connection “{connection.name}”"
        for connection in context.workspace.connections.order_by("name")
        if wanted.id in connection.profiles and present.id not in connection.profiles
    ]
