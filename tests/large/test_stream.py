"""Streamed results against those of the same table in memory."""

import gzip
from functools import partial

import numpy as np
import polars as pl
import pytest
from large.parts import (
    STREAMED,
    WITHOUT_BASIS,
    assert_same_comparison,
    assert_same_model,
    assert_same_table,
    awkward,
    numbers,
    write,
)
from support import assert_close, codes

import ucurve as uc
from ucurve.api import setting
from ucurve.assess.ranking import measure
from ucurve.data.reading import dataset
from ucurve.data.reading.sources import as_table
from ucurve.data.stream import passes
from ucurve.data.stream.hashing import Folding
from ucurve.numerics.moments import Moments, triangular_root, weighted_rows


@pytest.mark.one_in(2)
@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_every_method_agrees_with_memory_given_the_same_folds_and_knots(tmp_path, suffix):
    table = awkward()
    how = {"methods": STREAMED, "fold": "fold", "weights": "w"}
    streamed = uc.compare(write(table, tmp_path, suffix), "y", stream=True, **how)
    assert_same_comparison(streamed, expected := uc.compare(table, "y", **how), table)
    assert len(streamed.models) == 16
    assert {*map(str, streamed.warnings)} == {*map(str, expected.warnings)}
    assert_same_table(streamed.best.predict_interval(table), expected.best.predict_interval(table))


@pytest.mark.one_in(3)
@pytest.mark.usefixtures("small_sketch")
@pytest.mark.parametrize(
    ("table", "more"),
    [
        (numbers(), {}),
        (awkward(), {"weights": "w"}),
        (awkward(), {"missing": "drop", "select": "1se"}),
        (awkward(), {"select": "bic", "weights": "w"}),
        (awkward().with_columns(d=2 * pl.col("b"), e=pl.lit(1.0)), {}),
    ],
)
def test_results_are_of_all_rows_and_not_of_the_sketch(tmp_path, table, more):
    how = {"methods": WITHOUT_BASIS, "fold": "fold", **more}
    streamed = uc.compare(write(table, tmp_path), "y", stream=True, **how)
    assert_same_comparison(streamed, uc.compare(table, "y", **how), table)
    assert "streamed" in codes(streamed)


@pytest.mark.usefixtures("small_sketch")
@pytest.mark.parametrize(
    "formula",
    [
        "y ~ bs(b, knots=c(-1, 0, 1)) + ns(a, knots=c(0, 1)) + kind * c + cut(c, 4)",
        "I(y / 2) ~ 0 + a + I(b^2) + C(fold)",
        "y ~ 1",
    ],
)
@pytest.mark.parametrize("se", ["classical", "hc3"])
def test_inference_agrees_with_memory(tmp_path, formula, se):
    table, how = awkward(), {"method": uc.Linear(se=se), "weights": "w", "cv": None}
    streamed = uc.fit(write(table, tmp_path), formula, stream=True, **how)
    expected = uc.fit(table, formula, **how)
    assert_same_table(streamed.coefficients, expected.coefficients)
    assert streamed.statistics == pytest.approx(expected.statistics, rel=1e-8, nan_ok=True)
    # Uneven noise, and what a gap costs, are measured on the sketch alone.
    whole = table.drop_nulls().filter(pl.col("w") > 0)
    assert_same_table(*(m.predict_interval(whole, kind="constant") for m in (streamed, expected)))


@pytest.mark.usefixtures("small_sketch")
def test_large_offsets_and_poor_conditioning_cost_no_digits(tmp_path):
    rng = np.random.default_rng(0)
    a, e, noise = rng.integers(-1000, 1000, size=(3, 3_000)).astype(float)
    b = a + e / 2**20  # The cross-products' condition number is 10¹², and all values are exact.
    table = pl.DataFrame({"a": a, "b": b, "y": 3 * a - 2 * b + noise / 2**16})
    expected = np.linalg.lstsq(np.column_stack([a**0, a, e / 2**20]), table["y"])[0]
    model = uc.fit(write(table + 2.0**30, tmp_path), "y", stream=True)
    slopes = model.coefficients["estimate"][1:]
    assert_close(slopes, [expected[1] - expected[2], expected[2]], 1e-8)
    assert model.figures["cv"] == pytest.approx(noise.var() / 2**32, rel=0.01)


