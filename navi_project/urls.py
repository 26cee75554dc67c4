import pkgutil
import sys
from importlib import import_module

from django.contrib import admin
from django.urls import include, path

from navi_project import health

urlpatterns = [path("healthz", health.healthz), path("admin/", admin.site.urls)]

# SCAFFOLD: finds every module that has urlpatterns.
for package, prefix in [("sessions_app.api", ""), ("synapse_app.api", ""), ("sessions_app.pages", "app/"), ("synapse_app.pages", "app/"), ("navi_project", "")]:
    for found in pkgutil.iter_modules(import_module(package).__path__):
        if package == "navi_project" and found.name not in ("metrics", "api_docs", "root_pages"):
            continue
        try:
            module = import_module(f"{package}.{found.name}")
        except Exception as error:
            print(f"SCAFFOLD skipped {package}.{found.name}: {error!r}", file=sys.stderr)
            continue
        if hasattr(module, "urlpatterns"):
            urlpatterns.append(path(prefix, include(module.urlpatterns)))
