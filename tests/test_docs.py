"""The examples in the README and the manual run, and their links lead somewhere."""

import re
import shlex

import matplotlib as mpl
import pytest
from support import TESTS

mpl.use("agg")

PAGES = [TESTS.parent / "README.md", *sorted((TESTS.parent / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page(page, ucurve):
    text, names = page.read_text(encoding="utf-8"), {}
    for block in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(block, names)
    for command in re.findall(r"^ucurve (.* --example .*)$", text, re.MULTILINE):
        assert ucurve(*shlex.split(command)).code == 0, command
    for link in re.findall(r"\]\(([^)#]+)", text):
        assert (page.parent / link).exists(), link
