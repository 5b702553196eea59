import json
from pathlib import Path

import numpy as np
import pytest
from support import assert_close, cases

import ucurve as uc
from ucurve.methods.registry import METHODS


@cases("linear_vs_knn")
def test_the_command_gives_the_reference_errors(case, ucurve):
    found = json.loads(ucurve("lab", "linear-vs-knn", "--json").out)
    rows = [row for row in found["table"] if case["id"].startswith(row["truth"])]
    for part in ("train", "test"):
        assert_close([row[part] for row in rows], case["expected"][f"{part}_mse"], 1e-12)
    assert json.loads(Path("out/linear-vs-knn.json").read_text()) == found
    assert Path("out/linear-vs-knn.png").read_bytes().startswith(b"\x89PNG")


def test_noise_dimensions_cost_knn_its_lead():
    def lead(dimensions):
        errors = uc.lab.linear_vs_knn(noise_dimensions=dimensions).table["test"][4:]
        return errors[0] / errors[1:].min()

    assert lead(0) > 1.8 > 1.3 > lead(15)


@pytest.mark.parametrize(
    ("method", "truth", "options"),
    [
        ("knn", "sine", {}),
        ("ridge", "sparse", {"p": 8, "correlation": 0.5}),
        ("tree", "x1 * x2", {"at": [1, 1]}),
        ("knn", "mixture", {}),
    ],
)
@pytest.mark.exhaustive
def test_the_parts_add_up_to_the_test_error(method, truth, options):
    t = uc.lab.bias_variance(method, truth, n=40, repetitions=60, **options).table
    assert (
        (t["total"] - t["test"]).abs() < 4 * (t["test_mc"] + t["bias2_mc"] + t["variance_mc"])
    ).all()


@pytest.mark.exhaustive
def test_simulation_meets_the_exact_values_of_a_linear_smoother():
    t = uc.lab.bias_variance(
        uc.KNN(grid=[1, 4, 16]), lambda X: np.sin(3 * X[:, 0]), noise=2, n=30, fixed_design=True
    ).table
    assert_close(t["exact_variance"], 4 / t["knob"], 1e-12)
    for name in ("bias2", "variance"):
        assert ((t[name] - t[f"exact_{name}"]).abs() < 4 * t[f"{name}_mc"]).all()
    assert (
        "exact_bias2"
        not in uc.lab.bias_variance("tree", n=30, fixed_design=True, repetitions=2).table
    )


@pytest.mark.parametrize("name", [name for name in METHODS if name != "pairwise-log"])
def test_every_method_runs_in_the_lab(name):
    assert (uc.lab.bias_variance(name, n=40, repetitions=3).table["variance"] > 0).all()


def test_the_curse_by_formula_and_by_simulation():
    t = uc.lab.curse().table
    assert t.filter(p=10)["formula"].round(2).to_list() == [0.52, 0.41, 0.63, 0.79, 1.08]
    assert_close(t["simulation"], t["formula"], 0.02)


@pytest.mark.parametrize("costs", [None, {1: {0: 5}}])
def test_no_rule_beats_bayes_and_a_flexible_one_comes_near(costs):
    found = uc.lab.bayes(["linear", "knn"], n=3000, costs=costs)
    best, line, near = found.table["excess"]
    assert best == 0 < near < line / 2
    assert found.plot().axes


def test_knn_is_consistent_and_least_squares_stops_at_the_best_line():
    found = uc.lab.consistency(repetitions=5)
    last = found.table.row(-1, named=True)
    assert_close([last["linear"], last["best_line"]], [2 - 12 / np.pi**2] * 2, 0.05)
    assert last["knn"] < 0.02 < found.table["knn"][1]
    assert found.plot().axes


@pytest.mark.exhaustive
def test_holding_out_half_the_rows_overstates_the_error_and_loocv_does_not():
    found = uc.lab.resampling(n=40, repetitions=25)
    rows = {row["estimate"]: row for row in found.table.to_dicts()}
    assert abs(rows["LOOCV"]["bias"]) < 3 * rows["LOOCV"]["bias_mc"]
    assert rows["validation set"]["bias"] > rows["LOOCV"]["bias"] + 0.1
    assert found.plot().axes


def test_intervals_widen_by_the_root_of_the_vif_and_keep_their_coverage():
    found = uc.lab.collinearity(correlations=[0, 0.99], repetitions=60)
    apart, close = found.table.to_dicts()
    assert_close(close["width"] / apart["width"], 1 / np.sqrt(1 - 0.99**2), 0.05)
    assert min(apart["coverage"], close["coverage"]) > 0.85
    assert close["shrunk_sd"] < close["sd"]
    assert found.plot().axes
