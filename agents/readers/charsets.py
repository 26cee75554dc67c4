"""Decodes bytes as browsers and mail programs do, by the WHATWG Encoding Standard.

Its labels often mean more than Python's codecs of the same name: `gb2312` is all of GB18030.
"""

import codecs

import webencodings

# The standard's decoders for these take more characters than the codecs that webencodings picks.
_WIDER = {"gbk": "gb18030", "iso-2022-jp": "iso2022_jp_ext"}
# Browsers refuse or lack these, and mail servers and scripts still send them.
_BEYOND_THE_WEB = {
    *("utf-7", "utf-32", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "utf-8", "utf-8-sig"),
    *("iso8859-1", "iso2022_kr", "hz", "cp437", "cp850", "cp852", "cp932", "cp949", "cp950"),
}


def codec_of(label: str) -> str:
    """The name of Python's codec for a label, or an empty string if the label is unknown."""
    try:
        known = webencodings.lookup(label)
        if known and known.name not in ("replacement", "x-user-defined"):
            return str(_WIDER.get(known.name, known.codec_info.name))
        name = codecs.lookup(label).name
    except (LookupError, ValueError):
        return ""
    return name if name in _BEYOND_THE_WEB else ""


def decode(data: bytes, label: str = "", errors: str = "replace") -> str:
    """A byte order mark overrules the label. With neither, or an unknown label, it is UTF-8."""
    codec = codec_of(label) or "utf-8"
    if codec.startswith("utf-32"):  # Its byte order mark begins with that of UTF-16.
        return data.decode(codec, errors)
    encoding = webencodings.Encoding(codec, codecs.lookup(codec))
    return str(webencodings.decode(data, encoding, errors)[0])
