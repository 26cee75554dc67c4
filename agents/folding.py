"""Gives one spelling to all the ways in which people type the same text."""

import re
import unicodedata
from contextlib import suppress
from functools import lru_cache

# Accents, the vowel points of Hebrew and Arabic, Arabic's stretching line and variation selectors.
_OPTIONAL = re.compile(
    "[\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7"
    "\u0610-\u061a\u064b-\u065f\u0670\u0640\ufe00-\ufe0f]"
)
# Unicode does not say that these stand for plainer ones.
_SPELLINGS = {
    "\u0131": "i",
    "æ": "ae",
    "œ": "oe",
    "ð": "d",
    "þ": "th",
    "ŋ": "n",
    "ə": "e",
    **dict.fromkeys("\u2018\u2019\u02bc", "'"),
    **dict.fromkeys("“”„«»「」", '"'),
}


def fold(text: str) -> str:
    """Each character is folded alone, so a place in the result leads back to one in the text."""
    if text.isascii():
        return text.lower()
    return text.translate({ord(each): fold_character(each) for each in set(text)})


@lru_cache(maxsize=8192)
def fold_character(character: str) -> str:
    if "가" <= character <= "힣":  # Taken apart, a Korean syllable would match longer ones.
        return character
    bare = _OPTIONAL.sub("", unicodedata.normalize("NFKD", character))
    return "".join(map(_plain, bare.casefold()))


def _plain(character: str) -> str:
    match unicodedata.category(character):
        case "Cf":  # Invisible, as a soft hyphen is.
            return ""
        case "Pd":
            return "-"
        case "Nd":
            return str(unicodedata.digit(character))
        case "Ll":  # The name of ø is LATIN SMALL LETTER O WITH STROKE.
            name = unicodedata.name(character, "").partition(" WITH ")[0]
            with suppress(KeyError):
                character = unicodedata.lookup(name)
    return _SPELLINGS.get(character, character)
