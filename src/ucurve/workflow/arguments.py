"""Arguments that several public calls share are described once, in ``compare``."""

import inspect
import re
from collections.abc import Callable
from typing import Any, TypeVar

Public = TypeVar("Public", bound=Callable[..., Any])

_ARGS = re.compile(r"^Args:\n(.*?)\n(?=\n)", re.MULTILINE | re.DOTALL)


def described(public: Callable[..., Any]) -> dict[str, str]:
    """Each entry under a docstring's "Args:", by its argument."""
    section = _ARGS.search(f"{inspect.getdoc(public)}\n\n")
    entries = re.split(r"\n(?= {4}\S)", section[1]) if section else []
    return {entry.split(":")[0].strip(" *"): entry for entry in entries}


def with_arguments_of(source: Callable[..., Any]) -> Callable[[Public], Public]:
    """Describe the arguments that a docstring leaves out as the source's does."""

    def complete(public: Public) -> Public:
        if (own := inspect.getdoc(public)) is not None:  # python -OO drops docstrings.
            entries = described(source) | described(public)
            lines = (entries[name] for name in inspect.signature(public).parameters)
            public.__doc__ = _ARGS.sub(lambda _: "\n".join(["Args:", *lines, ""]), own, count=1)
        return public

    return complete
