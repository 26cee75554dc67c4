import random
import re
import shlex
import shutil
import subprocess

import pytest

from agents.drivers.ssh_patterns import DIAGNOSTICS, allows, clean_pattern, for_any_shell


@pytest.mark.parametrize(
    "command",
    [
        *("df -h /", "df -h / 2>&1", "uptime 2> /dev/null ", "date >/dev/null 2>&1"),
        "dmesg -T 2>&1|tail -n 2 2>/dev/null",
        "  systemctl   status 'nginx@1.service' ",
        'journalctl -u nginx --since "1 hour ago" --no-pager|grep -i "нет места" | tail -n 5',
        "tail -n 50 /var/log/nginx/error.log",
    ],
)
def test_everyday_diagnostics_match(command):
    assert allows(DIAGNOSTICS, command)


@pytest.mark.parametrize(
    "command",
    [
        *("", "|", "df -h |", "DF -h", "df -h / /tmp", "systemctl status", "systemctl stop a"),
        *("df -h --sync", "df -h '-x'", "df -h ''", "df -h +x", "df -h a=b", "df -h @file"),
        *("df -h /; date", "df -h / && date", "df -h / || date", "df -h /\ndate", "df -h / &"),
        *("df -h $HOME", "df -h `date`", 'df -h "$(date)"', "df -h /*", "df -h ~", "df -h {a,b}"),
        *("df -h / > out", "df -h / 2>out", "df -h / #", "df -h \\/", "df -h '/", "df -h 'a;b'"),
        *("df -h / | tee out", "A=b df -h /", "tail -n 5 /var/log/../../etc/shadow"),
        *("df -h /'", 'df -h /"', "df -h / =", "df -h / %"),
        *("2>&1", "df -h /2>&1", "df 2>&1 /", "df 2>&12", "df 2>&1&", "df 2>&1; date", "df >&out"),
        *("df &>/dev/null", "df 2>/dev/null/x", "df 2>/dev/nullx", "df 2>&1 >out", "df 3>&1"),
        "df -h " + "a" * 3000,
    ],
)
def test_anything_else_does_not(command):
    assert not allows(DIAGNOSTICS, command)


def test_a_wildcard_can_be_the_value_of_an_option():
    patterns = [clean_pattern("journalctl\t --unit=*.service")]
    assert allows(patterns, "journalctl --unit=nginx.service")
    assert not allows(patterns, "journalctl --unit=.service")


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        *[(p, "first word") for p in ("*", "/usr/bin/* -h", "PATH=* df")],
        *[(p, "other commands") for p in ("bash -c *", "/bin/SH", "sudo df *", "env * *")],
        *[(p, "other commands") for p in ("python3.11 *", "xargs *", "awk *", "'timeout' 5 *")],
        *[(p, "other commands") for p in ("docker exec web *", "find / -exec * +", ". *")],
        ("my-wrapper sh -c *", "other commands"),
        *[(p, "name what") for p in ("docker * *", "systemctl *", "kubectl -n a * *")],
        *[(p, "an option") for p in ("ls -*", "ls --*=a")],
        ("cat /*/*", r"one \* at most"),
        ("ps aux | grep *", "each stage"),
        *[(p, "shell syntax") for p in ("df *; date", "df $*", "df * > out", "df 2>&1", "df '*")],
    ],
)
def test_a_pattern_that_would_allow_anything_is_refused(pattern, cause):
    with pytest.raises(ValueError, match=cause):
        clean_pattern(pattern)


def test_the_diagnostics_are_patterns_that_would_be_accepted():
    assert tuple(map(clean_pattern, DIAGNOSTICS)) == DIAGNOSTICS


PATTERNS = ["look *", "look -n * logs/*", "sift --for=*", "sift"]
PLAIN = ["a", "web-1", "/", "'a b'", '"x y"', "1.5", "a'b'\"c\"", "x@y:z,%+", "'я'", "other"]
REDIRECTIONS = ["", "", "", " 2>&1", " 2>/dev/null", " > /dev/null 2>&1"]
ODD = [
    *";&|<>()$`\\\"'*?[]{}~#!=%^@+- \t\n\r\xa0\u2028",
    *("&&", "||", "|&", "$(other)", "`other`", "$V", "${V}", "$'\\x2da'", "<(other)", ">out"),
    *("\\\n", "''", '""', "{a,-b}", "../", "-x", " other", ";other", "|other", "|sift", "V=1 "),
]
RECORDER = """#!/bin/sh
printf '%s\\037' "${0##*/}" "$@" > "$RECORDS/$$"
"""


def commands(count, seed=16):
    """Commands that the patterns are meant for, most of them then damaged with shell syntax."""
    dice = random.Random(seed)
    for _ in range(count):
        stages = dice.choices(PATTERNS, k=dice.choice([1, 1, 2, 3]))
        stages = [stage + dice.choice(REDIRECTIONS) for stage in stages]
        command = dice.choice(["|", " | "]).join(stages)
        while "*" in command:
            command = command.replace("*", dice.choice(PLAIN), 1)
        for _ in range(dice.choice([0, 1, 1, 1, 2, 2, 3])):
            at = dice.randint(0, len(command))
            command = command[:at] + dice.choice(ODD) + command[at:]
        yield command


def is_what_a_pattern_says(words):
    """The patterns' meaning, written out again without the code under test."""
    match words:
        case ["look", value]:
            return not value.startswith("-")
        case ["look", "-n", value, path]:
            return not value.startswith("-") and path[:5] == "logs/" and "/../" not in path
        case ["sift", option]:
            return option.startswith("--for=")
    return words == ["sift"]


@pytest.fixture
def run_in(tmp_path):
    """Runs a command in a real shell whose only programs record their arguments."""
    programs, records, folder = (tmp_path / name for name in ("bin", "records", "cwd"))
    for each in (programs, records, folder):
        each.mkdir()
    for name in ("look", "sift", "other"):
        (programs / name).write_text(RECORDER)
        (programs / name).chmod(0o755)
    (programs / "sh").symlink_to("/bin/sh")
    (folder / "-x").touch()  # a glob would expand to an option
    variables = {"PATH": programs, "RECORDS": records, "HOME": folder, "V": "-x"}

    def run_in(shell, command):
        done = subprocess.run(
            [shell, "-c", command], cwd=folder, env=variables, input=b"", capture_output=True
        )
        ran = []
        for record in records.iterdir():
            ran.append(record.read_text().split("\x1f")[:-1])
            record.unlink()
        return sorted(ran), done.stdout + done.stderr, [path.name for path in folder.iterdir()]

    return run_in


@pytest.mark.parametrize("name", ["sh", "bash", "zsh", "tcsh"])
def test_a_real_shell_runs_nothing_but_what_the_patterns_say(name, run_in):
    shell = shutil.which(name) or pytest.skip(f"{name} is not installed")
    assert run_in(shell, "look $V; other")[0] == [["look", "-x"], ["other"]]
    allowed = sorted({command for command in commands(2000) if allows(PATTERNS, command)})
    assert len(allowed) > 200
    for command in allowed:
        ran, printed, files = run_in(shell, for_any_shell(command))
        stages = [re.split(" [12]?[<>]", stage)[0] for stage in command.split("|")]
        assert ran == sorted(map(shlex.split, stages)), command
        assert all(map(is_what_a_pattern_says, ran)), command
        assert (printed, files) == (b"", ["-x"]), command
