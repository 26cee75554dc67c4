"""The mail providers whose sign-in navi knows by name."""

import re
from dataclasses import dataclass

from agents.drivers.configs import Mailbox

_MICROSOFT = "https://login.microsoftonline.com"
_OUTLOOK = "https://outlook.office.com"


@dataclass(frozen=True)
class Provider:
    metadata: dict[str, str]
    scopes: list[str]
    parameters: dict[str, str]
    """What the address of the sign-in needs besides."""


def of(box: Mailbox) -> Provider | None:
    if box.oauth_issuer in ("google", "https://accounts.google.com"):
        return _google()
    if box.oauth_issuer == "microsoft":
        return _microsoft("common", sends=bool(box.smtp_host))
    if tenant := re.fullmatch(rf"{re.escape(_MICROSOFT)}/([\w.-]+)(/v2\.0)?/?", box.oauth_issuer):
        return _microsoft(tenant[1], sends=bool(box.smtp_host))
    return None


def _google() -> Provider:
    metadata = {
        "issuer": "https://accounts.google.com",
        "authorization_endpoint": "https://accounts.google.com/o/oauth2/v2/auth",
        "token_endpoint": "https://oauth2.googleapis.com/token",
        "revocation_endpoint": "https://oauth2.googleapis.com/revoke",
    }
    # Without both of these, Google issues no refresh token.
    offline = {"access_type": "offline", "prompt": "consent"}
    return Provider(metadata, ["https://mail.google.com/"], offline)


def _microsoft(tenant: str, *, sends: bool) -> Provider:
    metadata = {
        "issuer": f"{_MICROSOFT}/{tenant}/v2.0",
        "authorization_endpoint": f"{_MICROSOFT}/{tenant}/oauth2/v2.0/authorize",
        "token_endpoint": f"{_MICROSOFT}/{tenant}/oauth2/v2.0/token",
    }
    scopes = ["offline_access", f"{_OUTLOOK}/IMAP.AccessAsUser.All"]
    scopes += [f"{_OUTLOOK}/SMTP.Send"] if sends else []
    # Asking for consent anew would lock out those whose administrator has given it for them.
    return Provider(metadata, scopes, {"prompt": "select_account"})
