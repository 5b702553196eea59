import json
import signal
import subprocess
import sys
import time

import numpy as np
import polars as pl
import pytest
from support import data_file, gaussian, read

import ucurve as uc


def found(*data, **options):
    return {note.code: note for note in uc.check(*data, **options)}


def test_wage_has_a_monotone_leak_beside_the_verdict_and_a_constant(ucurve):
    notes = found(data_file("Wage"), "wage")
    assert (notes["leak"].columns, notes["constant"].columns) == (("logwage",), ("region",))
    run = ucurve("compare", data_file("Wage"), "--target", "wage", "--methods", "linear")
    assert "--drop logwage" in " ".join(run.out.split("\n\n")[0].split())


def test_bikeshare_has_a_sum_that_leaks_codes_and_an_order(ucurve):
    run = ucurve("check", data_file("Bikeshare"), "--target", "bikers", "--json")
    notes = {note["code"]: note["columns"] for note in json.loads(run.out)["warnings"]}
    assert (notes["leak"], notes["codes"]) == (["casual", "registered"], ["hr"])
    assert "ordered" in notes
    fixed = found(
        data_file("Bikeshare"), "bikers", drop="casual,registered", categorical="hr", time="day"
    )
    assert not {"leak", "codes", "ordered"} & set(fixed)


def test_other_findings():
    assert "rank 13 of 18" in found(read("OJ"), "Purchase")["collinear"].message
    assert found(read("Credit"), "Balance")["identifier"].columns == ("ID",)
    assert "imbalance" in found(read("Default"), "default")
    assert "missing-target" in found(read("Hitters"), "Salary")
    X, y = gaussian(100, 3)
    assert "lookalike" in found({"g": ["North", "north.", "South", "South"] * 25, "y": y}, "y")
    assert "duplicates" in found(np.tile(X, (2, 1)), np.tile(y, 2))
    assert "error: 8, " in found(X, y + 30 * (np.arange(100) == 7))["dominant-rows"].message
    table = pl.DataFrame(X).with_columns(
        y=y > 0, name=np.arange(100).astype(str) + "x", copy=np.where(y > 0, "u", "v")
    )
    notes = found(table, "y")
    assert (notes["identifier"].columns, notes["leak"].columns) == (("name",), ("copy",))


def test_clean_tables_draw_no_alarm():
    assert not uc.check(read("Carseats"), "Sales")
    for seed in range(40):
        X, y = gaussian([50, 100, 1000, 6000][seed % 4], [3, 20, 200][seed % 3], seed)
        assert not uc.check(X, y)
    rng = np.random.default_rng(0)
    assert not uc.check(rng.integers(0, 4, (500, 3)), rng.random(500) < 0.4)


def test_work_past_the_machines_memory_is_refused_at_once():
    rng = np.random.default_rng(0)
    table = {f"g{j}": rng.integers(0, 4900, 200_000).astype(str) for j in range(20)}
    with pytest.raises(uc.InputError, match="GB of memory"):
        uc.fit(table, rng.normal(size=200_000), "ridge")


@pytest.mark.exhaustive
@pytest.mark.skipif(sys.platform == "win32", reason="it sends SIGINT")
def test_ctrl_c_stops_a_long_search_and_leaves_earlier_output(tmp_path):
    X, _ = gaussian(300, 120)
    pl.DataFrame(X).with_columns(y=np.random.default_rng(1).normal(size=300)).write_csv(
        tmp_path / "t.csv"
    )
    uc.fit(*gaussian(20, 2), cv=None).save(tmp_path / "model.ucurve")
    earlier = (tmp_path / "model.ucurve").read_bytes()
    flags = "fit t.csv --target y --method best-subset --set budget=1e12 --out ."
    process = subprocess.Popen(
        [sys.executable, "-m", "ucurve", *flags.split()],
        cwd=tmp_path,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    time.sleep(4)
    process.send_signal(signal.SIGINT)
    try:
        assert process.wait(timeout=30) == 130
    finally:
        process.kill()
    assert [path.read_bytes() for path in tmp_path.glob("[!t]*")] == [earlier]


def test_a_predictor_that_nearly_all_of_one_class_has_alone_is_a_leak():
    rng = np.random.default_rng(0)
    has_card = rng.random(600) < 0.7
    table = {"spent": rng.exponential(size=600) * has_card * (rng.random(600) < 0.98)}
    table |= {"income": rng.normal(size=600) + has_card, "card": has_card}
    note = found(table, "card")["leak"]
    assert note.columns == ("spent",)
    assert 'drop=["spent"]' in note.message


def test_rows_that_match_by_chance_are_no_copies_though_a_column_has_two_terms():
    rng = np.random.default_rng(0)
    table = {name: rng.integers(size, size=3_000) for name, size in (("age", 40), ("ill", 8))}
    assert "duplicates" not in found(table, "ill ~ age + I(age^2) + I(age^3)")