@pytest.mark.parametrize("apart", [1, 1e-1, 1e-2, 1e-4, 1e-6, 0])
def test_a_root_comes_from_moments_only_where_it_is_as_good_as_qr(apart):
    rng = np.random.default_rng(0)
    X, w, rows = rng.normal(size=(500, 4)), rng.exponential(size=500), np.arange(500)
    X[:, 1] = X[:, 0] + apart * X[:, 1]
    read, origin = partial(weighted_rows, X[:, :3].copy(), X[:, 3].copy(), w), np.full(4, -2.0)
    root = Moments.of(read, rows, X[w.argmax()], origin).root()
    assert (root is not None) == (apart >= 1e-1)
    if root is not None:
        assert_close(abs(root), abs(triangular_root(read, rows, origin)), 1e-12)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("method", ["linear", uc.Ridge()])
def test_a_wild_first_row_of_little_weight_costs_no_digits(tmp_path, method, stream):
    rng = np.random.default_rng(0)
    x, w = rng.normal(size=(2, 400)), np.append(1e-14, np.ones(399))
    y = x.sum(axis=0) + rng.normal(size=400)
    x[0, 0] = y[0] = 1e7
    table, how = pl.DataFrame({"a": x[0], "b": x[1], "y": y, "w": w}), {"weights": "w", "cv": None}
    how |= {} if method == "linear" else {"grid": [1e-3]}
    first, last = (
        uc.fit(write(rows, tmp_path / name), "y", method, stream=stream, **how).coefficients
        for name, rows in (("first", table), ("last", table.reverse()))
    )
    assert_close(first["estimate"], last["estimate"], 1e-10)


