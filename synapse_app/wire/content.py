"""Reads a body of any content type, charset and content encoding into a JSON value."""

import base64
import hashlib
import io
import json
import mimetypes
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import parse_qsl

from urllib3 import HTTPResponse
from urllib3.exceptions import DecodeError

from agents.readers import charsets, mime
from agents.readers.files import media_types
from agents.readers.files.attached import MOST_FILES, Attached
from agents.text import clip
from synapse_app.wire.body import read_json
from synapse_app.wire.types import Malformed, NotJson, Request, TooLarge

MAX_FIELDS = 1000

_TOO_MANY_FIELDS = f"The form has more than {MAX_FIELDS:,} fields."
_NO_BOUNDARY = "The multipart body does not have the boundary that Content-Type names."
_FORM = "application/x-www-form-urlencoded"
# `curl -d` labels everything as a form, so the text has to begin like one too.
_FIRST_FIELD = re.compile(r'[^\s=&{"<]+=')
_TEXTUAL = re.compile(rf"^text/|json$|xml$|^{_FORM}$")


@dataclass(frozen=True)
class Content:
    payload: Any
    files: list[Attached]
    """A form's files, or a body that is no text."""


def decompress(request: Request) -> bytes:
    """The body without its Content-Encoding. No more than the limit is ever unpacked."""
    if request.is_large_form:
        raise TooLarge(f"The body is over the limit of {request.max_bytes:,} bytes.")
    named = request.header("Content-Encoding").lower().replace(",", " ").split()
    encodings = [name for name in named if name != "identity"]
    if not (encodings and request.body):
        return request.body
    if unknown := set(encodings).difference(HTTPResponse.CONTENT_DECODERS):
        raise Malformed(
            f"The Content-Encoding {clip(unknown.pop(), 40)} is not one of "
            f"{', '.join(HTTPResponse.CONTENT_DECODERS)}."
        )
    headers = {"Content-Encoding": ",".join(encodings)}
    try:
        reader = HTTPResponse(io.BytesIO(request.body), headers, preload_content=False)
        body = reader.read(request.max_bytes + 1)
    except DecodeError:
        raise Malformed("The body is not packed as its Content-Encoding says.") from None
    if len(body) > request.max_bytes:
        raise TooLarge(f"Unpacked, the body is over the limit of {request.max_bytes:,} bytes.")
    return body


def read_with_files(request: Request) -> Content:
    """The body is stored before the ack anyway, so each file only says where in that it is."""
    if request.is_large_form and not request.header("Content-Encoding"):
        return _large_form(request)
    found = read(request)
    head = [request.header("Content-Type"), request.header("Content-Encoding"), request.max_bytes]
    files = [
        replace(file, content=None, size=len(file.content or b""), address=json.dumps([n, *head]))
        for n, file in enumerate(found.files)
    ]
    return Content(found.payload, files)


def place_of(address: str, body: bytes) -> tuple[int, Request]:
    """The request that `read` takes, and which of its files has this address."""
    number, declared, encoding, max_bytes = json.loads(address)
    headers = {"content-type": declared, "content-encoding": encoding}
    return number, Request(headers, body, max_bytes=max_bytes)


def read(request: Request) -> Content:
    """JSON as it is, a form as its fields, text as `text`, and other bytes as `data_base64`.

    A request without a body is read as the fields of its query.
    """
    if not (body := decompress(request)):
        query = (pair for pair in request.query_fields if pair[0].lower() != "token")
        return Content(_fields(query), [])
    declared = content_type(request)
    if declared.media_type == "multipart/form-data":
        return _multipart(_head(request) + body)
    if (text := text_of(body, declared)) is None:
        name = f"body{mimetypes.guess_extension(media_types.of(body)) or ''}"
        return Content(_binary(body, declared), [Attached(name, body)])
    return Content(_from_text(text, declared), [])


def _from_text(text: str, declared: mime.Part) -> Any:
    # Whatever the declared type: many senders cannot set it.
    with suppress(NotJson):
        return read_json(text)
    if declared.media_type == _FORM and _FIRST_FIELD.match(text):
        if text.count("&") >= MAX_FIELDS:
            raise Malformed(_TOO_MANY_FIELDS)
        charset = charsets.codec_of(declared.parameter("charset")) or "utf-8"
        return _fields(parse_qsl(text.strip(), keep_blank_values=True, encoding=charset))
    return {"text": text}


