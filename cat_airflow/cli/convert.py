"""A translated suite as the text of a suite file."""

from typing import Any

import yaml

from cat_airflow.engines.airflow_api import redact
from cat_airflow.loaders.formats.translation import Entry
from cat_airflow.loaders.text.placeholders import each_text


class _Dumper(yaml.SafeDumper):
    """Writes SQL of several lines as a block, and nothing twice by an alias."""

    def ignore_aliases(self, data: Any) -> bool:
        return True


def _text(dumper: _Dumper, text: str) -> yaml.Node:
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style="|" if "\n" in text else None)


_Dumper.add_representer(str, _text)


def holds_a_secret(suite: Entry) -> bool:
    return bool(each_text(suite, redact) != suite)


def as_yaml(suite: Entry) -> str:
    return yaml.dump(suite, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120, default_flow_style=None)
