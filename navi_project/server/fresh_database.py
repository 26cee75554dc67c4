"""Sets up an empty database straight from the models.

Replaying every migration gives the same tables, but takes many times as long, and longer with each
release. `tests/upgrade/` compares the two results.
"""

from importlib import import_module

from django.apps import apps
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import Model

# The migrations whose `create` makes what no model describes.
RAW_SQL = (
    "synapse_app.migrations.0008_full_text_index",
    "synapse_app.migrations.0016_deleted_words",
)


def create(connection: BaseDatabaseWrapper) -> None:
    """Make every table and record every migration as applied, in one transaction."""
    applied = MigrationRecorder(connection).Migration
    migrations = MigrationLoader(None).graph.nodes
    models: list[type[Model]] = [applied, *apps.get_models()]
    with connection.schema_editor() as editor:
        for model in models:
            if model._meta.can_migrate(connection):
                editor.create_model(model)
        for module in RAW_SQL:
            import_module(module).create(apps, editor)
        applied._default_manager.using(connection.alias).bulk_create(
            applied(app=app, name=name) for app, name in sorted(migrations)
        )
