"""The page of a comparison, and its price."""

import pickle
import re

import numpy as np
import pytest
from support import mixed

import ucurve as uc

TABLE, FOLDS = mixed(240).drop("w"), np.arange(240) % 3


@pytest.fixture(scope="module")
def result():
    return uc.compare(TABLE, "y", ["linear", "pairwise"], cv=FOLDS, lines=2)


def test_the_pages_error_is_that_of_pages_that_never_saw_the_rows(result):
    squares = np.empty(len(TABLE))
    for fold in range(3):
        page = uc.fit(TABLE.filter(fold != FOLDS), "y", uc.Compact(grid=[2]), cv=None)
        rows = TABLE.filter(fold == FOLDS)
        squares[fold == FOLDS] = (page.predict(rows) - rows["y"].to_numpy()) ** 2
    said = result.to_dict()["page"]
    assert said["lines"] == len(result.page.lines) - 1 == 2
    assert said["low"] < said["error"] == pytest.approx(squares.mean())
    assert said["diff"] == pytest.approx(said["error"] - result.error)
    assert result.leaderboard["method"].to_list() == ["pairwise", "linear"]


def test_the_summary_has_the_page_and_its_price(result):
    text, said = " ".join(result.summary().split()), result.to_dict()["page"]
    pattern = r"A page of 2 lines has an RMSE (\d+)% higher than the winner's \(95% interval (\d+)%"
    price, low = map(int, re.search(pattern, text).groups())
    assert price == round(100 * (np.sqrt(said["error"] / result.error) - 1)) > low > 0
    assert str(result.page) in result.summary()
    assert str(pickle.loads(pickle.dumps(result)).page) == str(result.page)


def test_a_page_as_good_as_the_winner_is_said_first():
    summary = uc.compare(TABLE, "y", ["linear", "tree"], cv=FOLDS, lines=20).summary()
    assert re.match(r"A page of \d+ lines predicts (as well as|better than) the winner", summary)


def test_a_named_page_may_win_and_other_named_methods_have_none():
    named = uc.compare(TABLE, "y", ["linear", "compact"], cv=FOLDS, lines=7)
    assert named.page is named.best
    assert named.page.curve["knob"].max() == 7
    without = uc.compare(TABLE, "y", ["linear"])
    assert not hasattr(without, "page")
    assert without.to_dict()["page"] is None


def test_the_folder_gets_the_page_and_loses_an_older_one(result, tmp_path):
    result.save(tmp_path)
    assert str(uc.load(tmp_path / "page.ucurve")) == str(result.page)
    assert (tmp_path / "page.txt").read_text("utf-8").startswith(str(result.page))
    assert "What each line buys" in (tmp_path / "report.html").read_text("utf-8")
    uc.compare(TABLE, "y", ["linear"]).save(tmp_path)
    assert not list(tmp_path.glob("page.*"))
    (tmp_path / "page.txt").write_text("My own notes")
    with pytest.raises(uc.InputError, match="did not write it"):
        result.save(tmp_path)
