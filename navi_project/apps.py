from importlib import import_module

from django.apps import AppConfig


class ProjectConfig(AppConfig):
    name = "navi_project"

    def ready(self) -> None:
        import_module("navi_project.celery")
