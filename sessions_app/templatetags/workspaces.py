"""Tags for what differs between workspaces and between their members."""

from django import template
from django.urls import get_script_prefix, reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString

from sessions_app.models import Approval

register = template.Library()


@register.simple_tag
def site_url(name: str) -> str:
    """Like `url`, for an address that belongs to no workspace, such as that of signing out."""
    return "/" + reverse(name).removeprefix(get_script_prefix())


@register.simple_block_tag
def editable(content: SafeString, is_allowed: bool) -> SafeString:
    """Shows its fields greyed out to someone whose role may not save them."""
    if is_allowed:
        return content
    return format_html('<fieldset class="read-only" disabled>{}</fieldset>', content)


@register.simple_tag(takes_context=True)
def decider(context: template.RequestContext, approval: Approval) -> str:
    """Such as "by you through ntfy". Nobody decided one that expired."""
    words = []
    if person := approval.decided_by:
        words.append(f"by {'you' if person == context.request.user else person}")
    if approval.decided_via:
        words.append(f"through {approval.get_decided_via_display()}")
    return " ".join(words)
