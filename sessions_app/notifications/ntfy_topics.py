"""The names of ntfy topics. On an open server, a topic's name is its only password."""

import re
import secrets

# Ten million requests a second would take 300,000 years to try so many.
LEAST_GUESSES = 10**20


def make() -> str:
    return f"navi-{secrets.token_hex(16)}"


def is_guessable(topic: str) -> bool:
    from zxcvbn import zxcvbn  # Its word lists take 14 MB, and are needed only here.

    # It would count each separator between two words as a secret of its own.
    letters = re.sub(r"[-_]", "", topic)
    return not letters or zxcvbn(letters, ["navi", "ntfy"])["guesses"] < LEAST_GUESSES
