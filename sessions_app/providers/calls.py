"""Puts a question to a model, or to the first of its fallbacks that is up."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

from django.conf import settings
from django.utils import timezone

from agents.llm import Model, ModelError
from sessions_app.providers import catalogue, outages
from sessions_app.queue.leases import Lease

T = TypeVar("T")


def ask(model: Model, put_to: Callable[[Model], T], *, workspace_id: int) -> T:
    """Raises ModelError: one that is worth waiting out, if any of the models gave such a one."""
    models = [model, *catalogue.fallbacks_for(model)]
    errors: list[ModelError] = []
    for candidate in models:
        began = timezone.now()
        try:
            outages.admit(candidate, workspace_id=workspace_id)
            asked_at = time.monotonic()
            answer = put_to(candidate)
        except outages.ModelDown as error:
            errors.append(error)
        except ModelError as error:
            if not error.model_is_down:
                raise
            # With no other to turn to, a lasting fault fails each event at once, and says why.
            is_final = error.permanent and candidate is models[-1]
            is_outdated = not error.retry_after and outages.has_worked_since(candidate, asked_at)
            if not (is_final or is_outdated):
                outages.note_failure(candidate, error, workspace_id=workspace_id, began=began)
            errors.append(error)
        else:
            outages.note_success(candidate, asked_at=asked_at)
            return answer
    raise min(errors, key=lambda error: (error.permanent, isinstance(error, outages.ModelDown)))


def next_try(lease: Lease[Any], error: ModelError) -> dict[str, Any] | None:
    was_tried = not isinstance(error, outages.ModelDown)
    return lease.next_try(error, patience=settings.NAVI_RETRY_SECONDS, was_tried=was_tried)
