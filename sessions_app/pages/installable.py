"""What a browser needs to install navi and to show its pushes. It fetches both with no login."""

from django.http import HttpRequest, JsonResponse
from django.templatetags.static import static
from django.urls import path
from django.views.decorators.http import require_safe
from django.views.generic import TemplateView


@require_safe
def manifest(request: HttpRequest) -> JsonResponse:
    icons = [
        {"src": static(f"img/icon-{size}.png"), "sizes": f"{size}x{size}", "type": "image/png"}
        for size in (192, 512)
    ]
    return JsonResponse(
        {
            "name": "navi",
            "start_url": "/app/",
            "scope": "/",  # A shared workspace's pages lie under /w/.
            "display": "standalone",
            "background_color": "#f0efe8",
            "theme_color": "#f0efe8",
            "icons": icons,
        },
        content_type="application/manifest+json",
    )


# Not a static file: a browser keeps a device's subscription under the folder of this address.
service_worker = TemplateView.as_view(
    template_name="notifications/service-worker.js", content_type="text/javascript"
)

urlpatterns = [
    path("manifest.webmanifest", manifest, name="manifest"),
    path("service-worker.js", service_worker, name="service-worker"),
]
