import zlib
from typing import Any

from django.db import models

# The first release stored bytes as they came, and no body that it accepted begins so.
_MARK = b"\xffzlib:"


class CompressedField(models.BinaryField[bytes, bytes]):
    """Bytes that take less room in the database."""

    def get_prep_value(self, value: Any) -> Any:
        return value and _MARK + zlib.compress(value, 3)

    def from_db_value(self, value: Any, expression: Any, connection: Any) -> bytes:
        stored = bytes(value)
        return zlib.decompress(stored.removeprefix(_MARK)) if stored.startswith(_MARK) else stored
