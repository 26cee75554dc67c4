"""The call that navi adds to a plain answer for which somebody is waiting."""

import json
from dataclasses import replace

from django.conf import settings
from django.utils.module_loading import import_string

from agents import messages
from sessions_app.models import ToolCall
from sessions_app.toolbox import ToolContext


def with_call(context: ToolContext, reply: messages.Reply) -> messages.Reply:
    """The reply as it is, if there is nothing to send."""
    text = reply.content.strip()
    if not (context.run.owes_answer and text) or reply.miswritten_call:
        return reply
    if context.run.tool_calls.filter(call_id=_call_id(context.run.pk)).exists():
        return reply
    if not (wanted := import_string(settings.NAVI_CALL_TO_ANSWER)(context, text)):
        return reply
    name, arguments = wanted
    call = messages.ToolCall(
        _call_id(context.run.pk), name, json.dumps(arguments, ensure_ascii=False)
    )
    # The provider's own record of the reply has no such call.
    return replace(reply, tool_calls=(call,), provider_data=None)


def is_answer(call: ToolCall) -> bool:
    return call.call_id == _call_id(call.run_id)


def _call_id(run_id: int) -> str:
    """Nine letters and digits, which is all that some providers take."""
    return f"ans{run_id % 10**6:06}"
