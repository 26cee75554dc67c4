"""Log lines about a change, written only once its transaction has committed."""

from functools import partial
from typing import Any

import structlog
from django.db import transaction

log = structlog.get_logger()


def info(event: str, **fields: Any) -> None:
    transaction.on_commit(partial(log.info, event, **fields))
