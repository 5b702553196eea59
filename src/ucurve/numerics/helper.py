"""A second Python process, for work that holds the GIL."""

import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pkgutil import resolve_name
from subprocess import DEVNULL, PIPE, Popen
from typing import Any, Self

from ucurve.numerics.threads import job_count

# A helper ends too soon for its garbage to matter.
_PROGRAM = f"import gc; gc.disable(); from {__name__} import _serve; _serve()"


def process_count(jobs: int | None) -> int:
    """How many processes may work at once. A frozen program's executable is no Python."""
    return job_count(jobs) if sys.executable and not hasattr(sys, "frozen") else 1


class Helper:
    """A process that makes calls in turn. It ends with its ``with`` block.

    If this process dies first, the helper ends after the calls that it has been given.
    A function is named as "module:function", so that this process need not import it.
    """

    def __init__(self) -> None:
        path = os.pathsep.join(filter(None, sys.path))
        # OpenBLAS's threads spin as they start, and would take a core from the caller.
        environment = os.environ | {"PYTHONPATH": path, "OPENBLAS_NUM_THREADS": "1"}
        command = [sys.executable, "-P", "-c", _PROGRAM]
        self._process = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=environment)
        self._calls: Any = self._process.stdin
        self._answer: Any = self._process.stdout

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError), self._process:
            self._process.kill()

    def start(self, function: str, *arguments: Any) -> Callable[[], Any]:
        """Ask for a call. Returns a function that waits for its result, if it is the last call."""
        with suppress(OSError):
            self._calls.write(pickle.dumps((function, arguments)))
            self._calls.flush()
        return partial(self._result, function, arguments)

    def _result(self, function: str, arguments: tuple[Any, ...]) -> Any:
        with suppress(Exception):  # There is no answer, or Python printed as it started.
            self._calls.close()
            return pickle.load(self._answer)
        return resolve_name(function)(*arguments)  # Here it either works, or shows why it fails.


def _serve() -> None:
    """Make the calls that come on standard input, and answer with the last one's result."""
    calls, answer, result = sys.stdin.buffer, sys.stdout.buffer, None
    sys.stdout = sys.stderr  # What a library prints must not pass for the answer.
    while calls.peek():  # type: ignore[union-attr]
        function, arguments = pickle.load(calls)
        result = resolve_name(function)(*arguments)
    pickle.dump(result, answer)
    answer.flush()
