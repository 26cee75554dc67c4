"""/metrics for Prometheus."""

import hmac

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from navi_project.operations.measurements import Measurements
from sessions_app.accounts import accounts
from sessions_app.api.authentication import bearer_token
from sessions_app.queue.jobs import DATABASE_DOWN


@require_safe
@never_cache
def metrics(request: HttpRequest) -> HttpResponse:
    try:
        if not _may_scrape(request):
            refusal = _plain("Send NAVI_METRICS_TOKEN or a superuser's API token as Bearer.", 401)
            refusal["WWW-Authenticate"] = "Bearer"
            return refusal
        return HttpResponse(generate_latest(Measurements()), CONTENT_TYPE_PLAIN_0_0_4)
    except DATABASE_DOWN:
        return _plain("The database is down.", 503)


def _may_scrape(request: HttpRequest) -> bool:
    token = bearer_token(request.headers.get("Authorization", ""))
    if not token:
        return False
    if hmac.compare_digest(token.encode(), settings.NAVI_METRICS_TOKEN.encode()):
        return True
    found = accounts.find_token(token)
    if found is None or found.only_in_id:
        return False
    return found.user.is_superuser and found.Scope.READ in found.scopes


def _plain(text: str, status: int) -> HttpResponse:
    return HttpResponse(f"{text}\n", "text/plain", status)


urlpatterns = [path("metrics", metrics, name="metrics")]
