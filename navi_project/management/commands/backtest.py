import json
import os
import time
from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from agents.text import parse_json
from navi_project.management import choosing
from navi_project.management.terminal import inert
from navi_project.server.startup import NaviCommand
from sessions_app.models import Membership
from sessions_app.queue import worker
from sessions_app.templatetags.ui import money
from synapse_app.api.backtests import DraftRuleSerializer
from synapse_app.backtests import lifecycle, report, work
from synapse_app.models import Backtest

POLL_SECONDS = 0.2


def text_file(name: str) -> str:
    try:
        return Path(name).read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise ArgumentTypeError(f"cannot read {name} as UTF-8 text: {error}") from error


def rules_file(name: str) -> list[dict[str, Any]]:
    try:
        rules = parse_json(text_file(name))
    except ValueError as error:
        raise ArgumentTypeError(f"{name} is not JSON: {error}") from error
    if isinstance(rules, dict) and rules.get("next"):
        raise ArgumentTypeError(f"{name} is only one page of the rules. Get them with ?limit=500.")
    listed = rules.get("results", rules) if isinstance(rules, dict) else rules
    draft = DraftRuleSerializer(data=listed, many=True)
    if not draft.is_valid():
        raise ArgumentTypeError(f"{name} is not a list of rules: {json.dumps(draft.errors)}")
    return list(draft.validated_data)


class Command(NaviCommand):
    help = (
        "Try draft instructions or rules on an account's recent events and pins. "
        "Exits with 1 if a pin breaks or could not be checked."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", help="the account")
        choosing.add_option(parser)
        parser.add_argument("--instructions", type=text_file, metavar="FILE")
        parser.add_argument("--dispatcher-instructions", type=text_file, metavar="FILE")
        parser.add_argument(
            "--rules", type=rules_file, metavar="FILE", help="JSON, as GET /synapse-rules gives it"
        )
        parser.add_argument(
            "--limit",
            type=int,
            default=lifecycle.DEFAULT_LIMIT,
            help="recent events to try besides the pins (default: %(default)s)",
        )
        parser.add_argument("--estimate", action="store_true", help="print the cost, and stop")
        parser.add_argument(
            "--timeout",
            type=float,
            default=1800,
            metavar="SECONDS",
            help="cancel it after this long (default: %(default)s)",
        )

    def handle(self, *args: Any, name: str, estimate: bool, timeout: float, **options: Any) -> None:
        draft = {k: options[k] for k in ("instructions", "dispatcher_instructions", "rules")}
        backtest = lifecycle.create(
            workspace=choosing.workspace_of(name, options["workspace"], role=Membership.Role.OWNER),
            limit=options["limit"],
            estimate_only=True,
            **draft,
        )
        deadline = time.monotonic() + timeout
        try:
            self._wait_while(Backtest.Status.ESTIMATING, backtest, deadline)
            if backtest.status in (Backtest.Status.ESTIMATED, Backtest.Status.FINISHED):
                self._print_estimate(backtest)
                if estimate:
                    return
                lifecycle.start(backtest=backtest)
                self._wait_while(Backtest.Status.RUNNING, backtest, deadline)
            hindrance = backtest.detail or f"It did not finish within {timeout:g} s."
        finally:
            # Nobody is left to wait for it, so it must spend no more.
            lifecycle.cancel(backtest=backtest)
        found = report.of(backtest)
        self._print_report(found)
        if backtest.status != Backtest.Status.FINISHED:
            raise CommandError(f"The backtest did not finish. {hindrance}")
        if found.troubled:
            raise CommandError(found.pin_summary)
        self.stdout.write(found.pin_summary)

    def _wait_while(self, status: str, backtest: Backtest, deadline: float) -> None:
        holder = f"backtest-command:{os.getpid()}"
        while backtest.status == status and time.monotonic() < deadline:
            if worker.alive().exists() or not work.step_here(backtest, holder=holder):
                time.sleep(POLL_SECONDS)
            backtest.refresh_from_db()

    def _print_estimate(self, backtest: Backtest) -> None:
        self.stdout.write(
            f"Events: {backtest.total}. Model calls: {backtest.estimated_calls}. "
            f"Tokens: about {backtest.estimated_tokens:,}. Cost: {money(backtest.estimated_cost)}."
        )

    def _print_report(self, found: report.Report) -> None:
        self.stdout.write(f"Would change: {len(found.changes)} of {found.compared} recent events.")
        for change in found.changes:
            self._print_line(f"{change.case}: {change.before} -> {change.after}")
        if found.uncompared:
            self.stdout.write(f"Not compared: {len(found.uncompared)}.")
        for pin in found.troubled:
            self._print_line(f"{pin.verdict.upper()} PIN {pin.case}: {pin.problem}")

    def _print_line(self, text: str) -> None:
        self.stdout.write("  " + inert(" ".join(text.split())))
