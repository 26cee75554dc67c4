from django.core.cache import caches
from django.db import connection
from django.http import HttpRequest, JsonResponse
from django.views.decorators.http import require_safe

from navi_project.operations import storage
from sessions_app.queue import local
from sessions_app.queue.jobs import DATABASE_DOWN

# Anybody may ask, so one trial write answers for this long.
TRIAL_WRITE_SECONDS = 2


def _unwell(detail: str) -> JsonResponse:
    response = JsonResponse({"ok": False, "detail": detail}, status=503)
    # A probe asks every second, and Django would log each answer as an error.
    response._has_been_logged = True  # type: ignore[attr-defined]
    return response


@require_safe
def healthz(request: HttpRequest) -> JsonResponse:
    """Redis is not asked: events are stored and worked on without it."""
    if storage.disk_is_full():
        return _unwell("The disk is full.")
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1")
    except DATABASE_DOWN:
        return _unwell("The database is down.")
    try:
        if not caches["process"].get("recently-written"):
            storage.try_writing()
            caches["process"].set("recently-written", True, TRIAL_WRITE_SECONDS)
    except DATABASE_DOWN:
        return _unwell("The database takes no writes. Its disk may be full.")
    if local.worker and not local.worker.ready.is_set():
        return _unwell("The worker is starting.")
    return JsonResponse({"ok": True})
