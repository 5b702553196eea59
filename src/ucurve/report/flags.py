"""Messages for the shell, where flags stand for Python's keywords."""

import json
import re
import shlex
from collections.abc import Callable
from typing import TypeAlias

from ucurve.options import CompareOptions, declared

Spelling: TypeAlias = Callable[[str], str]

FLAGS = (*declared(CompareOptions), "block", "data", "keep_rows", "kind", "methods", "target")
_SETTINGS = {
    'monotone={"age": -1}': "--set monotone=age=-1",
    'pairs=[("age", "area")]': "--set pairs=age:area",
}
# Users' own text stands in single quotes, and is matched only so that it is passed over.
_PATTERN = re.compile(
    r"""(?<!\w)'(?:[^'\\]|\\.)*'(?!\w)
    | (?:uc\.Linear\(|(?<=\s))se="(?P<se>\w+)"\)?
    | (?<![\w(=-])(?P<keyword>KEYWORDS)=
      (?: "(?P<text>[^"]*)"
        | (?P<names>\[(?:"(?:[^"\\]|\\.)*"(?:,[ ])?)+\])
        | (?P<value>\w+) )?""".replace("KEYWORDS", "|".join(FLAGS)),
    re.VERBOSE,
)


def as_flags(message: str) -> str:
    """Write ``family="poisson"`` as ``--family poisson``, ``stream=False`` as ``--no-stream``."""
    for keyword, flag in _SETTINGS.items():
        message = message.replace(keyword, flag)
    return _PATTERN.sub(_flag, message)


def _flag(match: re.Match[str]) -> str:
    if match["se"]:
        return f"--set se={match['se']}"
    if not match["keyword"]:
        return match[0]
    name, value = match["keyword"].replace("_", "-"), match["value"]
    if match["names"]:
        return f"--{name} {shlex.quote(','.join(json.loads(match['names'])))}"
    if (text := match["text"]) is not None:
        return f"--{name} {shlex.quote(text)}"
    if value in (None, "True", "False"):
        return f"--no-{name}" if value == "False" else f"--{name}"
    return f"--{name} {'none' if value == 'None' else value}"
