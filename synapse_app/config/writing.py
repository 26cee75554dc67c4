"""Writes YAML as a person would: lists indented, long text as a block, and no aliases."""

import re
import sys
from typing import Any

import yaml

from synapse_app.config.references import Secret

# YAML counts these as line breaks too, and only an escape keeps them apart from a newline.
_OTHER_BREAKS = re.compile("[\x85\u2028\u2029]")


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def ignore_aliases(self, data: Any) -> bool:
        return True


def _text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    # A block that ends in an empty line would take in the one that follows it in the file.
    needs_escapes = _OTHER_BREAKS.search(text) or text.endswith("\n\n") or text == "\n"
    style = '"' if needs_escapes else "|" if "\n" in text else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", str(text), style)


_Dumper.add_representer(str, _text)
_Dumper.add_multi_representer(str, _text)
_Dumper.add_representer(Secret, lambda dumper, secret: _text(dumper, secret.reference))


def dump(data: Any) -> str:
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=sys.maxsize)
