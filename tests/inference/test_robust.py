"""Robust errors, contrasts and margins, against statsmodels."""

import re

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from support import TESTS, as_classes, assert_close, from_r, mixed

import ucurve as uc

WAGES = from_r("wooldridge::wagepan")[:1600].select(
    "nr", "year", "lwage", "educ", "exper", "union", "hours", "black"
)
RIGHT = "educ + exper + I(exper**2) + C(black)"
PEERS = {
    "least squares": ("lwage", {}, smf.ols),
    "logit": ("union", {}, smf.logit),
    "poisson": ("hours", {"family": "poisson"}, smf.poisson),
}


def both(kind, se="cluster", right=RIGHT):
    target, options, peer = PEERS[kind]
    ours = uc.fit(WAGES, f"{target} ~ {right}", uc.Linear(se=se), group="nr", cv=None, **options)
    how = {"cov_type": "cluster", "cov_kwds": {"groups": WAGES["nr"].to_numpy()}}
    how = how if se == "cluster" else {"cov_type": "HC0"}
    how |= {} if peer is smf.ols else {"disp": False, "tol": 1e-12}
    return ours, peer(f"{target} ~ {right}", WAGES.to_pandas()).fit(**how)


# The peer puts categories first.
ORDER = [0, 2, 3, 4, 1]


@pytest.mark.parametrize("kind", PEERS)
@pytest.mark.parametrize("se", ["hc1", "cluster"])
def test_covariances_equal_statsmodels(tmp_path, kind, se):
    ours, theirs = both(kind, se)
    ours.save(tmp_path / "m")
    expected = theirs.cov_params().to_numpy()[np.ix_(ORDER, ORDER)] * (
        1600 / 1595 if se == "hc1" else 1
    )
    found = uc.load(tmp_path / "m").covariance.drop("term").to_numpy()
    np.testing.assert_allclose(found, expected, rtol=1e-6)
    assert_close(ours.coefficients["se"], np.sqrt(expected.diagonal()), 1e-7)


@pytest.mark.parametrize("classes", [2, 3])
def test_hc3_is_the_spread_of_one_newton_step_without_each_row(classes):
    table = as_classes(mixed(60, gaps=False), classes)
    X, y = sm.add_constant(table["a", "b"].to_numpy()), table["y"].rank("dense").to_numpy() - 1
    beta = (peer := sm.MNLogit(y, X)).fit(disp=False, tol=1e-13).params.ravel("F")
    steps = []
    for i, score in enumerate(peer.score_obs(beta)):
        steps.append(
            np.linalg.solve(sm.MNLogit(np.delete(y, i), np.delete(X, i, 0)).hessian(beta), score)
        )
    found = uc.fit(table, "y ~ a + b", uc.Linear(se="hc3"), cv=None).covariance.drop("term")
    assert_close(found, np.transpose(steps) @ steps, 1e-7)


@pytest.mark.parametrize("kind", PEERS)
def test_contrasts_and_tests_use_the_clustered_errors(kind):
    ours, theirs = both(kind)
    found = ours.contrast(["educ - 2 * exper", "C(black)[1] = 0.1", "-exper / (2 * I(exper**2))"])
    expected = theirs.t_test("educ - 2 * exper = 0, C(black)[T.1] = 0.1")
    assert_close(found["statistic"][:2], expected.tvalue, 1e-6)
    b, c = theirs.params.iloc[3:]
    gradient = np.array([0, 0, 0, -1 / (2 * c), b / (2 * c**2)])
    assert_close(
        found.row(2)[1:3], [-b / (2 * c), np.sqrt(gradient @ theirs.cov_params() @ gradient)], 1e-6
    )

    chi2 = theirs.wald_test(np.eye(5)[3:], scalar=True, use_f=False).statistic
    nested = ours.anova(both(kind, right="educ + C(black)")[0]).row(0, named=True)
    assert nested.get("chi2", 2 * nested.get("f", 0)) == pytest.approx(chi2, rel=1e-6)
    assert_close(ours.anova()["p"], ours.coefficients["p"][1:], 1e-9)


def test_a_terms_classical_test_is_that_of_dropping_it():
    table = mixed()
    full = uc.fit(table, "y ~ poly(a, 3) + colour + count", weights="w")
    for term, rest in {"colour": "poly(a, 3) + count", "poly(a, 3)": "colour + count"}.items():
        expected = full.anova(uc.fit(table, f"y ~ {rest}", weights="w"))
        assert_close(
            full.anova().filter(term=term)["df", "f", "p"], expected["df", "f", "p"], 1e-10
        )


