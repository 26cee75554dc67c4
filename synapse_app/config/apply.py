"""Makes a workspace as a file says, all or nothing.

A plan is an application that is rolled back, so it shows exactly what one would do, and it is
refused for the same reasons. Whatever needs the network happens outside that transaction.
"""

import hashlib
from collections.abc import Mapping as ReadOnly
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

from django.db import transaction

from agents.text import clip, name_the_nearest
from sessions_app import locks
from sessions_app.errors import Conflict
from sessions_app.models import Authorization, Membership
from sessions_app.workspaces import access, audit
from synapse_app.config import changes, reading, rerouting
from synapse_app.config.changes import Change
from synapse_app.config.section import Item, Items, Job, Section
from synapse_app.config.sections import SECTIONS, Rules
from synapse_app.models import Rule

FREE_KEYS = "x-"
"""A top-level key that begins so is ignored. It can hold anchors."""


@dataclass(frozen=True)
class NewTarget:
    name: str
    url: str
    secret: str
    """Only if navi generated it. It is never shown again."""


@dataclass(frozen=True)
class Report:
    changes: list[Change]
    kept: list[str]
    """What the file does not name, and pruning would delete."""
    rerouted: list[rerouting.Rerouted] = field(default_factory=list)
    new_targets: list[NewTarget] = field(default_factory=list)

    @property
    def digest(self) -> str:
        return hashlib.sha256(repr(self.changes).encode()).hexdigest()


def plan(
    *, by: Membership, source: bytes, prune: bool = False, variables: ReadOnly[str, str] = {}
) -> Report:
    """Changes nothing. `variables` are what references stand for. Only a command passes any."""
    application = _Application(by, source, prune, variables)
    before = list(by.workspace.rules.all())
    report = application.run(keep=False)
    if not any(change.kind.endswith((Rules.noun, Rules.key)) for change in report.changes):
        return report
    return replace(report, rerouted=rerouting.compare(by.workspace, before, application.rules))


def apply(
    *,
    by: Membership,
    source: bytes,
    prune: bool = False,
    variables: ReadOnly[str, str] = {},
    reviewed: str | None = None,
) -> Report:
    """`reviewed` is the digest of the plan that a person saw. Other changes are a Conflict."""
    application = _Application(by, source, prune, variables)
    with ExitStack() as announcements:
        if telling := [section for section in application.named if section.tells_a_service]:
            application.run(keep=False, reviewed=reviewed)  # Else a typo could unhook a bot.
        for section in telling:
            announcements.enter_context(section.announced())
        report = application.run(keep=True, reviewed=reviewed)
    made = [
        NewTarget(target.token_ref, target.url, target.secret if is_generated else "")
        for target, is_generated in application.job.new_targets
    ]
    return replace(report, new_targets=made)


class _Application:
    rules: list[Rule]
    """As the last run left them, even if it was rolled back."""

    def __init__(
        self, by: Membership, source: bytes, prune: bool, variables: ReadOnly[str, str]
    ) -> None:
        access.require(by, Membership.Role.OWNER)
        document = reading.read(source)
        self.job, self._prune = Job(by, variables), prune
        self._sections = {section.key: section(self.job) for section in SECTIONS}
        for key, line in document.lines.items():
            if key in document and key not in self._sections and not key.startswith(FREE_KEYS):
                hint = name_the_nearest(key, self._sections)
                raise reading.at_line(line, f"There is no key “{clip(key, 60)}”. {hint}")
        self.named: list[Section] = [s for key, s in self._sections.items() if key in document]
        for section in self.named:
            section.read(document)

    def run(self, *, keep: bool, reviewed: str | None = None) -> Report:
        by = self.job.by
        try:
            with locks.named(by.workspace_id, "config"):
                report = self._write()
                if reviewed not in (None, report.digest):
                    message = "The set-up or the file has changed since you saw the changes."
                    raise Conflict(message, code="stale")
                if keep and report.changes:
                    audit.record(by.workspace, "config.applied", changes=len(report.changes))
                else:
                    transaction.set_rollback(True)
        finally:
            # The time zone is set on these objects too, which no rollback reaches.
            by.workspace.refresh_from_db(fields=["time_zone"])
            by.user.refresh_from_db(fields=["time_zone"])
        return report

    def _write(self) -> Report:
        before, signed_in, kept = self._stored(), self._sign_ins(), []
        for section in self.named:
            exported = {key: i for key, i in before[section.key].items() if i.is_exported}
            unnamed = section.write(prunable=exported if self._prune else ())
            kept += [
                changes.label(section.noun, exported[k].name) for k in unnamed if k in exported
            ]
        after = self._stored()
        found = [
            change
            for key, section in self._sections.items()
            for change in changes.between(section.noun, before[key], after[key])
        ]
        found += changes.between("sign-in", signed_in, self._sign_ins())
        found += changes.of_order(Rules.key, before[Rules.key], after[Rules.key])
        self.rules = [item.row for item in after[Rules.key].values()]
        return Report(found, kept)

    def _stored(self) -> dict[str, Items]:
        return {key: section.items() for key, section in self._sections.items()}

    def _sign_ins(self) -> Items:
        """They are in no file, but one ends with a change of its connection."""
        status = Authorization.Status.SIGNED_IN
        named = self.job.by.workspace.connections.filter(authorization__status=status)
        return {
            name: Item(name, {"connection": name, "authorization": status})
            for name in named.order_by("name").values_list("name", flat=True)
        }
