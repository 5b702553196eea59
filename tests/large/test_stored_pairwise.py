"""The pairwise model of a stream, against that of the same table in memory."""

import errno
import io
import tempfile

import numpy as np
import polars as pl
import pytest
from large.parts import RESPONSES, assert_same_comparison, assert_same_model, policies, write

import ucurve as uc
from ucurve.numerics import arrays, mapped

TABLE = policies(1_200)
GAUSSIAN = RESPONSES["gamma"] | {"family": None}


@pytest.fixture(autouse=True)
def short_slices(monkeypatch):
    monkeypatch.setattr(arrays.slices, "__defaults__", (500,))


@pytest.mark.one_in(3)
@pytest.mark.parametrize(
    ("how", "options"),
    [
        *((how, {}) for how in RESPONSES.values()),
        (GAUSSIAN, {"link": "log"}),
        (GAUSSIAN, {"monotone": {"a": 1}, "pairs": ["a:b"]}),
    ],
)
def test_it_agrees_with_memory_on_the_same_bins(tmp_path, how, options):
    method = uc.Pairwise(grid=[1, 3], **options)
    streamed = uc.fit(write(TABLE, tmp_path), method=method, stream=True, **how)
    assert_same_model(streamed, uc.fit(TABLE, method=method, **how), TABLE)
    assert streamed.to_dict()["passes"] <= 4


@pytest.mark.usefixtures("small_sketch")
def test_it_learns_from_all_rows_and_not_from_the_sketch(tmp_path):
    """Categories have the same bins in any sketch."""
    rng = np.random.default_rng(0)
    a, b, c = rng.integers(4, size=(3, 3_000))
    sold = (a == b) + c / 2 + rng.logistic(size=3_000) > 1
    table = pl.DataFrame({"a": a, "b": b, "c": c, "sold": sold, "fold": np.arange(3_000) % 3})
    how = {"methods": ["pairwise", "linear"], "fold": "fold", "categorical": ["a", "b", "c"]}
    streamed = uc.compare(write(table, tmp_path), "sold", stream=True, **how)
    assert_same_comparison(streamed, uc.compare(table, "sold", **how), table, 1e-6)
    assert "a:b" in streamed.best.terms["term"]


def test_its_files_never_have_a_name_to_leave_behind(tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    seen, map_file = [], mapped.map_file
    monkeypatch.setattr(
        mapped, "map_file", lambda file: seen.append([*scratch.iterdir()]) or map_file(file)
    )
    uc.fit(write(TABLE, tmp_path / "t"), method="pairwise", grid=[1], stream=True, **GAUSSIAN)
    assert seen
    assert not any(seen)


class FullDisk(io.BytesIO):
    def write(self, *_):
        raise OSError(errno.ENOSPC, "No space left on device")

    writelines = write


@pytest.mark.parametrize("files_that_fit", [0, 1])
def test_a_full_disk_is_named(tmp_path, monkeypatch, files_that_fit):
    makers = [tempfile.TemporaryFile] * files_that_fit
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda: (makers or [FullDisk]).pop()())
    with pytest.raises(uc.InputError, match="No space left on device") as caught:
        uc.fit(write(TABLE, tmp_path), method="pairwise", stream=True, **GAUSSIAN)
    assert "TMPDIR" in caught.value.hint


def test_too_many_rows_for_the_memory_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("ucurve.methods.pairwise.streamed._BYTES_A_ROW", 1e12)
    with pytest.raises(uc.InputError, match=r"A pairwise model of 1,1\d\d rows needs"):
        uc.fit(write(TABLE, tmp_path), method="pairwise", stream=True, **GAUSSIAN)
