"""Tests that the configured models answer, and that the agent's can call a tool."""

from dataclasses import asdict, dataclass

from django.utils import timezone

from agents import llm
from agents.messages import Message
from agents.profiles.profile import ASSISTANT, DISPATCHER
from agents.tools import Tool, parameters
from sessions_app.accounts import usage
from sessions_app.models import Probe, User
from sessions_app.providers import catalogue
from sessions_app.queue.leases import Lease, Queue, free_connection
from sessions_app.queue.wakeups import wake

TIMEOUT_SECONDS = 60
PING = Tool("ping", "Reports that you can call tools.", parameters({}), run=lambda _: "pong")


@dataclass(frozen=True)
class Finding:
    subject: str
    ok: bool
    detail: str
    remedy: str = ""


def request(*, user: User) -> Probe:
    """Have a worker test the models. The probe's `results` are then a list of findings."""
    Probe.objects.filter(user=user, due_at=None).delete()
    waiting = Probe.objects.filter(user=user).first()
    probe = waiting or Probe.objects.create(user=user, due_at=timezone.now())
    wake(Probe)
    return probe


def examine(user_id: int | None = None) -> list[Finding]:
    """Loads litellm."""
    agent = catalogue.model_for(catalogue.profiles()[ASSISTANT])
    router = catalogue.model_for(catalogue.profiles()[DISPATCHER])
    if agent is None or router is None:
        remedy = "Set NAVI_MODEL and its key in .env, and restart navi."
        return [Finding("Model", False, "No model is configured.", remedy)]
    findings = _examine("Model", agent, user_id, tools=[PING])
    if router.name != agent.name:
        findings += _examine("Dispatcher model", router, user_id, tools=[])
    return findings


def _examine(
    subject: str, model: llm.Model, user_id: int | None, tools: list[Tool]
) -> list[Finding]:
    free_connection()
    order = Message("user", "Call the tool ping." if tools else "Say OK.")
    try:
        reply = llm.complete(model, [order], tools=tools, timeout=TIMEOUT_SECONDS)
    except llm.ModelError as error:
        remedy = "Check the model's name, NAVI_MODEL_API_KEY and NAVI_MODEL_API_BASE."
        return [Finding(subject, False, f"{model.name}: {error}", remedy)]
    if user_id:
        usage.record(user_id=user_id, usage=reply.usage, unattended=False)
    findings = [Finding(subject, True, f"{model.name} answered in {reply.usage.seconds:.1f} s.")]
    if any(call.name == PING.name for call in reply.tool_calls):
        findings.append(Finding("Tool calling", True, "It called the test tool."))
    elif tools:
        remedy = "Choose a model that calls tools. With Ollama, use the prefix ollama_chat/."
        findings.append(Finding("Tool calling", False, "It did not call the test tool.", remedy))
    return findings


def _handle(lease: Lease[Probe]) -> None:
    lease.release(results=[asdict(finding) for finding in examine(lease.job.user_id)])


def _give_up(lease: Lease[Probe], reason: str, detail: str) -> None:
    lease.release(results=[asdict(Finding("Model", False, detail))])


queue = Queue(Probe, handle=_handle, give_up=_give_up, short_job=True)
