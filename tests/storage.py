"""Reads all that navi has stored, as somebody with the database and the secret key could.

It asks the database for its tables, so a new table or column is read with no change here.
"""

import re
import subprocess
import zlib
from contextlib import suppress

from cryptography.fernet import InvalidToken
from django.conf import settings
from django.db import connection

from sessions_app import encryption


def unpacked(value):
    """Its bytes, and whatever is compressed or encrypted inside them."""
    raw = bytes(value) if isinstance(value, bytes | memoryview) else str(value).encode()
    for start in re.finditer(rb"x[\x01^\x9c\xda]", raw[:20]):
        with suppress(zlib.error):
            raw += zlib.decompress(raw[start.start() :])
    for token in re.findall(rb"gAAAA[\w=-]+", raw):
        with suppress(InvalidToken):
            raw += encryption.decrypt(token.decode()).encode()
    return raw.lower()


def columns_with(word):
    found = set()
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names(cursor):
            cursor.execute(f"SELECT * FROM {connection.ops.quote_name(table)}")
            names = [f"{table}.{column[0]}" for column in cursor.description]
            for row in cursor.fetchall():
                pairs = zip(names, row, strict=True)
                found |= {name for name, value in pairs if word.encode() in unpacked(value)}
    return found


def files_with(word):
    """In the data folder: events' files, and on SQLite the database and its log."""
    files = (path for path in settings.NAVI_DATA_DIR.rglob("*") if path.is_file())
    # To close the shared memory's file, or the database's, would drop this process's locks on it.
    return {path.name for path in files if word.encode() in _read_by_another(path).lower()}


def _read_by_another(path):
    return subprocess.run(["cat", path], capture_output=True, check=False).stdout
