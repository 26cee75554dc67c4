"""Reads SSH keys in the state in which people paste them."""

import base64
import hashlib
import re
import textwrap

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization

_PRIVATE_KEY = re.compile(r"-----BEGIN ([A-Z ]{0,20}PRIVATE KEY)-----(.*?)-----END \1-----", re.S)
_PUBLIC_KEY = re.compile(r"(ssh-ed25519|ssh-rsa|ecdsa-sha2-nistp\d+)\s+(AAAA[A-Za-z0-9+/]+=*)")
_HAS_PASSPHRASE = (
    "This key has a passphrase. Make one without it, for navi alone: ssh-keygen -t ed25519 -N ''"
)


def clean_private_key(pasted: str) -> str:
    """The key in PEM form, whatever became of its line breaks. Raises ValueError."""
    if not (match := _PRIVATE_KEY.search(pasted)):
        raise ValueError(
            "Paste the whole private key (not the .pub file), from its BEGIN line to its END line."
        )
    label, body = match.groups()
    if "ENCRYPTED" in match[0]:
        raise ValueError(_HAS_PASSPHRASE)
    lines = textwrap.fill("".join(body.split()), 64)
    pem = f"-----BEGIN {label}-----\n{lines}\n-----END {label}-----\n"
    is_openssh = label.startswith("OPENSSH")
    load = serialization.load_ssh_private_key if is_openssh else serialization.load_pem_private_key
    try:
        # The skipped check takes long enough to be felt each time a connection is read.
        load(pem.encode(), None, unsafe_skip_rsa_key_validation=True)
    except TypeError:
        raise ValueError(_HAS_PASSPHRASE) from None
    except (ValueError, UnsupportedAlgorithm):
        raise ValueError("This private key is damaged or of an unsupported type.") from None
    return pem


def clean_host_key(pasted: str) -> str:
    """Type and key, from a .pub file, known_hosts or ssh-keyscan. Raises ValueError."""
    if not (match := _PUBLIC_KEY.search(pasted)):
        raise ValueError(
            "Give the host's public key, such as “ssh-ed25519 AAAA…”. A fingerprint is not enough."
        )
    key = " ".join(match.groups())
    try:
        serialization.load_ssh_public_key(key.encode())
    except (ValueError, UnsupportedAlgorithm):
        raise ValueError("This host key is damaged or incomplete.") from None
    return key


def fingerprint(host_key: str) -> str:
    """A clean host key's fingerprint, as `ssh-keygen -l` prints it."""
    digest = hashlib.sha256(base64.b64decode(host_key.split()[1])).digest()
    return "SHA256:" + base64.b64encode(digest).decode().rstrip("=")
