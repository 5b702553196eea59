"""What ``help()`` shows of a public call: each option in its signature and in its docstring."""

import inspect
import re
import textwrap
from collections.abc import Callable, Mapping
from inspect import Parameter
from types import SimpleNamespace
from typing import Any, TypeVar, get_args, get_type_hints

from ucurve.options import declared

Public = TypeVar("Public", bound=Callable[..., Any])

_ARGS = re.compile(r"^Args:\n(.*?)\n\n", re.MULTILINE | re.DOTALL)


def described(public: Callable[..., Any]) -> dict[str, str]:
    """Each entry under a docstring's "Args:", by its argument."""
    section = _ARGS.search(f"{inspect.getdoc(public)}\n\n")
    entries = re.split(r"\n(?= {4}\S)", section[1]) if section else []
    return {entry.split(":")[0].strip(" *"): entry for entry in entries}


def describe(public: Callable[..., Any], others: Mapping[str, str]) -> None:
    """Give a docstring the entries of ``others`` for the arguments that it leaves out."""
    if (text := inspect.getdoc(public)) is not None:  # python -OO drops docstrings.
        entries = {**others, **described(public)}
        lines = [entries[name] for name in inspect.signature(public).parameters if name in entries]
        section, rest = "\n".join(["Args:", *lines, "", ""]), _ARGS.sub("", text)
        public.__doc__ = re.sub(
            "^(?=Returns:|Example:)", lambda _: section, rest, count=1, flags=re.M
        )


def with_help_of(group: type) -> Callable[[Public], Public]:
    """Describe the arguments that are named as a group's options are."""

    def complete(public: Public) -> Public:
        texts = {name: f"{name}: {option.help}" for name, (_, option) in declared(group).items()}
        fill = textwrap.TextWrapper(96, initial_indent=" " * 4, subsequent_indent=" " * 8).fill
        describe(public, {name: fill(text) for name, text in texts.items()})
        return public

    return complete


def with_options(function: Public) -> Public:
    """Spell out a function's ``**options``, in its signature and in its docstring."""
    signature = inspect.signature(function)
    *named, options = signature.parameters.values()
    # The other annotations may name a class that is still being defined.
    alone = SimpleNamespace(__annotations__={options.name: options.annotation})
    (group,) = get_args(get_type_hints(alone, function.__globals__)[options.name])
    keywords = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=option.default, annotation=kind)
        for name, (kind, option) in declared(group).items()
    ]
    function.__signature__ = signature.replace(parameters=named + keywords)  # type: ignore[attr-defined]
    return with_help_of(group)(function)
