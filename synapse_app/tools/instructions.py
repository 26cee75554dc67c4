"""`synapse_instructions`: lets the agent read and refine the user's standing instructions."""

from collections.abc import Iterator
from dataclasses import dataclass

from agents.tools import Arguments, Consent, Tool, ToolError, parameters
from sessions_app.models import Membership, Session
from sessions_app.toolbox import ToolContext
from sessions_app.trust.parties import INSTRUCTIONS, MEMBERS
from synapse_app import instructions
from synapse_app.models import Doc
from synapse_app.preferences import user_settings

NAME = "synapse_instructions"

DESCRIPTION = """\
Read or rewrite the user's standing instructions for events that arrive while they are away.
There are two documents, and each has one reader:
- reaction: what to do about an event, and what to leave alone. You follow it when you handle an \
event, ahead of your own judgement, so consult it before you act.
- dispatcher: which profile gets which events, and which events form one conversation. Only the \
router sees it. A wish such as "keep this chat in one session" has an effect only here.
An update replaces the whole document, so read it first and send all of the new text. Change no \
more than the user asked for. Restate a rule instead of adding exceptions to it. Give the reason: \
the user sees it in the history, next to your edit."""

PARAMETERS = parameters(
    {"op": {"type": "string", "description": "read or update"}},
    {
        "doc": {"type": "string", "description": "reaction (the default) or dispatcher"},
        "content": {"type": "string", "description": "For update: the complete new document."},
        "reason": {"type": "string", "description": "For update: why, in one sentence."},
    },
)


@dataclass(frozen=True)
class Request:
    doc: Doc
    content: str | None
    """None for a read."""
    reason: str

    @classmethod
    def of(cls, arguments: Arguments) -> "Request":
        op = arguments["op"].strip().lower()
        name = arguments.get("doc", "").strip().lower() or Doc.REACTION
        if name not in Doc.values:
            raise ToolError("doc must be reaction or dispatcher.")
        if op not in ("read", "update"):
            raise ToolError("op must be read or update.")
        doc = Doc(name)
        if op == "read":
            return cls(doc, None, "")
        if not arguments.get("content", "").strip():
            raise ToolError("update needs content: the complete new text of the document.")
        return cls(doc, instructions.clean(doc, arguments["content"]), arguments.get("reason", ""))


def tools(context: ToolContext) -> Iterator[Tool]:
    versions_read = context.run.versions_read

    def consent(arguments: Arguments) -> Consent | None:
        request = Request.of(arguments)
        if request.content is None:
            return None
        current = user_settings.of(context.workspace)
        version = current.version_of(request.doc)
        if versions_read.get(request.doc.field, version) != version:
            raise ToolError("The document has changed since this run read it. Read it again.")
        return Consent(
            summary=f"Rewrite your {request.doc} instructions",
            scope=request.doc.value,
            diff=instructions.diff(current.text_of(request.doc), request.content),
            basis=str(version),
            even_from_members=not _is_owners_wish(context.session),
        )

    def run(arguments: Arguments) -> str:
        request = Request.of(arguments)
        doc = request.doc
        if request.content is None:
            current = user_settings.of(context.workspace)
            versions_read[doc.field] = current.version_of(doc)
            return current.text_of(doc) or f"No {doc} instructions are configured yet."
        version = instructions.write(
            workspace=context.workspace,
            doc=doc,
            content=request.content,
            editor=None,
            reason=request.reason,
            based_on=versions_read.get(doc.field),
        )
        if version is None:
            return f"The {doc} instructions already say exactly that."
        versions_read[doc.field] = version.pk
        return f"The {doc} instructions are updated (version {version.pk})."

    yield Tool(
        NAME,
        DESCRIPTION,
        PARAMETERS,
        run,
        atomic=True,
        consent=consent,
        audience=lambda arguments: (
            MEMBERS if Request.of(arguments).content is None else INSTRUCTIONS
        ),
        repeatable=lambda arguments: Request.of(arguments).content is None,
    )


def _is_owners_wish(session: Session) -> bool:
    """The instructions are set-up, so a responder cannot have them changed by typing for it."""
    if session.workspace.is_personal:
        return True
    authors = {*session.messages.exclude(author=None).values_list("author", flat=True)}
    owners = Membership.objects.of(session.workspace).filter(role=Membership.Role.OWNER)
    if authors - {*owners.values_list("user", flat=True)}:
        raise ToolError("Only an owner can change the instructions, in a session of their own.")
    return bool(authors) and not session.special
