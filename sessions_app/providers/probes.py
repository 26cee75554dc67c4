"""Tests the configured models on their real work: routing an event, and using tools."""

import secrets
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass

from django.conf import settings
from django.utils import timezone
from django.utils.module_loading import import_string

from agents import llm
from agents.messages import Message, Usage
from agents.profiles.profile import ASSISTANT, DISPATCHER
from agents.tools import Tool, parameters
from sessions_app.accounts import usage
from sessions_app.models import Probe, Workspace
from sessions_app.providers import catalogue, outages
from sessions_app.queue.lanes import Lane
from sessions_app.queue.leases import Lease, Queue
from sessions_app.queue.wakeups import wake

TIMEOUT_SECONDS = 60
ORDER = "Call get_code. Then call submit_code with the code that it returned."
GET = Tool("get_code", "Returns today's code.", parameters({}), run=lambda _: "")
SUBMIT = Tool(
    "submit_code", "Submits a code.", parameters({"code": {"type": "string"}}), run=lambda _: ""
)


@dataclass(frozen=True)
class Finding:
    subject: str
    ok: bool
    detail: str
    remedy: str = ""
    model: str = ""
    """The only model that it says anything about."""


def request(*, workspace: Workspace) -> Probe:
    """Have a worker test the models. The probe's `results` are then a list of findings."""
    Probe.objects.filter(workspace=workspace, due_at=None).delete()
    waiting = Probe.objects.filter(workspace=workspace).first()
    probe = waiting or Probe.objects.create(workspace=workspace, due_at=timezone.now())
    wake(Probe)
    return probe


def vouches(probe: Probe) -> bool:
    """Did the probe pass, and with the very models that are configured now?"""
    findings = probe.results or []
    tested = {finding.get("model") for finding in findings}
    return all(finding["ok"] for finding in findings) and tested == {m.name for m in _models()}


def examine(workspace: Workspace | None = None) -> list[Finding]:
    """Loads litellm."""
    if not (models := _models()):
        remedy = "Set NAVI_MODEL and its key in .env, and restart navi."
        return [Finding("Model", False, "No model is configured.", remedy)]
    agent, router = models
    findings = [_try("Tool calling", agent, _use_tools, workspace)]
    if findings[0].subject != "Model" or router != agent:
        findings.append(_try("Dispatch", router, _dispatch, workspace))
    return findings


def _models() -> list[llm.Model]:
    chosen = (catalogue.model_for(catalogue.profiles()[name]) for name in (ASSISTANT, DISPATCHER))
    return [model for model in chosen if model]


Test = Callable[[llm.Model, list[Usage]], tuple[bool, str]]
REMEDIES = {
    "Tool calling": "Choose a model that calls tools. With Ollama, use the prefix ollama_chat/.",
    "Dispatch": "Choose a stronger model for NAVI_DISPATCHER_MODEL.",
}


def _try(subject: str, model: llm.Model, test: Test, workspace: Workspace | None) -> Finding:
    spent: list[Usage] = []
    asked_at = time.monotonic()
    try:
        ok, detail = test(model, spent)
    except llm.ModelError as error:
        remedy = "Check the model's name, NAVI_MODEL_API_KEY and NAVI_MODEL_API_BASE."
        return Finding("Model", False, f"{model.name}: {error}", remedy, model.name)
    finally:
        for each in spent:
            if workspace:
                usage.record(workspace=workspace, usage=each, unattended=False)
    outages.note_success(model, asked_at=asked_at)
    detail = f"{model.name} {detail} It took {sum(each.seconds for each in spent):.1f} s."
    return Finding(subject, ok, detail, "" if ok else REMEDIES[subject], model.name)


def _use_tools(model: llm.Model, spent: list[Usage]) -> tuple[bool, str]:
    """The second step is the one that fails where a provider wants its reasoning sent back."""
    code, turns = str(secrets.randbelow(9000) + 1000), [Message("user", ORDER)]
    for step in range(2):
        reply = llm.complete(model, turns, tools=[GET, SUBMIT], timeout=TIMEOUT_SECONDS)
        spent.append(reply.usage)
        if not reply.tool_calls:
            return False, "did not call the second test tool." if step else "called no tool."
        turns.append(Message("assistant", reply.content, reply.tool_calls, "", reply.provider_data))
        for call in reply.tool_calls:
            result = f"The code is {code}." if call.name == GET.name else "That is not the code."
            turns.append(Message("tool", result, tool_call_id=call.id))
    if any(call.name == SUBMIT.name and code in call.arguments for call in reply.tool_calls):
        return True, "called a tool, and passed its result to another."
    return False, "did not pass one tool's result to the next."


def _dispatch(model: llm.Model, spent: list[Usage]) -> tuple[bool, str]:
    is_usable, cost = import_string(settings.NAVI_TRIAL_DISPATCH)(model)
    spent.append(cost)
    return is_usable, "routed a sample event." if is_usable else "gave no usable routing."


def _handle(lease: Lease[Probe]) -> None:
    lease.release(results=[asdict(finding) for finding in examine(lease.job.workspace)])


def _give_up(lease: Lease[Probe], reason: str, detail: str) -> None:
    lease.release(results=[asdict(Finding("Model", False, detail))])


queue = Queue(Probe, handle=_handle, give_up=_give_up, lane=Lane.BACKGROUND)