def hashed_folds(table, files, **how):
    """The folds that a stream deals, as a column."""
    rows = -(-len(table) // files)
    place = np.arange(len(table))
    ids, kept = (place // rows << 40) + place % rows, np.ones(len(table), dtype=bool)
    return table.with_columns(fold=Folding(10, **how).assign(as_table(table), ids, kept)[0])


@pytest.mark.usefixtures("small_sketch")
@pytest.mark.exhaustive
def test_folds_and_knots_depend_on_the_seed_and_not_on_how_rows_are_read(tmp_path, monkeypatch):
    table = awkward().drop("fold")

    def run(suffix, **how):
        folder = write(table, tmp_path / suffix, suffix)
        return uc.fit(folder, "y", "natural-spline", stream=True, **how)

    first = run("parquet", jobs=1)
    monkeypatch.setattr(dataset, "BATCH_CELLS", 4_001)
    assert_same_model(run("parquet", jobs=3), first, table)
    assert_same_model(run("csv"), first, table)
    assert not run("csv", seed=1).fold_errors["rows"].equals(first.fold_errors["rows"])
    sizes = first.fold_errors.unique("fold")["rows"].to_numpy()
    assert len(sizes) == 10
    assert np.abs(sizes - sizes.mean()).max() < 4 * np.sqrt(sizes.mean())


@pytest.mark.usefixtures("small_sketch")
def test_groups_stay_together_and_are_the_unit_of_the_interval(tmp_path, monkeypatch):
    table = numbers().drop("fold").with_columns(g=pl.int_range(pl.len()) * 7 % 400)
    table = table.with_columns(pl.col("y") + (pl.col("g") % 13) ** 2 / 20)
    how = {"methods": ["linear", "lasso"], "group": "g"}
    streamed = uc.compare(write(table, tmp_path), "y", stream=True, **how)
    # In memory, given folds that parted a group would be refused.
    expected = uc.compare(hashed_folds(table, 3, seed=0, group="g"), "y", fold="fold", **how)
    assert_same_comparison(streamed, expected, table)
    monkeypatch.setattr(measure, "_MOST_GROUPS", 256)
    merged = uc.compare(tmp_path, "y", stream=True, **how)
    assert merged.error == pytest.approx(streamed.error, rel=1e-12)
    assert np.ptp(merged.interval) == pytest.approx(np.ptp(streamed.interval), rel=0.2)


def test_a_table_of_numbers_is_read_once_to_fit_and_twice_to_compare(tmp_path, monkeypatch):
    made, total = [], passes.Readers.total
    monkeypatch.setattr(passes.Readers, "total", lambda *given: made.append(1) or total(*given))
    write(numbers().drop("fold").with_columns(pl.col("y") - pl.col("b") ** 2), tmp_path)
    for method in WITHOUT_BASIS:
        model = uc.fit(tmp_path, "y", method, cv=3, stream=True)
    assert len(made) == len(WITHOUT_BASIS)
    assert "The run made 1 pass over the files." in " ".join(str(model.summary()).split())
    made.clear()
    result = uc.compare(tmp_path, "y", [*WITHOUT_BASIS, "polynomial"], cv=3, stream=True)
    assert "The run made 3 passes over the files." in " ".join(str(result).split())
    assert len(made) == result.to_dict()["passes"] == 3  # And once for all the degrees.
    assert uc.fit(tmp_path, "y").to_dict()["passes"] is None


@pytest.mark.usefixtures("small_sketch")
def test_a_streamed_model_moves_plots_saves_and_says_what_it_cannot_do(tmp_path):
    table = awkward()
    model = uc.fit(write(table, tmp_path / "t"), "y", "lasso", fold="fold", stream=True)
    moved, expected = model.at(0.123), uc.fit(table, "y", "lasso", fold="fold").at(0.123)
    assert_same_table(moved.coefficients, expected.coefficients)
    moved.save(tmp_path / "m.ucurve")
    moved.report(tmp_path / "r.html")
    loaded = uc.load(tmp_path / "m.ucurve")
    assert loaded.predict_interval(table, 0.9).equals(moved.predict_interval(table, 0.9))
    with pytest.raises(uc.InputError, match="they were streamed"):
        model.bootstrap(10)
    with pytest.raises(uc.InputError, match="were streamed"):
        loaded.at(0.1, data=table)


def test_methods_that_need_the_rows_are_skipped_or_run_on_a_stated_sample(tmp_path):
    write(numbers().drop("fold"), tmp_path)
    skipped = uc.compare(tmp_path, "y", ["ridge", "knn", "tree"], stream=True).skipped
    assert list(skipped) == ["knn", "tree"]
    assert "sample=N" in skipped["knn"]
    sampled = uc.compare(tmp_path, "y", ["ridge", "knn"], sample=500)
    assert (sampled.best.method, sampled.to_dict()["rows"]) == ("knn", 500)
    assert "500 of the 3,000 rows" in " ".join(map(str, sampled.warnings))


def test_a_sample_is_uniform_and_knows_its_rows(tmp_path):
    row = np.arange(3_000.0)
    write(pl.DataFrame({"x": row % 17, "y": row}), tmp_path, "csv")
    drawn = uc.fit(tmp_path, "y", sample=600)._training.source.sample
    assert drawn.row_numbers.tolist() == drawn.y.tolist()
    assert np.abs(np.histogram(drawn.y, 6)[0] - 100).max() < 35


def test_a_table_that_would_not_fit_is_streamed_unasked(tmp_path, monkeypatch):
    write(numbers(), tmp_path)
    assert not uc.compare(tmp_path, "y", ["linear", "knn"]).skipped
    monkeypatch.setattr(setting, "memory", lambda: 200_000)
    assert "knn" in uc.compare(tmp_path, "y", ["linear", "knn"]).skipped
    assert not uc.compare(tmp_path, "y", ["linear", "knn"], stream=False).skipped
    with pytest.raises(uc.InputError, match="would not fit in memory"):
        uc.fit(tmp_path, "y", "knn")


def test_files_that_cannot_be_held_are_not_read_whole(tmp_path, monkeypatch):
    monkeypatch.setattr("ucurve.numerics.memory.memory", lambda: 1_000)
    with pytest.raises(uc.InputError, match="Reading these files at once needs"):
        uc.check(write(numbers(), tmp_path), "y")


def test_text_as_people_save_it_streams_as_it_is_read_whole(tmp_path):
    table = numbers(900).with_columns(
        (pl.col("a", "b", "y") * 1000).round(2).cast(pl.String).str.replace(".", ",", literal=True),
        day=pl.date(2024, 1, 20).dt.offset_by(pl.int_range(pl.len()).mod(99).cast(pl.String) + "d"),
        note=pl.Series(["two\nlines; quoted", "plain", "é"] * 300),
    )
    body = table.drop("c").write_csv(separator=";", line_terminator="\r\n", date_format="%d/%m/%Y")
    text = f"Survey of 2024\r\n\r\n{body}Total;;5;;;\r\n"
    (path := tmp_path / "t.csv.gz").write_bytes(gzip.compress(text.encode("cp1252")))
    streamed, whole = (
        uc.fit(path, "y", fold="fold", encoding="cp1252", stream=stream) for stream in (True, False)
    )
    assert_same_table(streamed.coefficients, whole.coefficients)
    assert {"title", "total"} <= set(codes(streamed))


def test_folders_and_globs_take_their_tables_alone(tmp_path):
    table = numbers()
    write(table, tmp_path / "first")
    table.clear().write_parquet(tmp_path / "empty.parquet")
    table.write_parquet(tmp_path / "_bookkeeping.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert uc.read(tmp_path).equals(table)
    assert uc.read(tmp_path / "*" / "part-0[01].parquet").equals(table[:2_000])
    assert uc.fit(tmp_path, "y", stream=True).to_dict()["rows"] == 3_000


def test_a_label_that_never_repeats_is_left_out(tmp_path):
    table = numbers(6_000).with_columns(name=pl.int_range(pl.len()).cast(pl.String) + "x")
    model = uc.fit(write(table, tmp_path), "y", stream=True)
    assert "identifier" in codes(model)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.drop("b"), r"part-09.parquet' lacks 'b'"),
        (lambda t: t.with_columns(z=1), r"part-09.parquet' also has 'z'"),
        (lambda t: t.cast({"b": pl.String}), r"'b' holds numbers in .*, but text in .*part-09"),
        (lambda t: t.with_columns(b=np.inf), r"part-09.parquet': 'b' is not finite in row 1"),
        (lambda t: t.with_columns(fold=None), r"part-09.parquet': The fold is missing in row 1"),
    ],
)
def test_a_partition_unlike_the_others_is_named(tmp_path, change, message):
    change(numbers(50)).write_parquet(write(numbers(), tmp_path) / "part-09.parquet")
    with pytest.raises(uc.InputError, match=message):
        uc.compare(tmp_path, "y", fold="fold", stream=True)


