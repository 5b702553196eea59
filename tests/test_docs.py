"""The examples in the README and the manual run, and their links lead somewhere."""

import re
import shlex

import matplotlib as mpl
import pytest
from support import TESTS

mpl.use("agg")

PAGES = [TESTS.parent / "README.md", *sorted((TESTS.parent / "docs").rglob("*.md"))]


SLOW = dict.fromkeys(("churn.md", "claims.md", "tutorial.md"), pytest.mark.exhaustive)


@pytest.mark.parametrize(
    "page", [pytest.param(p, marks=SLOW.get(p.name, ()), id=p.name) for p in PAGES]
)
def test_a_page(page, ucurve):
    text, names = page.read_text(encoding="utf-8"), {}
    for language, block in re.findall(r"```(python|sh)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(block, names)
            continue
        for command in re.findall(r"^ucurve (.*)$", block.replace("\\\n", ""), re.MULTILINE):
            # Outside the guides, a command may name a table of the reader's own.
            if "--example" in command or page.parent.name == "guides":
                assert ucurve(*shlex.split(command, comments=True)).code == 0, command
    for link in re.findall(r"\]\(([^)#]+)", text):
        assert (page.parent / link).exists(), link
