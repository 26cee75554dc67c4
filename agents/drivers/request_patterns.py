"""Patterns such as `POST /repos/me/app/issues/*/labels`, which allow a kind of request.

They are matched against the path as it is sent, and allow nothing that a server could read as
another path or method.
"""

import re
from collections.abc import Iterable
from urllib.parse import quote, unquote

from agents.text import clip

METHODS = ("POST", "PUT", "PATCH", "DELETE")

# No %, ; or : since servers decode, cut or dispatch on those.
_PLAIN_SEGMENT = re.compile(r"\.*[A-Za-z0-9_~-][A-Za-z0-9._~-]*")
# Rails, Laravel and others take this field for the request's method.
_METHOD_FIELD = re.compile(r"(?<![a-z0-9])_method\b", re.IGNORECASE)


def clean_pattern(typed: str) -> str:
    """The pattern as it is stored. Raises ValueError."""
    words, shown = typed.split(), f"“{clip(typed, 80)}”"
    if len(words) != 2 or words[0].upper() not in METHODS:
        raise ValueError(
            f"Write {shown} as one of {', '.join(METHODS)} and a path, such as "
            "POST /issues/*/labels. A GET needs no pattern."
        )
    method, path = words[0].upper(), f"/{words[1].removeprefix('/')}"
    if re.search(r"[?#{}]|//|/\.\.?(/|$)", path):
        raise ValueError(
            f"{shown} must be a plain path under the base URL, with no host or query, and with * "
            "for each part that varies."
        )
    if any("*" in segment and segment != "*" for segment in path.split("/")):
        raise ValueError(f"In {shown}, a * must stand alone between two slashes.")
    return f"{method} {path}"


def allows(patterns: Iterable[str], method: str, target: str, *, base: str, body: str = "") -> bool:
    """`target` is the request's raw path and query, and `base` the raw path of the base URL."""
    if "?" in target or _METHOD_FIELD.search(unquote(body)):
        return False
    sent, base = target.split("/"), base.rstrip("/")
    for pattern in patterns:
        allowed, _, path = pattern.partition(" ")
        path = quote(path, safe="/%!$&'()*+,;=:@")
        # As in a call, a path may be given from the root, with the base's own part in it.
        wanted = (path if f"{path}/".startswith(f"{base}/") else base + path).split("/")
        if allowed == method and len(wanted) == len(sent) and all(map(_matches, wanted, sent)):
            return True
    return False


def _matches(wanted: str, sent: str) -> bool:
    return bool(_PLAIN_SEGMENT.fullmatch(sent)) if wanted == "*" else wanted == sent
