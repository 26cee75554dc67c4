"""What a worker does with a backtest.

It takes one short step, commits it and lets go of the row. So a crash repeats at most one model
call, and a long backtest never keeps a slot from a reaction.
"""

from dataclasses import asdict
from datetime import timedelta
from functools import reduce
from typing import Any

from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from agents import llm
from agents.messages import Usage
from agents.prompt import window
from sessions_app.accounts import usage
from sessions_app.models import Approval
from sessions_app.providers import calls
from sessions_app.queue import jobs, leases
from sessions_app.queue.leases import Lease, Queue
from sessions_app.queue.wakeups import wake
from synapse_app.backtests import notes, planning, report
from synapse_app.backtests.outcomes import Outcome
from synapse_app.backtests.planning import Planner, Side
from synapse_app.limits import budget
from synapse_app.models import Backtest, BacktestCase, Delivery, Reason
from synapse_app.routing import dispatcher

CASES_PLANNED_A_STEP = 25
ANSWER_TOKENS = 100
LOOK_AT_BUDGET_AGAIN = timedelta(seconds=20)

Status = Backtest.Status


def step(lease: Lease[Backtest]) -> None:
    backtest = lease.job
    if not backtest.workspace.is_active:
        _end(lease, Status.CANCELLED, f"{Reason.ACCOUNT_INACTIVE.label}.")
    elif backtest.approval and backtest.approval.status != Approval.Status.PENDING:
        _end(lease, Status.CANCELLED, "The approval was closed first.")
    elif backtest.status == Status.ESTIMATING:
        _estimate(lease)
    else:
        _try_next(lease)


def step_here(backtest: Backtest, *, holder: str) -> bool:
    """Take the next step in this thread, for want of a worker. False if none is due."""
    due = Backtest.objects.filter(pk=backtest.pk, due_at__lte=timezone.now())
    if not due.update(epoch=F("epoch") + 1, **leases.held_by(holder)):
        return False
    if claimed := next((row for row in queue.load(backtest.pk) if row.holder == holder), None):
        jobs.perform(Lease(claimed))
    return True


def _estimate(lease: Lease[Backtest]) -> None:
    backtest, planner, model = lease.job, Planner(lease.job), dispatcher.model()
    cases = list(backtest.cases.filter(is_planned=False)[:CASES_PLANNED_A_STEP])
    prompts: list[int] = []
    for case in cases:
        event = planner.event_of(case)
        planner.plan(case, event)
        if event and model:
            asked = (planner.question(model, case, event, s[0]) for s in planner.questions(case))
            prompts += (window.estimate_prompt(question.messages) for question in asked)
    reading, writing = sum(prompts), ANSWER_TOKENS * len(prompts)
    # Priced one by one, since their sum would be taken for one long prompt.
    prices = [llm.price(model, tokens, ANSWER_TOKENS) for tokens in prompts if model]
    with transaction.atomic():
        lease.progress(
            estimated_calls=backtest.estimated_calls + len(prompts),
            estimated_tokens=backtest.estimated_tokens + reading + writing,
            estimated_cost=reduce(_add, prices, backtest.estimated_cost),
        )
        BacktestCase.objects.bulk_update(cases, ["is_planned", "before", "after"])
        # Read under the row's lock, since the user may have started it meanwhile.
        backtest.refresh_from_db(fields=["confirmed"])
        if backtest.cases.filter(is_planned=False).exists():
            _release(lease, due_at=timezone.now())
        elif backtest.confirmed or not backtest.estimated_calls:
            _go_on(lease)
        else:
            _release(lease, status=Status.ESTIMATED)


def _try_next(lease: Lease[Backtest]) -> None:
    backtest, planner, model = lease.job, Planner(lease.job), dispatcher.model()
    case = _open_cases(backtest)[0]
    sides = planner.questions(case)[0]
    event = planner.event_of(case)
    if event is None or model is None:
        _settle(lease, case, sides, planning.NO_MODEL if event else planning.GONE)
    elif why := budget.why_spent(backtest.workspace.synapse, usage.spent_today(backtest.workspace)):
        due_at = timezone.now() + LOOK_AT_BUDGET_AGAIN
        _release(lease, status=Status.HELD, detail=why, due_at=due_at)
    else:
        _ask(lease, planner, model, case, sides, event)


def _ask(
    lease: Lease[Backtest],
    planner: Planner,
    model: llm.Model,
    case: BacktestCase,
    sides: tuple[Side, ...],
    event: Delivery,
) -> None:
    workspace, side = lease.job.workspace, sides[-1]
    try:
        decision = calls.ask(
            model,
            lambda chosen: dispatcher.ask(chosen, planner.question(chosen, case, event, side)),
            workspace_id=workspace.pk,
        )
    except llm.ModelError as error:
        if error.permanent:
            _settle(lease, case, sides, Outcome.unknown(str(error)))
        elif retry := calls.next_try(lease, error):
            detail = f"{Reason.MODEL_RETRY.label}. {error}"
            _release(lease, status=Status.RUNNING, detail=detail, **retry)
        else:
            _end(lease, Status.FAILED, str(error))
        return
    if decision.usage:
        # Outside the fence: the tokens are spent even if the backtest was cancelled meanwhile.
        usage.record(workspace=workspace, usage=decision.usage, unattended=True)
    _settle(lease, case, sides, Outcome.of(decision, workspace), decision.usage)


@transaction.atomic
def _settle(
    lease: Lease[Backtest],
    case: BacktestCase,
    sides: tuple[Side, ...],
    outcome: Outcome,
    spent: Usage | None = None,
) -> None:
    backtest = lease.job
    lease.progress()
    if spent:
        lease.write(
            calls=backtest.calls + 1,
            tokens=backtest.tokens + spent.tokens,
            cost=_add(backtest.cost, spent.cost),
        )
    backtest.cases.filter(pk=case.pk).update(**dict.fromkeys(sides, asdict(outcome)))
    _go_on(lease)


def _go_on(lease: Lease[Backtest]) -> None:
    if left := _open_cases(lease.job).count():
        done = lease.job.total - left
        _release(lease, status=Status.RUNNING, detail="", done=done, due_at=timezone.now())
    elif lease.job.estimated_calls and not lease.job.calls:
        why = report.of(lease.job).first_obstacle
        _end(lease, Status.FAILED, f"No model call succeeded. {why}", done=lease.job.total)
    else:
        _end(lease, Status.FINISHED, done=lease.job.total)


def _open_cases(backtest: Backtest) -> QuerySet[BacktestCase]:
    return backtest.cases.filter(Q(before__isnull=True) | Q(after__isnull=True))


def _end(lease: Lease[Backtest], status: str, detail: str = "", **fields: Any) -> None:
    _release(lease, status=status, detail=detail, ended_at=timezone.now(), **fields)


@transaction.atomic
def _release(lease: Lease[Backtest], **fields: Any) -> None:
    lease.release(**fields)
    notes.announce(lease.job)
    wake(Backtest)


def _add(dollars: float | None, more: float | None) -> float | None:
    return None if dollars is None or more is None else dollars + more


def _give_up(lease: Lease[Backtest], reason: str, detail: str) -> None:
    _end(lease, Status.FAILED, detail)


queue = Queue(
    Backtest,
    handle=step,
    give_up=_give_up,
    related=("workspace__synapse", "approval__session"),
    waiting_for_model=Q(status=Status.RUNNING, retrying_since__isnull=False),
)
