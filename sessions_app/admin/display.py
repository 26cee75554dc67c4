"""Markup for the admin's read-only fields."""

from typing import Any
from urllib.parse import urlencode

from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString

from agents.text import clip
from sessions_app.templatetags import ui

LONGEST_BLOCK = 100_000


def block(text: str) -> SafeString:
    return format_html('<pre class="block">{}</pre>', clip(text, LONGEST_BLOCK))


def json_block(value: Any) -> SafeString:
    return block(ui.pretty_json(value))


def diff(unified: str) -> SafeString:
    return render_to_string("ui/diff.html", ui.diff(unified))


def list_link(label: str, model: str, **filters: Any) -> SafeString:
    """`model` is spelled as in the admin's URL names, such as "sessions_app_run"."""
    url = reverse(f"admin:{model}_changelist")
    return format_html('<a href="{}?{}">{}</a>', url, urlencode(filters), label)
