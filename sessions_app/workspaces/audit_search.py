"""Finding entries of the audit trail, and writing them as CSV."""

import csv
import json
import re
from datetime import date, datetime

from django.db.models import Q, QuerySet
from django.http import HttpResponse
from django.utils.http import content_disposition_header

from agents.text import storable
from sessions_app.errors import Refusal
from sessions_app.models import AuditEntry, User, Workspace

MOST_EXPORTED = 200_000
COLUMNS = ("id", "created_at", "actor", "action", "subject", "via", "credential", "details")
# Where a spreadsheet could see a formula begin. In many countries it splits cells at a semicolon.
_FORMULA = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=[\s"]*[-=+@\uff0b\uff0d\uff1d\uff20])')


def find(
    workspace: Workspace,
    *,
    actor: str = "",
    action: str = "",
    subject: str = "",
    via: str = "",
    q: str = "",
    created_at: datetime | None = None,
    day: date | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
) -> QuerySet[AuditEntry]:
    """Newest first. An `action` with no dot, such as "rule", stands for all of that kind."""
    entries = workspace.audit_entries.order_by("-id")
    if actor:
        # SQLite ignores case in ASCII letters only.
        spelt = User.objects.filter(folded_name=User.fold(actor)).values("username")
        entries = entries.filter(Q(actor__iexact=storable(actor)) | Q(actor__in=spelt))
    if action := storable(action).lower():
        entries = entries.filter(Q(action=action) | Q(action__startswith=f"{action}."))
    wanted = {
        "subject__iexact": storable(subject),
        "subject__icontains": storable(q),
        "via": storable(via).lower(),
        "created_at": created_at,
        "created_at__date": day,
        "created_at__gte": since,
        "created_at__lt": until,
    }
    return entries.filter(**{lookup: value for lookup, value in wanted.items() if value})


def as_csv(entries: QuerySet[AuditEntry]) -> HttpResponse:
    if entries[MOST_EXPORTED:].exists():
        message = f"An export holds at most {MOST_EXPORTED:,} entries. Choose a shorter time."
        raise Refusal(message, code="limit")
    disposition = content_disposition_header(as_attachment=True, filename="audit.csv")
    response = HttpResponse(
        "\N{BYTE ORDER MARK}",  # Excel takes a file without it for Latin-1.
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": disposition},
    )
    writer = csv.writer(response, quoting=csv.QUOTE_ALL)
    writer.writerow(COLUMNS)
    for pk, created_at, *texts, details in entries.values_list(*COLUMNS).iterator():
        texts.append(json.dumps(details, ensure_ascii=False))
        writer.writerow([pk, created_at.isoformat(), *(_FORMULA.sub("'", each) for each in texts)])
    return response
