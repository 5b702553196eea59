"""Every public method and plot of every kind of model gives a result or an ``InputError``."""

from contextlib import suppress

import polars as pl
import pytest
from matplotlib.figure import Figure
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from support import as_classes, as_family, mixed, suited, takes

import ucurve as uc
from ucurve.methods.registry import METHODS
from ucurve.results.plots import KINDS

USUAL = {"tree": "gaussian", "compact": "2 classes", "knn": "3 classes", "pairwise": "poisson"}
USUAL |= {"linear": "ordinal", "lasso": "quantile", "ridge": "negative-binomial"}
CASES = [
    pytest.param(method, kind, marks=() if USUAL.get(method) == kind else pytest.mark.exhaustive)
    for method in (*METHODS, "wrapped")
    for kind in USUAL.values()
    if takes(method, kind)
]


def calls(model, new, folder):
    """The arguments of each public method."""
    given = dict.fromkeys(
        ("predict", "predict_proba", "predict_interval", "evaluate", "derivative", "outside"),
        (new,),
    )
    given |= {"explain": (new,), "reasons": (new,), "contrast": ("a",), "at": (model.knob,)}
    given |= {"bootstrap": (2,), "save": (folder / "m",), "report": (folder / "r.html",)}
    return given | {
        "to_excel": (folder / "m.xlsx",),
        "adjusted_effect": ("a",),
        "rebased": (new,),
        "with_table": (new,),
    }


@pytest.mark.parametrize(("method", "kind"), CASES)
def test_every_call_gives_a_result_or_an_input_error(method, kind, tmp_path):
    table, options = suited(mixed(60), method).drop("w", "count", "flag", strict=False), {}
    if "classes" in kind:
        table = as_classes(table, int(kind[0]))
    elif kind != "gaussian":
        table, options = as_family(table, kind)
    if method == "wrapped":
        method = (
            RandomForestClassifier if table["y"].dtype == pl.String else RandomForestRegressor
        )(2)
    model, answered = uc.fit(table, "y", method, cv=2, **options), set()
    arguments = calls(model, table[:7], tmp_path)
    for name in (name for name in dir(uc.Model) if name[0] != "_" and name != "plot"):
        with suppress(uc.InputError):
            if callable(member := getattr(model, name)):
                member(*arguments.get(name, ()))
            answered.add(name)
    for plot in KINDS:
        with suppress(uc.InputError):
            model.plot(plot, ax=Figure().subplots(), row=table[:1] if plot == "waterfall" else None)
            answered.add(plot)
    assert {"predict", "summary", "to_dict", "report", "evaluate"} <= answered
    assert ("waterfall" in answered) == ("explain" in answered and method != "knn")
