import zlib
from typing import Any

from django.db import models


class PackedTextField(models.TextField[str, str]):
    """Text that takes less room on SQLite. PostgreSQL compresses long text by itself.

    No lookup can match inside a packed value. Very long text stays plain, so that SQL can
    still measure it, and take its start without reading it whole.
    """

    PACKED_LENGTHS = range(4_000, 50_000)

    def get_db_prep_save(self, value: Any, connection: Any) -> Any:
        is_packed = isinstance(value, str) and len(value) in self.PACKED_LENGTHS
        if is_packed and connection.vendor == "sqlite":
            return zlib.compress(value.encode(), 3)
        return super().get_db_prep_save(value, connection)

    def from_db_value(self, value: Any, expression: Any, connection: Any) -> Any:
        return zlib.decompress(value).decode() if isinstance(value, bytes) else value
