"""`notes`: lets the agent keep short facts for later runs."""

from collections.abc import Iterator

from agents.tools import Arguments, Consent, Tool, ToolError, parameters
from sessions_app.memory import notes
from sessions_app.models.notes import Note
from sessions_app.toolbox import ToolContext
from sessions_app.trust import record, rule
from sessions_app.trust.parties import NOTES

NAME = "notes"
DESCRIPTION = f"""\
Keep a short lasting fact for all later runs, such as a preference or what a host is for. One \
fact a note, of at most {notes.MAX_LENGTH} characters, and never a secret."""
PARAMETERS = parameters(
    {"op": {"type": "string", "enum": ["list", "add", "update", "delete"]}},
    {
        "text": {"type": "string", "description": "For add and update."},
        "id": {"type": "integer", "description": "For update and delete."},
    },
)
AWAITS = (
    "The note awaits the user's acceptance, since this session has read outside text. "
    "No run reads it until then."
)


def tools(context: ToolContext) -> Iterator[Tool]:
    if context.answers_a_stranger:
        return

    def chosen(arguments: Arguments) -> Note:
        which = {"pk": arguments["id"]} if "id" in arguments else {"text": arguments.get("text")}
        if note := notes.of(context.workspace).filter(accepted=True, **which).first():
            return note
        raise ToolError("There is no such note. Give an id from the list.")

    def consent(arguments: Arguments) -> Consent | None:
        if arguments["op"] != "delete":
            return None
        text = chosen(arguments).text
        return Consent(f"Delete your note “{text}”", scope="delete", basis=text)

    def run(arguments: Arguments) -> str:
        op, text = arguments["op"], arguments.get("text", "")
        if op == "list":
            return _listing(context)
        if op == "delete":
            notes.delete(note=chosen(arguments))
            return "Deleted."
        old = chosen(arguments) if op == "update" else None
        is_outside = rule.has_outside_text(context.session.sources)
        origin = Note.Origin.OUTSIDE if is_outside else Note.Origin.OWNER
        if old and origin == Note.Origin.OWNER:
            return f"Updated note {notes.update(note=old, text=text).pk}."
        note = notes.add(
            workspace=context.workspace,
            text=text,
            origin=origin,
            session=context.session,
            replaces=old,
        )
        return f"Saved as note {note.pk}." if note.accepted else AWAITS

    yield Tool(NAME, DESCRIPTION, PARAMETERS, run, atomic=True, consent=consent)


def _listing(context: ToolContext) -> str:
    lines = notes.as_lines(context.workspace)
    record.has_read(context.session, [NOTES] if lines else [])
    lines = lines or ["There are no notes."]
    if awaiting := notes.of(context.workspace).filter(accepted=False).count():
        lines.append(f"Not shown, since they await the user's acceptance: {awaiting}.")
    return "\n".join(lines)
