"""What is saved shows no single row unless asked, and replaces nobody else's file."""

import json
import zipfile

import numpy as np
import polars as pl
import pytest

import ucurve as uc

RNG = np.random.default_rng(0)
A, B = RNG.uniform(-1, 1, (2, 300))
PEOPLE = pl.DataFrame(
    {
        "name": [f"Patient {k % 290}" for k in range(300)],
        "ward": ["annex"] * 2 + ["north"] * 18 + ["east", "west"] * 140,
        "a": A,
        "b": B,
        "y": 500 + 100 * A * B + RNG.normal(size=300),
    }
)


def text_in(folder):
    with zipfile.ZipFile(folder / "model.ucurve") as archive:
        pages = ((folder / name).read_text("utf-8") for name in ("report.html", "result.json"))
        return archive.read("model.json").decode() + "".join(pages)


@pytest.mark.parametrize("drop", [None, "name"])
@pytest.mark.parametrize("keep_rows", [False, True])
def test_no_saved_file_holds_a_name(drop, keep_rows, tmp_path):
    result = uc.compare(PEOPLE, "y", ["ridge", "tree"], drop=drop, cv=3)
    result.save(tmp_path, keep_rows=keep_rows)
    assert "Patient" not in text_in(tmp_path)


def test_a_rating_table_has_no_totals_of_under_five_rows(tmp_path):
    uc.fit(PEOPLE, "y ~ ward", "ridge").save(tmp_path / "model.ucurve")
    totals = dict(uc.load(tmp_path / "model.ucurve").rating_table()["level", "actual"].rows())
    assert totals["annex"] is None
    assert totals["north"] is None  # Or the grand total would give the annex away.
    assert totals["east"] == pytest.approx(PEOPLE.filter(ward="east")["y"].sum())


@pytest.mark.parametrize("method", ["knn", "smoothing-spline"])
def test_a_winner_that_is_made_of_its_rows_is_saved_only_when_asked(method, tmp_path):
    model = uc.compare(PEOPLE, "I(y + 500 * a^2) ~ a", [method, "ridge"], cv=3).best
    path = tmp_path / "model.ucurve"
    with pytest.raises(uc.InputError, match="keep_rows"):
        model.save(path)
    assert not path.exists()
    model.save(path, keep_rows=True)
    assert np.array_equal(uc.load(path).predict(PEOPLE), model.predict(PEOPLE))


def test_when_knn_wins_the_folder_gets_the_next_best_model_and_says_so(ucurve, tmp_path):
    PEOPLE.write_csv(tmp_path / "people.csv")
    command = ["compare", "people.csv", "--formula", "y ~ a + b", "--methods", "knn,tree,ridge"]
    run = ucurve(*command, "--out", "out")
    assert "The saved model is tree" in run.err
    assert "--keep-rows" in run.err
    result = json.loads((tmp_path / "out" / "result.json").read_text())
    assert (result["winner"]["method"], result["saved"]) == ("knn", "tree")
    assert uc.load("out").to_dict()["method"] == "tree"
    ucurve(*command, "--out", "out", "--keep-rows")
    assert uc.load("out").to_dict()["method"] == "knn"


@pytest.mark.parametrize("name", ["report.html", "result.json", "model.ucurve"])
def test_a_folder_with_somebody_elses_file_is_refused_and_left_alone(name, tmp_path):
    (tmp_path / name).write_text("Mine.")
    with pytest.raises(uc.InputError, match=f"{name}.*did not write"):
        uc.compare(PEOPLE, "y", ["ridge"], cv=3).save(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["Mine."]
