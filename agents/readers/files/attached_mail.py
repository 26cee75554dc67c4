"""A mail that came as a file."""

from functools import partial

from agents.readers import mail_parts, mime
from agents.readers.files.contents import Contents, Member


def read(data: bytes, charset: str) -> Contents:
    mail = mime.parse(data)
    members = [
        Member(name, len(content), partial(bytes, content), its_charset)
        for name, content, its_charset in mail_parts.files_of(mail)
    ]
    return Contents(mail_parts.as_text(mail), members=members)
