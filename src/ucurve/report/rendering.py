"""Where a comparison's report is rendered: here, or in a helper that gets ready during the fits."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from ucurve.numerics.helper import Helper, process_count

# By name, since Matplotlib is slow to import.
_PREPARE, _RENDER = "ucurve.report.page:prepare", "ucurve.report.page:render"
_DRAW_AHEAD = "ucurve.report.page.choice:draw_ahead"

Render = Callable[..., Callable[[], str]]
"""Starts on a report, and returns a function that waits for it."""


def render_here(*arguments: Any) -> Callable[[], str]:
    from ucurve.report.page import render

    return partial(render, *arguments)


@contextmanager
def rendering(jobs: int | None) -> Iterator[Render]:
    """The way to render the report of the one comparison that runs in this block."""
    helper = None
    with suppress(OSError):  # A sandbox may allow no new process.
        helper = Helper() if process_count(jobs) > 1 else None
    if helper is None:
        yield render_here
        return
    with helper:
        helper.start(_PREPARE)
        from ucurve.assess.ranking.nesting import on_tuned  # Slow, so the helper has begun.

        token = on_tuned.set(partial(helper.start, _DRAW_AHEAD))
        try:
            yield partial(helper.start, _RENDER)
        finally:
            on_tuned.reset(token)
