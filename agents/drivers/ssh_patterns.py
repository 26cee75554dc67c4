"""Patterns of SSH commands that need no approval, such as `systemctl status *`.

A command can match only if it is a pipe of plain words, which every shell reads alike. A stage may
end by joining or discarding its output, as with `2>&1`. Any other syntax is not interpreted here:
the command does not match, and so its user is asked.
"""

import re
import shlex
from collections.abc import Iterable
from itertools import takewhile
from pathlib import PurePosixPath

MAX_COMMAND_LENGTH = 2000

DIAGNOSTICS = (
    *("uptime", "date", "hostname", "uname -a", "who", "nproc", "free -h", "free -m", "lsblk"),
    *("df", "df -h", "df -h *", "df -i", "df -i *", "du -sh *", "ls -l *", "ls -la *", "ls -lh *"),
    *("ps -eo pid,user,%cpu,%mem,etime,comm --sort=-%cpu", "top -b -n 1", "pgrep -l *"),
    *("ps -eo pid,user,%cpu,%mem,etime,comm --sort=-%mem", "ss -s", "ss -tlnp", "ip -brief addr"),
    *("systemctl --failed", "systemctl is-active *", "systemctl list-timers"),
    *("systemctl status *", "systemctl status * --no-pager", "dmesg -T"),
    *("journalctl -u * -n *", "journalctl -u * -n * --no-pager"),
    *("journalctl -u * --since * --no-pager", "journalctl -p err -n * --no-pager"),
    *("docker ps", "docker ps -a", "docker stats --no-stream", "docker logs --tail * *"),
    *("tail -n * /var/log/*", "head", "head -n *", "tail", "tail -n *", "wc -l"),
    *("grep *", "grep -i *", "grep -v *", "sort", "sort -h", "sort -rh", "sort -rn", "uniq -c"),
)
"""None changes anything or reaches the network, and none prints a file outside /var/log."""

_SHELLS = "sh ash bash rbash dash zsh ksh mksh csh tcsh fish nu pwsh powershell cmd busybox toybox"
# Each takes a command or a program as an argument, or on its input.
_WRAPPERS = """
    sudo doas su sg runuser pkexec setpriv capsh env nice ionice chrt taskset numactl prlimit nohup
    setsid setarch stdbuf unbuffer timeout watch xargs parallel flock chroot nsenter unshare script
    strace ltrace gdb perf valgrind systemd-run run-parts start-stop-daemon at batch crontab screen
    tmux ssh sshpass rsh mosh scp sftp rsync nc ncat netcat socat expect make npx uvx ansible
    eval exec command builtin source . trap alias coproc time if while until for case select
    function repeat noglob nocorrect and or not begin
    python pypy perl ruby php node nodejs deno bun lua tclsh java awk gawk mawk nawk sed ed ex vi
    vim nvim emacs dc sqlite psql mysql mariadb
"""
# What follows one of these is a command: `docker exec`, `ip netns exec`, `find -exec`.
_RUNNING = re.compile(r"-{0,2}(exec|execdir|run|ok|okdir|eval|foreach|debug|to-command)(=.*)?")
# The subcommand decides what these do, so a wildcard may not choose it.
_WITH_SUBCOMMANDS = "docker docker-compose podman nerdctl kubectl oc lxc incus git ip systemctl"
_KNOWN_SUBCOMMANDS = """
    ps ls list images inspect logs log stats top port events get describe status show diff cat
    is-active is-enabled is-failed list-units list-timers start stop restart reload
"""

# Outside quotes only ASCII counts as plain: in some locales a byte of another letter is a space.
_BARE = r"[A-Za-z0-9_@%+=:,./-]"
# csh reads ! in either kind of quotes, and fish reads a backslash.
_QUOTED = r"""'[^'\\!]*'|"[^"\\!$`]*\""""
# With no possessive quantifiers, which Python before 3.11.5 matches wrongly.
_WORD = rf"(?![=%])(?:{_BARE}|{_QUOTED})+(?![^ |])"
# Not `&>`, which sends a job to the background in some shells.
_REDIRECTION = r"(?:2>&1|1?>&2|[12]?> ?/dev/null|< ?/dev/null)"
_STAGE = re.compile(rf" *(?P<words>{_WORD}(?: +{_WORD})*)(?P<redirections>(?: +{_REDIRECTION})*) *")
# Not an option (-x, +x), a setting (a=b), a file of arguments (@f) or anything a shell would read.
_WILDCARD_VALUE = re.compile(r"[\w./][\w@%+:,./ -]*")


