"""Django admin for accounts and sessions. Importing a module registers its models."""

from django.contrib import admin

from sessions_app.admin import (
    accounts,
    approvals,
    audit,
    channels,
    connections,
    files,
    notes,
    on_call,
    sessions,
    sign_in,
    workers,
    workspaces,
)

__all__ = [
    "accounts",
    "approvals",
    "audit",
    "channels",
    "connections",
    "files",
    "notes",
    "on_call",
    "sessions",
    "sign_in",
    "workers",
    "workspaces",
]

admin.site.site_header = admin.site.site_title = "navi admin"
admin.site.index_title = "Administration"
admin.site.site_url = "/app/"