def test_a_bad_cell_deep_in_a_text_is_located(tmp_path):
    lines = numbers().write_csv().splitlines()
    for cell, message in (("oops", r"after the first .* 'oops' in row"), ("1,2", "line 2501 has")):
        broken = [*lines[:2_500], f"{cell},1,1,1,1", *lines[2_500:]]
        (tmp_path / "t.csv").write_text("\n".join(broken))
        with pytest.raises(uc.InputError, match=message):
            uc.fit(tmp_path / "t.csv", "y", stream=True)


def test_files_that_change_between_passes_are_refused(tmp_path):
    model = uc.fit(write(numbers(), tmp_path, "csv"), "y", "polynomial", stream=True)
    numbers(10).write_csv(tmp_path / "part-02.csv")
    with pytest.raises(uc.InputError, match="files have changed"):
        model.at(7)


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({"target": "kind", "loss": "brier"}, "other than log"),
        ({"target": "kind", "methods": "forward"}, "forward: .* can't stream for classes"),
        ({"cv": "loo"}, "cv= other than"),
        ({"cv": 2}, "need 3 to 20"),
        ({"time": "c"}, "time="),
        ({"loss": "absolute"}, "other than squared"),
        ({"weights": np.ones(3_000)}, "in place of a column's name"),
        ({"sample": 100}, "not both"),
        ({"fold": "b"}, "at most 64 folds"),
        ({"data": numbers()}, "for CSV and Parquet files"),
        ({"data": "no-such-*.csv"}, "no CSV or Parquet file"),
    ],
)
def test_what_a_stream_cannot_do_is_refused(tmp_path, how, message):
    given = {"data": write(awkward(), tmp_path), "target": "y", "stream": True} | how
    with pytest.raises(uc.InputError, match=message):
        uc.compare(**given)


@pytest.mark.parametrize(("method", "target"), [("ridge", "y"), ("knn", "y"), ("tree", "kind")])
@pytest.mark.parametrize("out", ["p.csv", "p.parquet"])
def test_predict_streams_for_every_model(ucurve, tmp_path, method, target, out):
    table = awkward().with_row_index("id")
    model = uc.fit(table[:500], target, method, drop="id")
    model.save("m.ucurve")
    run = ucurve("predict", "m.ucurve", write(table, tmp_path / "t"), "--keep", "id", "--out", out)
    assert "Wrote 3,000 predictions" in run.err
    assert run.err.count("Values are missing in 'a'") == (method != "tree")  # It has no use for a.
    written = (pl.read_csv if out == "p.csv" else pl.read_parquet)(out)
    expected = pl.DataFrame({"id": table["id"], "prediction": model.predict(table)})
    assert_same_table(written["id", "prediction"], expected, 1e-13)
    assert (model.predict(tmp_path / "t") == written["prediction"].to_numpy()).all()


def test_the_command_line_streams(ucurve, tmp_path):
    write(awkward(), tmp_path / "t")
    flags = "--target y --methods linear,additive,tree --stream --yardstick --out out"
    run = ucurve("compare", "t/*.parquet", *flags.split())
    assert run.code == 0
    assert "Skipped tree, yardstick: Such a method can't stream" in " ".join(run.out.split())
    assert "additive" in (tmp_path / "out" / "report.html").read_text()


def test_codes_that_only_later_files_show_are_named(tmp_path):
    codes = pl.Series(["20095", "80331"] * 1_000 + ["01067"] * 1_000)
    with pytest.raises(uc.InputError, match="'zip' has leading zeros, as in '01067'"):
        uc.fit(write(numbers().with_columns(zip=codes), tmp_path, "csv"), "y", stream=True)
