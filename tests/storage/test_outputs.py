"""Nothing is lost, and nothing leaks."""

import copy
import gzip
import json
import os
import pickle
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.neighbors import KNeighborsRegressor
from support import assert_close, gaussian, mixed

import ucurve as uc
from ucurve.storage.atomic import write_files

TABLE = mixed(40).with_columns(id=pl.Series([f"{{=secret-{i}}}" for i in range(40)]))
MODEL = uc.fit(TABLE, "y", drop="id", cv=2)
PREDICT = [sys.executable, "-m", "ucurve", "predict", "o", "t.csv"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.write_csv("t.csv")
    MODEL.save("o/model.ucurve")


def test_no_output_overwrites_an_input(ucurve):
    Path("link.csv").symlink_to("t.csv")
    before = [Path(name).read_bytes() for name in ("t.csv", "o/model.ucurve")]
    for out in ("t.csv", "link.csv", "o/model.ucurve"):
        assert "would overwrite" in ucurve("predict", "o", "t.csv", "--out", out).err
    with pytest.raises(uc.InputError, match="would overwrite"):
        uc.fit("t.csv", "y", cv=None).save("t.csv")
    Path("o/result.json").write_text('{"no": {"yes": 5}}')
    run = ucurve("fit", "t.csv", "--formula", "flag ~ a", "--costs", "o/result.json", "--out", "o")
    assert "'o/result.json' is there already" in run.err
    assert [Path(name).read_bytes() for name in ("t.csv", "o/model.ucurve")] == before


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("p.csv.gz", lambda name: pl.read_csv(gzip.decompress(Path(name).read_bytes()))),
        ("p.tsv", lambda name: pl.read_csv(name, separator="\t")),
        ("p.arrow", pl.read_ipc),
        ("p.xlsx", uc.read),
    ],
)
def test_a_file_is_what_its_suffix_says(ucurve, name, read):
    ucurve("predict", "o", "t.csv", "--keep", "id", "--out", name)
    assert_close(read(name)["prediction"], MODEL.predict(TABLE), 1e-14)
    assert read(name)["id"].equals(TABLE["id"])


def test_a_suffix_that_would_lie_is_refused(ucurve):
    assert "does not write .xls files" in ucurve("predict", "o", "t.csv", "--out", "p.xls").err
    with pytest.raises(uc.InputError, match="The report is HTML"):
        MODEL.report("r.pdf")


def test_a_file_keeps_its_mode():
    (path := Path("o/model.ucurve")).chmod(0o600)
    MODEL.save(path)
    assert path.stat().st_mode & 0o777 == 0o600


def test_two_writers_leave_the_files_of_one(monkeypatch):
    def save(text):
        write_files({Path(name): lambda file: file.write(text) for name in "ab"})

    def move_and_let_another_try(draft, target):
        os.replace(draft, target)  # noqa: PTH105
        if not others:
            others.append(None)
            wait([pool.submit(save, b"second")], timeout=0.3)

    others = []
    monkeypatch.setattr(Path, "replace", move_and_let_another_try)
    with ThreadPoolExecutor(1) as pool:
        save(b"first")
    assert Path("a").read_bytes() == Path("b").read_bytes() == b"second"


def test_a_signal_leaves_no_draft():
    stop = f"os.kill(os.getpid(), {signal.SIGTERM:d}) or time.sleep(60)"
    code = f"import os, time, ucurve.cli; os.fsync = lambda _: {stop}; ucurve.cli.run()"
    done = subprocess.run(
        [sys.executable, "-c", code, *PREDICT[3:], "--out", "o/p.csv"], check=False
    )
    assert done.returncode == 128 + signal.SIGTERM
    assert [path.name for path in Path("o").iterdir()] == ["model.ucurve"]


@pytest.mark.exhaustive
def test_standard_output_is_added_to_and_may_be_full():
    Path("log").write_text("earlier\n")
    with Path("log").open("a") as log:
        subprocess.run([*PREDICT, "--out", "/dev/stdout"], stdout=log, check=True)
    assert Path("log").read_text().startswith("earlier\nprediction\n")
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(PREDICT, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert (done.returncode, done.stderr.split(":")[1]) == (2, " Can't write to standard output")


def test_a_pickle_holds_no_rows_and_a_copy_keeps_them():
    result = uc.compare(TABLE, "y", ["linear", "ridge"], drop="id", cv=3)
    cells = [b"secret", *(np.float64(x).tobytes() for x in TABLE["a"].sort()[1:5])]
    for found in (MODEL, result):
        assert sum(cell in pickle.dumps(found) for cell in cells) == 0
        assert pickle.loads(pickle.dumps(found)).to_dict() == found.to_dict()
    assert copy.deepcopy(MODEL).diagnostics().equals(MODEL.diagnostics())


def test_a_model_is_saved_after_the_callers_array_changes():
    X, y = gaussian(30, 2)
    model = uc.fit(X, y, cv=None)
    X *= 2
    model.save("m")
    assert_close(uc.load("m").predict(X), model.predict(X), 0)


def test_a_loaded_model_has_a_report():
    (model := uc.load("o")).report("bare.html")
    model.report("full.html", data="t.csv")
    bare, full = (Path(name).read_text() for name in ("bare.html", "full.html"))
    assert "coefficients say" in bare
    assert ("predicted worst" in bare, "predicted worst" in full) == (False, True)


def test_a_winner_that_cannot_be_saved_still_has_its_report():
    result = uc.compare(*gaussian(30, 2), [KNeighborsRegressor(3)], cv=3)
    with pytest.raises(uc.InputError, match="The report and the result were saved"):
        result.save("new")
    assert json.loads(Path("new/result.json").read_text()).items() >= result.to_dict().items()
    assert sorted(path.name for path in Path("new").iterdir()) == ["report.html", "result.json"]