def clean_pattern(typed: str) -> str:
    """The pattern with single spaces. Raises ValueError, which says why it is refused."""
    stages = _stages(typed.replace("\t", " ").replace("*", "x"))
    if not stages or stages[0]["redirections"]:
        problem = "A pattern is plain words and *, with no other shell syntax."
    elif len(stages) > 1:
        problem = "Write each stage of a pipe as a pattern of its own."
    else:
        problem = _danger(shlex.split(typed))
    if problem:
        raise ValueError(f"“{typed[:80]}”: {problem}")
    return typed if {"'", '"'} & {*typed} else " ".join(typed.split())


def allows(patterns: Iterable[str], command: str) -> bool:
    """Whether each stage of the command matches one of these clean patterns."""
    parsed = [shlex.split(pattern) for pattern in patterns]
    stages = _stages(command)
    commands = (shlex.split(stage["words"]) for stage in stages)
    return bool(stages) and all(any(_matches(p, words) for p in parsed) for words in commands)


def without_redirections(command: str) -> str:
    """A pipe of plain words without the `2>&1` or the like at its end. Any other is unchanged."""
    stages = _stages(command)
    is_redirected = stages and stages[-1]["redirections"]
    return command[: stages[-1].end("words")] if is_redirected else command


def for_any_shell(command: str) -> str:
    """Has `sh` run a plain command that redirects.

    csh reads `hostname 2>&1` as `hostname 2`, with its output written to a file named 1.
    """
    is_redirected = any(stage["redirections"] for stage in _stages(command))
    return shlex.join(["sh", "-c", command]) if is_redirected else command


def _stages(command: str) -> list[re.Match[str]]:
    """The stages of a pipe, or nothing if the command holds any other syntax."""
    if len(command) > MAX_COMMAND_LENGTH or not command.isprintable():
        return []
    stages, position = [], 0
    while stage := _STAGE.match(command, position):
        stages.append(stage)
        if stage.end() == len(command):
            return stages
        if command[stage.end()] != "|":
            break
        position = stage.end() + 1
    return []


def _matches(pattern: list[str], words: list[str]) -> bool:
    return len(pattern) == len(words) and all(map(_word_matches, pattern, words))


def _word_matches(pattern: str, word: str) -> bool:
    before, wildcard, after = pattern.partition("*")
    if not wildcard:
        return word == pattern
    value = word[len(before) : len(word) - len(after)]
    return (
        word == before + value + after
        and bool(_WILDCARD_VALUE.fullmatch(value))
        and ".." not in re.split("[/=]", word)
    )


def _danger(words: list[str]) -> str:
    program, *arguments = words
    if "*" in program or "=" in program or not program:
        return "The first word must name one program."
    for word in arguments:
        if word.count("*") > 1:
            return "A word takes one * at most."
        if re.match(r"[-+][^=]*\*", word):
            return "A * cannot stand for an option. Write the option out, as in -n * or --lines=*."
    runners = [word for word in words if _program_name(word) in _SHELLS.split()]
    runners += [program] if _program_name(program) in _WRAPPERS.split() else []
    runners += filter(_RUNNING.fullmatch, arguments)
    if runners:
        return f"{runners[0]} can run other commands. List the exact command as a safe command."
    fixed = [*takewhile(lambda word: "*" not in word, arguments)]
    is_open = fixed != arguments and not {*fixed} & {*_KNOWN_SUBCOMMANDS.split()}
    if is_open and _program_name(program) in _WITH_SUBCOMMANDS.split():
        return f"Before any *, name what {program} is to do, such as status, logs or get."
    return ""


def _program_name(word: str) -> str:
    """The `python` of `/usr/bin/python3.11`."""
    return re.sub(r"(?<=[a-z])[0-9.]*(\.exe)?$", "", PurePosixPath(word).name.lower() or word)
