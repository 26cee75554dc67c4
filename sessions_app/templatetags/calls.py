"""Filters that show a tool call to the person who has to judge it."""

import unicodedata
from typing import Any

from django import template
from django.template.defaultfilters import stringfilter

from agents.text import clip, parse_json
from sessions_app.models import Approval
from sessions_app.templatetags.ui import pretty_json
from sessions_app.trust.names import Names
from sessions_app.trust.parties import Party

register = template.Library()

UNSEEN_CATEGORIES = {"Cc", "Cf", "Zl", "Zp"}


@register.filter
@stringfilter
def unmasked(text: str) -> str:
    """Spell out the characters that could hide or reorder a part of a command."""
    return "".join(
        f"⟨U+{ord(character):04X}⟩"
        if character not in "\n\t" and unicodedata.category(character) in UNSEEN_CATEGORIES
        else character
        for character in text
    )


@register.filter
def argument_rows(arguments: dict[str, Any] | str) -> list[tuple[str, str]]:
    """Each argument's name and value. What a model wrote need not be a JSON object."""
    try:
        parsed = parse_json(arguments) if isinstance(arguments, str) else arguments
    except ValueError:
        parsed = None
    if not isinstance(parsed, dict):
        return [("arguments", str(arguments))] if arguments else []
    return [
        (name, value if isinstance(value, str) and value else pretty_json(value))
        for name, value in parsed.items()
    ]


@register.filter
def gist(arguments: str) -> str:
    return clip(" · ".join(value for _, value in argument_rows(arguments)), 200)


@register.filter
def shared_by_always(approval: Approval) -> str:
    names = Names(approval.workspace)
    whose = names.sources(Party(source).origin for source in approval.shareable)
    return f"lets {whose} reach {names.audiences([approval.audience])} from now on."
