from django.contrib import admin
from django.urls import include, path

from navi_project.operations import health
from sessions_app.pages import sign_ins
from sessions_app.pages.login import AdminLogin

urlpatterns = [
    path("healthz", health.healthz),
    *sign_ins.public_urlpatterns,
    path("admin/login/", AdminLogin.as_view()),
    path("admin/", admin.site.urls),
    path("app/", include("sessions_app.pages.urls")),
    path("app/", include("synapse_app.pages.urls")),
    path("", include("sessions_app.api.urls")),
    path("", include("synapse_app.api.urls")),
    path("", include("navi_project.web.api_docs")),
    path("", include("navi_project.operations.metrics")),
    path("", include("navi_project.web.root_pages")),
]
