"""The one writer of both instruction documents."""

import difflib

from django.db import transaction

from agents.text import clip, storable, unix_newlines
from sessions_app import commit_log
from sessions_app.errors import Conflict, Refusal
from sessions_app.models import Membership, User, Workspace
from sessions_app.notifications import inbox
from sessions_app.workspaces import audit
from synapse_app.models import Doc, InstructionVersion, UserSettings

MAX_LENGTH = 50_000
MAX_REASON_LENGTH = 1000
VERSIONS_KEPT = 100


def clean(doc: Doc, content: str) -> str:
    content = unix_newlines(storable(content)).removeprefix("\ufeff")
    if len(content) > MAX_LENGTH:
        raise Refusal(
            f"The document has {len(content):,} characters; the limit is {MAX_LENGTH:,}.",
            field=doc.field,
        )
    return content


@transaction.atomic
def write(
    *,
    workspace: Workspace,
    doc: Doc,
    content: str,
    editor: User | None,
    reason: str = "",
    based_on: int | None = None,
) -> InstructionVersion | None:
    """Replace a document, and return its new version if that changed it.

    No `editor` means the agent. `based_on` is the version that the editor read, if they say.
    """
    content = clean(doc, content)
    current = UserSettings.objects.select_for_update().get(workspace=workspace)
    if content == current.text_of(doc):
        return None
    if based_on is not None and based_on != current.version_of(doc):
        raise Conflict(
            f"The {doc} instructions have changed since they were read. Read them again.",
            code="stale",
            field=doc.field,
        )
    version = InstructionVersion.objects.create(
        workspace=workspace,
        doc=doc,
        content=content,
        edited_by=_kind_of(editor, owner=workspace),
        editor=editor.username if editor else "navi",
        reason=clip(storable(reason).strip(), MAX_REASON_LENGTH),
    )
    UserSettings.objects.filter(workspace=workspace).update(
        **{doc.field: content, f"{doc.field}_version": version.pk}
    )
    subject = f"{doc} instructions"
    audit.record(workspace, "instructions.changed", subject, by=editor, version=version.pk)
    history = InstructionVersion.objects.filter(workspace=workspace, doc=doc)
    history.filter(pk__in=history.values("pk")[VERSIONS_KEPT:]).delete()
    if version.edited_by == InstructionVersion.EditedBy.STAFF:
        inbox.create(
            workspace_id=workspace.pk,
            message=f"{version.editor} edited your {doc} instructions. {version.reason}".strip(),
            link="/app/settings/instructions",
        )
    commit_log.info(
        "synapse.instructions_edited", workspace=workspace.pk, doc=doc, edited_by=version.edited_by
    )
    return version


def restore(
    *, version: InstructionVersion, editor: User, based_on: int | None = None
) -> InstructionVersion | None:
    return write(
        workspace=version.workspace,
        doc=Doc(version.doc),
        content=version.content,
        editor=editor,
        reason=f"Restored version {version.pk}.",
        based_on=based_on,
    )


def diff(before: str, after: str) -> str:
    """A unified diff with no file headers."""
    old, new = (text.split("\n") if text else [] for text in (before, after))
    lines = difflib.unified_diff(old, new, lineterm="")
    return "\n".join(list(lines)[2:])


def _kind_of(editor: User | None, *, owner: Workspace) -> str:
    if editor is None:
        return InstructionVersion.EditedBy.NAVI
    if editor.memberships.filter(workspace=owner, role=Membership.Role.OWNER).exists():
        return InstructionVersion.EditedBy.USER
    return InstructionVersion.EditedBy.STAFF
