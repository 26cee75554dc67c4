"""Whether a tool call must ask first, and what about."""

from dataclasses import dataclass, replace

from agents.tools import Arguments, Consent, Tool
from sessions_app.connections import connections
from sessions_app.consent import approvals
from sessions_app.models import Approval, Connection
from sessions_app.toolbox import ToolContext
from sessions_app.trust import rule
from sessions_app.trust.names import Names
from sessions_app.trust.parties import MEMBERS, Party


@dataclass(frozen=True)
class PlannedCall:
    context: ToolContext
    tool: Tool
    arguments: Arguments

    @property
    def audience(self) -> Party:
        if named := self.tool.audience(self.arguments):
            return Party(named)
        connection_id = self.tool.connection(self.arguments)
        return Party.connection(connection_id) if connection_id else MEMBERS

    @property
    def answer_sources(self) -> list[str]:
        """Whose words its result holds. A connection answers; a chat only listens."""
        audience = self.audience
        answering = audience if audience.connection_id and not audience.place else ""
        return [source for source in (answering, self.tool.source) if source]

    def question(self, *, is_repeat: bool) -> approvals.Question | None:
        context, audience = self.context, self.audience
        consent = self.tool.consent(self.arguments)
        is_risky = (
            consent is not None
            and (consent.even_from_members or rule.has_outside_text(context.session.sources))
            and not approvals.is_granted(
                workspace=context.workspace,
                tool=self.tool.name,
                scope=consent.scope,
                arguments=self.arguments,
            )
        )
        # A grant is for the action, and says nothing of whose words it may carry.
        if discloses := context.rule.disclosed(audience, context.session.sources):
            names = Names(context.workspace)
            whose, whom = names.sources(discloses), names.audiences([audience])
            return approvals.Question(
                consent or self._consent_to_send(f"Send this to {whom}"),
                is_risky=is_risky,
                is_repeat=is_repeat,
                audience=audience,
                discloses=discloses,
                disclosure=f"This call could pass on {whose} to {whom}.",
            )
        if is_risky or is_repeat:
            consent = consent or Consent(f"Call {self.tool.name} again")
            return approvals.Question(consent, is_risky=is_risky, is_repeat=is_repeat)
        return None

    def is_as_asked(self, approval: Approval) -> bool:
        """Does it still act on what the approval showed?"""
        edited = approval.asked_arguments is not None
        asked = replace(self, arguments=approval.asked_arguments or {}) if edited else self
        consent = self.tool.consent(asked.arguments)
        if consent is None and approval.disclosure:
            consent = asked._consent_to_send(approval.summary)
        return not consent or (consent.scope, consent.basis) == (approval.scope, approval.basis)

    def _consent_to_send(self, summary: str) -> Consent:
        """For a call that is not risky in itself."""
        if (through := self._connection()) is None:
            return Consent(summary)
        identity = connections.identity(through, connections.config_of(through))
        return Consent(summary, basis=identity, connection_id=through.pk)

    def _connection(self) -> Connection | None:
        pk = self.tool.connection(self.arguments) or self.audience.connection_id
        return next((each for each in self.context.all_connections if each.pk == pk), None)
