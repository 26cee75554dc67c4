"""Can an event be stored? A database on a full disk still answers queries, so it takes a write."""

import secrets
import shutil

from django.conf import settings
from django.db import transaction

from sessions_app.models import SharedKey

LEAST_FREE_BYTES = 1024 * 1024
TRIAL_BYTES = 8 * 1024


def disk_is_full() -> bool:
    """SQLite's disk. A small write can still fit into its files when most events do not."""
    if settings.DATABASE_URL:
        return False
    return shutil.disk_usage(settings.NAVI_DATA_DIR).free < LEAST_FREE_BYTES


@transaction.atomic
def try_writing() -> None:
    """Commit a row and its deletion, which reaches the disk and leaves nothing behind."""
    SharedKey.objects.create(name=f"trial:{secrets.token_hex(8)}", value="x" * TRIAL_BYTES).delete()
