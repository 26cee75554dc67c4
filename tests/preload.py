"""What the fork server of forks.py imports, once, for all the processes that it starts.

Nothing of navi's belongs here, since a process reads its settings as it imports them, and may run
an earlier release. Nor does daphne's server, whose event loop the processes would then share.
"""

import gc
import os
from importlib import import_module

LIBRARIES = [
    "celery.app.task",
    "celery.worker.request",
    "django.contrib.admin",
    "django.contrib.postgres.fields",
    "django.core.management.commands.migrate",
    "django.db.backends.postgresql.base",
    "django.test",
    "httpx2",
    "jsonschema",
    "litellm",
    "litellm.proxy.openai_files_endpoints.common_utils",
    "markdown",
    "markdown_it",
    "openai.resources.chat",
    "prometheus_client",
    "pytest",  # multiprocessing runs the parent's main script again in each child
    "requests",
    "structlog",
    "twisted.internet.ssl",
    "twisted.web.http",
]

os.environ.update(LITELLM_OFFLINE_MODE="true", LITELLM_MODE="PRODUCTION")
gc.disable()
try:
    for name in LIBRARIES:
        import_module(name)
finally:
    # The collector would write to these objects, and each process would need its own copy of them.
    gc.freeze()
    gc.enable()