@pytest.mark.parametrize("kind", ["logit", "poisson"])
def test_margins_equal_statsmodels(kind):
    ours, theirs = both(kind, right="C(black) + educ + exper")
    expected, found = theirs.get_margeff(dummy=True), ours.margins()
    assert found["term", "level"].rows() == [("C(black)", "1"), ("educ", None), ("exper", None)]
    np.testing.assert_allclose(found["estimate"], expected.margeff, rtol=1e-6)
    np.testing.assert_allclose(found["se"], expected.margeff_se, rtol=1e-5)


def test_margins_of_several_classes_equal_statsmodels():
    table = as_classes(mixed(gaps=False), 3)
    peer = sm.MNLogit(table["y"].to_numpy(), sm.add_constant(table["a", "b"].to_numpy()))
    expected = peer.fit(disp=False).get_margeff()
    found = uc.fit(table, "y ~ a + b", cv=None).margins()
    assert_close(
        found["estimate", "se"],
        np.column_stack([expected.margeff.ravel(), expected.margeff_se.ravel()]),
        1e-6,
    )


def test_a_margin_goes_through_every_term_that_uses_its_variable():
    formula = "lwage ~ exper * educ + I(exper^2) + log(exper + 1) + cut(hours, 3)"
    model = uc.fit(WAGES, formula, uc.Linear(se="hc1"), cv=None)
    educ, exper = WAGES["educ"].mean(), WAGES["exper"]
    slope = f"exper + {educ} * exper:educ + {2 * exper.mean()} * I(exper^2)"
    expected = model.contrast(f"{slope} + {(1 / (exper + 1)).mean()} * log(exper + 1)")
    found = model.margins()
    assert_close(found.filter(term="exper")["estimate", "se"], expected["estimate", "se"], 1e-7)
    bands = model.coefficients.filter(pl.col("term").str.starts_with("cut"))
    assert_close(found.filter(term="hours")["estimate", "se"], bands["estimate", "se"], 1e-10)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("edu - exper", "Did you mean 'educ'"),
        ("2 + 2", "names no"),
        ("educ +", "Can't read"),
        ("log(-educ)", "not defined"),
    ],
)
def test_a_contrast_that_means_nothing_is_refused(text, message):
    with pytest.raises(uc.InputError, match=message):
        uc.fit(WAGES, "lwage ~ educ + exper", cv=None).contrast(text)


def test_clustered_errors_are_near_the_bootstraps_and_need_groups():
    model = uc.fit(WAGES, "union ~ educ", uc.Linear(se="cluster"), group="nr")
    assert "clustered in 200 groups" in model.summary()
    assert model.bootstrap(40).table["se"][1] == pytest.approx(
        model.coefficients["se"][1], rel=0.35
    )
    with pytest.raises(uc.InputError, match="need several groups"):
        uc.fit(WAGES, "lwage ~ educ", uc.Linear(se="cluster"))


def test_models_side_by_side_escape_their_names():
    table = WAGES.rename({"exper": "<b>50%_&"})
    short, long = (uc.fit(table, f"lwage ~ educ{more}", cv=None) for more in ("", " + `<b>50%_&`"))
    found = uc.table({"short": short, "a $ b": long})
    first, errors = (line.split() for line in str(found).splitlines()[1:3])
    rows = [model.coefficients.row(1, named=True) for model in (short, long)]
    assert (first[0], [cell[-3:] for cell in first[1:]]) == ("educ", ["***", "***"])
    assert_close(
        [float(cell.strip("*")) for cell in first[1:]], [row["estimate"] for row in rows], 5e-3
    )
    assert_close([float(cell.strip("()")) for cell in errors], [row["se"] for row in rows], 5e-3)
    assert "&lt;b&gt;50%_&amp;" in found.to_html()
    assert r"\textless{}b\textgreater{}50\%\_\& &  & " in found.to_latex()
    assert r"a \$ b" in found.to_latex()


def test_the_guides_table_is_what_the_guide_computes():
    guide, names = (TESTS.parent / "docs/guides/paper.md").read_text(encoding="utf-8"), {}
    exec(re.search(r"```python\n(.*?)```", guide, re.DOTALL)[1], names)
    usual, clustered = (names[name].coefficients[1:8] for name in ("usual", "clustered"))
    for (term, estimate, se), robust in zip(
        usual["term", "estimate", "se"].rows(), clustered["se"], strict=True
    ):
        assert f"| `{term}` | {estimate:.4f} | {se:.4f} | {robust:.4f} |" in guide
