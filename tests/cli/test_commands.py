import io
import json
import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from support import data_file, mixed

import ucurve as uc


def test_compare_then_predict_on_hitters(ucurve):
    hitters = data_file("Hitters")
    run = ucurve("compare", hitters, "--target", "Salary", "--cv", 3, "--out", "out")
    assert run.code == 0
    assert "predicts Salary best" in run.out
    assert "Left out 59 rows" in run.err
    result = uc.compare(hitters, "Salary", cv=3)
    written = json.loads(Path("out/result.json").read_text())
    saved = result.models[written.pop("saved")]
    assert written == result.to_dict()
    printed = pl.read_csv(io.StringIO(ucurve("predict", "out/model.ucurve", hitters).out))
    assert printed["prediction"].to_list() == saved.predict(hitters).tolist()
    assert ucurve("predict", "out", hitters, "--out", "p.csv").out == ""
    assert pl.read_csv("p.csv").equals(printed)


@pytest.mark.one_in(4)
@pytest.mark.parametrize(
    "flags", ["y --cv 2", "colour --cv 2", "y --stream --cv 3", "y --time day --cv 3"]
)
def test_a_helper_renders_the_same_report(ucurve, monkeypatch, flags):
    table = mixed(150).with_columns(day=pl.date(2020, 1, 1) + pl.duration(days=pl.int_range(150)))
    table.write_csv("t.csv")

    def report(jobs):
        assert ucurve(*f"compare t.csv --target {flags} --out out --jobs {jobs}".split()).code == 0
        return Path("out/report.html").read_text().replace(f"--jobs {jobs}", "")

    alone = report(1)
    monkeypatch.delattr("ucurve.report.page.render")
    assert report(2) == alone


def test_flags_reach_the_library(ucurve):
    mixed().write_csv("t.csv")
    flags = "--method tree --set min-leaf=3 --grid 0.1,0.01 --cv 4 --drop a,flag --weights w"
    run = ucurve("fit", "t.csv", "--target", "y", *flags.split(), "--select", "1se", "--json")
    method = uc.Tree(min_leaf=3, grid=[0.1, 0.01])
    model = uc.fit("t.csv", "y", method, cv=4, drop=["a", "flag"], weights="w", select="1se")
    assert json.loads(run.out) == model.to_dict()


def test_the_example_needs_no_file(ucurve):
    run = ucurve("compare", "--example", "diabetes", "--methods", "linear,ridge", "--json")
    assert json.loads(run.out)["rows"] == 442


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (
            "compare tabel.csv --target y --out out",
            "no file 'tabel.csv'. Did you mean 'table.csv'?",
        ),
        ("compare table.csv --target colur --out out", "Did you mean 'colour'?"),
        ("compare table.csv --out out", "--target"),
        ("compare constant.csv --target y --out out", "'y' is constant"),
        ("compare short.csv --target y --out out", "Too few rows"),
        ("compare empty.csv --target y --out out", "empty.csv"),
        ("compare table.csv --target y --methods laso --out out", "Did you mean 'lasso'?"),
        ("compare table.csv --target y --out table.csv", "is a file"),
        ("fit table.csv --target y --method ridge --grid -1 --out out", "can't be -1"),
        ("fit table.csv --target y --method ridge --grid a --out out", "takes numbers"),
        ("fit table.csv --target y --method tree --set leaf=3 --out out", "'min_leaf'"),
        ("predict damaged.ucurve table.csv --out out/result.json", "damaged"),
        ("predict table.csv table.csv --out out/result.json", "is no model or rating table"),
        ("predict out table.csv --out table.csv", "would overwrite"),
    ],
)
def test_bad_input_exits_2_and_leaves_earlier_output(ucurve, command, message):
    mixed().write_csv("table.csv")
    mixed().with_columns(y=1.5).write_csv("constant.csv")
    mixed(4).write_csv("short.csv")
    Path("empty.csv").touch()
    ucurve("fit", "table.csv", "--target", "y", "--out", "out")
    Path("damaged.ucurve").write_bytes(Path("out/model.ucurve").read_bytes()[:-40])
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    run = ucurve(*command.split())
    assert (run.code, run.out) == (2, "")
    assert message in run.err
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before


def test_names_stay_text_in_the_terminal(ucurve):
    mixed().rename({"a": "[red]a\x1b[2J", "y": "[/y]"}).write_csv("t.csv")
    out = ucurve("fit", "t.csv", "--target", "[/y]").out
    assert "[red]a\\x1b[2J" in out
    assert "model of [/y]" in out


def test_help_loads_no_heavy_library():
    code = (
        "import sys, ucurve.cli\n"
        "try: ucurve.cli.main(['compare', '--help'])\n"
        "except SystemExit: print({'numba', 'sklearn', 'polars', 'scipy'} & set(sys.modules))"
    )
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "--target" in run.stdout
    assert run.stdout.endswith("set()\n")


def test_importing_ucurve_loads_no_heavy_library():
    code = "import sys, ucurve; print({'numba', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def complaints_of_a_fit(**environment):
    command = [sys.executable, "-m", "ucurve", "fit", "t.csv", "--target", "y"]
    env = os.environ | environment
    return subprocess.run(command, env=env, capture_output=True, text=True, check=True).stderr


def test_the_first_run_says_that_it_compiles_and_the_second_compiles_nothing(ucurve, tmp_path):
    mixed().write_csv("t.csv")
    first, second = (complaints_of_a_fit(NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2))
    assert first.count("Compiling") == 1
    assert "Compiling" not in second


@pytest.mark.exhaustive
def test_it_runs_with_nowhere_to_keep_compiled_code(ucurve):
    mixed().write_csv("t.csv")
    # This locator finds no folder outside IPython.
    assert "Compiling" in complaints_of_a_fit(NUMBA_CACHE_LOCATOR_CLASSES="IPythonCacheLocator")
