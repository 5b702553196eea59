"""A helper process answers, and leaves nothing behind."""

import os
from pathlib import Path

import pytest

from ucurve.numerics.helper import Helper


def test_calls_are_made_in_turn_in_another_process(tmp_path):
    with Helper() as helper:
        helper.start("builtins:print", "Not the answer.")
        helper.start("os:chdir", tmp_path)
        assert helper.start("os:getcwd")() == str(tmp_path) != str(Path.cwd())


def test_the_call_is_made_here_if_the_helper_has_stopped():
    with Helper() as helper:
        helper.start("os:_exit", 1)
        helper.start("builtins:len", bytes(2**20))  # More than a pipe holds.
        assert helper.start("os:getpid")() == os.getpid()


def test_the_call_is_made_here_if_python_prints_as_it_starts(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("print('Loading settings', flush=True)")
    monkeypatch.syspath_prepend(tmp_path)
    with Helper() as helper:
        assert helper.start("os:getpid")() == os.getpid()


def test_a_call_that_fails_raises_its_own_error():
    with Helper() as helper, pytest.raises(ValueError, match="seven"):
        helper.start("builtins:int", "seven")()


def test_a_busy_helper_ends_with_its_block():
    with Helper() as helper:
        helper.start("time:sleep", 600)
    assert helper._process.returncode is not None
