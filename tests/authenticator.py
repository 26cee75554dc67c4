"""An authenticator app, and a person who sets it up."""

import base64
import re
import time

from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from django.test import TestCase

from tests.factories import PASSWORD

ACCOUNT = "/app/settings/account"


class Phone:
    def __init__(self, client):
        """Switches the second factor on for the client's person."""
        client.post(f"{ACCOUNT}/confirm", {"password": PASSWORD})
        self.key = re.search(r"secret=(\w+)", client.get(f"{ACCOUNT}/second-factor/on").text)[1]
        with TestCase.captureOnCommitCallbacks(execute=True):
            shown = client.post(f"{ACCOUNT}/second-factor/on", {"code": self.code()}, follow=True)
        self.recovery_codes = re.search(r"<code>([\d\n]+)</code>", shown.text)[1].split()

    def code(self):
        return TOTP(base64.b32decode(self.key), 6, SHA1(), 30).generate(time.time()).decode()