def content_type(request: Request) -> mime.Part:
    """The Content-Type header, as the one header of a part that can parse it."""
    return mime.parse_head(_head(request))


def _head(request: Request) -> bytes:
    value = request.header("Content-Type") or "application/octet-stream"
    return f"Content-Type: {value}\r\n\r\n".encode("ascii", "replace")


def text_of(body: bytes, declared: mime.Part) -> str | None:
    """The body in its declared charset, else as Unicode. None if it is not text."""
    errors = "replace" if _TEXTUAL.search(declared.media_type) else "strict"
    if (charset := declared.parameter("charset")) and not charsets.codec_of(charset):
        raise Malformed(f"The charset {clip(charset, 40)} is not known.")
    try:
        if charset:
            return charsets.decode(body, charset, errors)
        return body.decode(json.detect_encoding(body), errors).removeprefix("\ufeff")
    except UnicodeDecodeError:
        return None


def _binary(body: bytes, declared: mime.Part) -> dict[str, Any]:
    encoded = base64.b64encode(body).decode()
    return {"content_type": declared.media_type, "data_base64": encoded}


def _multipart(message: bytes) -> Content:
    try:
        form = mime.parse(message, most_parts=MAX_FIELDS)
    except mime.TooManyParts:
        raise Malformed(_TOO_MANY_FIELDS) from None
    if not form.is_multipart():
        raise Malformed(_NO_BOUNDARY)
    fields = [(part, *_part(part)) for part in form.leaves()]
    files = [
        Attached(part.filename or name, part.content, part.parameter("charset"))
        for part, name, value in fields
        if not isinstance(value, str)
    ]
    return Content(_fields((name, value) for _, name, value in fields), files)


def _large_form(request: Request) -> Content:
    """Too large to be stored whole, so its files bring their bytes and the payload only names them.

    It is cut at its boundaries here, since the mail parser would go through each file by the line.
    """
    boundary = content_type(request).get_boundary("").encode()
    pieces = (b"\r\n" + request.body).split(b"\r\n--" + boundary, MAX_FIELDS + 2)[1:]
    if len(pieces) > MAX_FIELDS + 1:
        raise Malformed(_TOO_MANY_FIELDS)
    if not (boundary and pieces and pieces.pop().startswith(b"--")):
        raise Malformed(_NO_BOUNDARY)
    fields: list[tuple[str, Any]] = []
    files: list[Attached] = []
    room = request.max_bytes
    for piece in pieces:
        head, _, content = piece.partition(b"\r\n\r\n")
        room = _taken_from(room, head, request)
        part = mime.parse_head(head.lstrip() + b"\r\n\r\n")
        if not part.filename:
            room = _taken_from(room, content, request)
            part.set_payload(content.decode("ascii", "surrogateescape"))
            fields.append(_part(part))
            continue
        if part.header("Content-Transfer-Encoding"):
            part.set_payload(content.decode("ascii", "surrogateescape"))
            content = part.content
        about = {
            "filename": part.filename,
            "content_type": part.media_type,
            "size": len(content),
            "sha256": hashlib.sha256(content).hexdigest(),
        }
        fields.append((part.parameter("name", "Content-Disposition"), about))
        kept = content if len(files) < MOST_FILES else None
        files.append(Attached(part.filename, kept, part.parameter("charset")))
    return Content(_fields(fields), files)


def _taken_from(room: int, text: bytes, request: Request) -> int:
    if len(text) > room:
        raise TooLarge(
            f"Without its files, the form is over the limit of {request.max_bytes:,} bytes."
        )
    return room - len(text)


def _part(part: mime.Part) -> tuple[str, Any]:
    if part.is_too_deep:
        raise Malformed(f"The form's parts are nested more than {mime.MAX_DEPTH} levels deep.")
    name, body = part.parameter("name", "Content-Disposition"), part.content
    text = text_of(body, part)
    if text is not None and not part.filename:
        return name, text
    content = _binary(body, part) if text is None else {"text": text}
    return name, {"filename": part.filename} | content


def _fields(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """A name that is repeated gets a list of its values."""
    grouped: dict[str, list[Any]] = {}
    for name, value in pairs:
        grouped.setdefault(name, []).append(value)
    fields = {name: values if values[1:] else values[0] for name, values in grouped.items()}
    # The usual way to put JSON in a form.
    if isinstance(nested := fields.get("payload"), str) and nested.lstrip().startswith("{"):
        with suppress(NotJson):
            fields["payload"] = read_json(nested)
    return fields
