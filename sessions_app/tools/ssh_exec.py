"""`ssh_exec`: runs a command on one of an admin's SSH hosts."""

import json
from collections.abc import Iterator
from contextlib import closing

from agents import drivers
from agents.drivers.configs import SshHost
from agents.tools import Arguments, Consent, Result, Tool, parameters
from sessions_app.connections import connections
from sessions_app.models import Connection
from sessions_app.toolbox import ToolContext
from sessions_app.tools.reach import admin_connections, named

NAME = "ssh_exec"

DESCRIPTION = """\
Run one shell command on a host, and get its exit status and output. It has no terminal and no \
input, and the middle of long output is cut. The user may be asked first. The hosts:"""


def tools(context: ToolContext) -> Iterator[Tool]:
    hosts = connections.of_type(SshHost, admin_connections(context))
    if not hosts:
        return

    def consent(arguments: Arguments) -> Consent | None:
        connection, host = named(arguments["host"], hosts, what="host")
        command = arguments["command"]
        if host.is_safe(command):
            return None
        return Consent(
            summary=f"On {connection.name}, as {host.account}, run: {command}",
            scope=f"{connections.identity(connection, host)} {command}",
            connection_id=connection.pk,
        )

    def run(arguments: Arguments) -> Result:
        connection, host = named(arguments["host"], hosts, what="host")
        completed = _login(context, connection, host).run(arguments["command"])
        return Result(str(completed), is_error=completed.exit_status != 0)

    yield Tool(
        name=NAME,
        description="\n".join([DESCRIPTION, *(_line(c, host) for c, host in hosts.items())]),
        parameters=parameters(
            {
                "host": {"type": "string", "description": "A name from the list of hosts."},
                "command": {"type": "string", "minLength": 1},
            }
        ),
        run=run,
        consent=consent,
        connection=lambda arguments: named(arguments["host"], hosts, what="host")[0].pk,
        repeatable=lambda arguments: consent(arguments) is None,
    )


def _login(context: ToolContext, connection: Connection, host: SshHost) -> "drivers.ssh.Login":
    """A run's commands share one login, until the run ends or waits, or the connection changes."""
    logins: dict[tuple[int, str], drivers.ssh.Login]
    logins = context.resources.opened.setdefault(__name__, {})
    terms = (connection.pk, connection.config)
    if terms not in logins:
        logins[terms] = context.resources.cleanup.enter_context(closing(drivers.ssh.Login(host)))
    return logins[terms]


def _line(connection: Connection, host: SshHost) -> str:
    line = f"- {connection.name}: {host.account}, {host.time_limit} s a command."
    if host.safe_commands:
        commands = json.dumps(host.safe_commands, ensure_ascii=False)
        line += f" Spelled exactly so, these run without asking: {commands}"
    if host.safe_patterns:
        patterns = json.dumps(host.safe_patterns, ensure_ascii=False)
        line += f" So do these, alone or in a pipe, where * is one word and no option: {patterns}"
    return line
