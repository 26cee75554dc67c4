"""A workspace's set-up as YAML."""

from django.conf import settings

from sessions_app.models import Membership
from sessions_app.workspaces import access
from synapse_app.config import schema, writing
from synapse_app.config.section import Job
from synapse_app.config.sections import SECTIONS


def export(*, by: Membership) -> str:
    """For owners, since a server's address or a program's arguments can hold a key."""
    access.require(by, Membership.Role.OWNER)
    base = settings.NAVI_PUBLIC_URL or "http://127.0.0.1:8000"
    job, parts = Job(by), [f"# yaml-language-server: $schema={base}/{schema.PATH}\n"]
    for section in SECTIONS:
        if (value := section(job).export()) is not None:
            parts.append(writing.dump({section.key: value}))
    return "\n".join(parts)
