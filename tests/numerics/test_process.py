"""ucurve leaves the process as it found it."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import matplotlib as mpl
import numba
import numpy as np
import pytest
from numba.experimental import jitclass
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import HistGradientBoostingRegressor
from support import assert_close, gaussian, mixed
from threadpoolctl import threadpool_info, threadpool_limits

import ucurve as uc
from ucurve.numerics.kernel import _remove_empty_files, kernel
from ucurve.numerics.memory import cgroup_limits


def thread_counts(api):
    return [each["num_threads"] for each in threadpool_info() if each["user_api"] == api]


def test_other_numba_code_compiles():
    @jitclass([("n", numba.int64)])
    class Counter:
        def __init__(self):
            self.n = 3

    assert Counter().n == 3


def test_calls_from_several_threads_leave_blas_as_it_was():
    X, y = gaussian(30, 3)
    model = uc.fit(X, y)
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(4) as pool:
        before = thread_counts("blas")
        list(pool.map(model.predict, [X] * 400))
        assert thread_counts("blas") == before


class Spy(RegressorMixin, BaseEstimator):
    seen = set()  # noqa: RUF012

    def fit(self, X, y):
        self.seen.update(thread_counts("openmp"))
        return self

    def predict(self, X):
        return np.zeros(len(X))


def test_a_wrapped_estimator_gets_one_openmp_thread():
    HistGradientBoostingRegressor(max_iter=1).fit(*gaussian(30, 2))
    with threadpool_limits(2, "openmp"):
        uc.fit(*gaussian(30, 2), Spy(), cv=2, jobs=1)
        assert (Spy.seen, set(thread_counts("openmp"))) == ({1}, {2})


def test_the_report_has_its_own_style_and_shows_every_name(tmp_path):
    model = uc.fit(mixed().rename({"a": "_a"}), "y ~ _a + count", "lasso", cv=2)
    model.report(tmp_path / "plain.html")
    with mpl.rc_context({"text.usetex": True, "axes.facecolor": "red", "savefig.bbox": "tight"}):
        before = dict(mpl.rcParams)
        model.report(tmp_path / "styled.html")
        assert dict(mpl.rcParams) == before
    assert (tmp_path / "styled.html").read_bytes() == (tmp_path / "plain.html").read_bytes()
    ax = model.plot("path", ax=mpl.figure.Figure().add_subplot())
    assert any(text.get_text().endswith("_a") for text in ax.get_legend().get_texts())


def predict_or_explain(model, data):
    try:
        return model.predict(data)
    except uc.InputError as error:
        return str(error)


@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_a_forked_worker_predicts_from_memory_and_never_hangs(tmp_path):
    table = mixed().to_pandas().astype({"flag": "category"})
    model = uc.fit(table, "y ~ a + b + colour + flag + C(count) + I(a > 0)")
    new = table.sample(120_000, replace=True, random_state=0).assign(colour="unseen")
    table.to_csv(path := tmp_path / "t.csv")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        jobs = [(model, table), (model, new), (model, path)]
        few, many, from_file = pool.starmap_async(predict_or_explain, jobs).get(60)
    assert_close(few, model.predict(table), 0)
    assert_close(many, model.predict(new), 0)
    assert "get_context('spawn')" in from_file


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_is_compiled_again(tmp_path, monkeypatch, suffix):
    def twice(x):
        return 2 * x

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert kernel(twice)(2) == 4
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(b"")
    _remove_empty_files.cache_clear()  # As in a new process.
    assert kernel(twice)(3) == 6
    assert (mended := kernel(twice))(4) == 8
    assert mended.stats.cache_hits


@pytest.mark.parametrize(
    "files",
    [
        {"memory.max": "1000"},
        {"memory.max": "max", "jobs/memory.max": "1000", "jobs/7/memory.max": "max"},
        {"memory/memory.limit_in_bytes": "1000"},
    ],
)
def test_a_control_group_limits_memory(tmp_path, files):
    named = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (named | {"proc/self/cgroup": "0::/jobs/7"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert min(cgroup_limits(tmp_path)) == 1000


def test_a_pipe_gets_utf_8(tmp_path):
    mixed().rename({"y": "λ"}).write_csv(tmp_path / "t.csv")
    command = [
        sys.executable,
        "-m",
        "ucurve",
        "fit",
        tmp_path / "t.csv",
        "--target",
        "λ",
        "--cv",
        "2",
    ]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "λ" in printed.decode()
