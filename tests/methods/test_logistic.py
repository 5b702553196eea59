from itertools import combinations

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression
from support import assert_close, cases, codes, gaussian, path_of, r_names, table_of

import ucurve as uc
from ucurve.engines.newton import penalised


def classified(n, p, classes, seed=0):
    X = gaussian(n, p, seed)[0]
    rng = np.random.default_rng(seed)
    return X, np.argmax(
        X[:, :3] @ rng.normal(size=(3, classes)) + rng.gumbel(size=(n, classes)), axis=1
    )


@cases("logistic", kind="glm")
def test_reference_glm(case):
    table, expected = table_of(case), case["expected"]
    model = uc.fit(table, case["formula"], positive=case["positive"])
    found = model.coefficients
    assert r_names(found["term"]) == expected["names"]
    for ours, theirs in (("estimate", "coef"), ("se", "se"), ("statistic", "z"), ("p", "p")):
        assert_close(found[ours], expected[theirs], 1e-8, ours)
    assert_close(found["low", "high"], expected["wald_ci"], 1e-8)
    assert_close(found["odds_ratio"].log(), expected["coef"], 1e-8)
    for name in ("deviance", "null_deviance", "df_residual", "loglik", "aic", "bic"):
        assert_close(model.statistics[name], expected[name], 1e-8, name)
    assert_close(
        [model.figures["aic"], model.figures["bic"]], [expected["aic"], expected["bic"]], 1e-8
    )
    assert np.mean(model.predict(table) != table[case["target"]].to_numpy()) == pytest.approx(
        expected["train_error"]
    )
    band = model.predict_interval(case["new"], kind="confidence")
    assert_close(band["logit"], expected["new"]["link"], 1e-8)
    assert_close(band["se"], expected["new"]["link_se"], 1e-8)
    assert_close(model.predict_proba(case["new"])[:, 1], expected["new"]["prob"], 1e-8)
    assert "separation" not in codes(model)


@cases("logistic", kind="glmnet_binomial")
def test_reference_glmnet(case):
    table, expected, cv = table_of(case), case["expected"], case["folds"]["ids"]
    grid = case["lambda"]
    method = uc.Lasso(grid=grid) if case["alpha"] else uc.ElasticNet(grid=grid, l1_ratio=0)
    model = uc.fit(table, case["target"], method, cv=cv)
    assert_close(path_of(model), expected["coef"], 1e-6)
    assert np.count_nonzero(path_of(model)[:, 1:], axis=1).tolist() == expected["nonzero"]
    assert_close(model.curve["deviance"], expected["deviance"], 1e-6)
    assert_close(2 * model.curve["cv"], expected["cvm_unclipped"], 1e-6)
    assert model.knob == expected["lambda_min"]
    assert uc.fit(table, case["target"], method, cv=cv, select="1se").knob == expected["lambda_1se"]
    errors = uc.fit(table, case["target"], method, cv=cv, loss="misclassification").curve["cv"]
    assert_close(errors, expected["cv_error_rate"], 1e-12)


@cases("logistic", kind="multinomial")
def test_reference_multinomial(case):
    table, expected = table_of(case), case["expected"]
    model = uc.fit(table, case["target"])
    assert model.coefficients["class"].unique(maintain_order=True).to_list() == expected["classes"]
    assert_close(model.coefficients["estimate"], np.ravel(expected["coef"]), 1e-5)
    assert_close(model.coefficients["se"], np.ravel(expected["se"]), 1e-5)
    assert_close(
        [model.statistics[k] for k in ("deviance", "aic")],
        [expected["deviance"], expected["aic"]],
        1e-5,
    )
    assert_close(model.predict_proba(table[:5]), expected["first_rows_prob"], 1e-5)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("p", [5, 100])
def test_ridge_equals_scikit_learn(classes, p):
    X, y = classified(60, p, classes)
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    model = uc.fit(X, y, uc.Ridge(grid=[30, 1]), task="classification", cv=3)
    for penalty in (30, 1):
        peer = LogisticRegression(C=1 / penalty, solver="newton-cholesky", tol=1e-12).fit(Z, y)
        assert_close(model.at(penalty).predict_proba(X), peer.predict_proba(Z), 1e-7)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("p", "a"), [(8, 1), (200, 1), (200, 0.5)])
def test_every_sparse_fit_meets_the_kkt_conditions(classes, p, a):
    X, y = classified(70, p, classes)
    model = uc.fit(X, y, uc.ElasticNet(l1_ratio=a, unpenalised="x4"), task="classification", cv=3)
    assert "not-converged" not in codes(model)
    Z, factors = (X - X.mean(axis=0)) / X.std(axis=0), np.arange(p) != 4
    for penalty, row in zip(model.curve["knob"], path_of(model), strict=True):
        B = row.reshape(-1, p + 1)
        logits = B[:, 0] + X @ B[:, 1:].T
        residuals = (
            (y[:, None] - expit(logits)) if classes == 2 else np.eye(3)[y] - softmax(logits, axis=1)
        )
        beta = B[:, 1:] * X.std(axis=0)
        gradient = residuals.T @ Z / 70 - penalty * (1 - a) * factors * beta
        assert (np.abs(gradient) <= penalty * a * factors + 1e-7).all()
        assert np.abs(gradient - penalty * a * factors * np.sign(beta))[beta != 0].max() < 1e-7


def test_single_precision_lets_no_term_past_the_greatest_penalty(monkeypatch):
    monkeypatch.setattr(penalised, "_LARGE", 0)
    for rng in map(np.random.default_rng, range(8)):
        X = rng.normal(size=(2000, 8))
        y = rng.poisson(np.exp(6 + 3 * X[:, 0]))
        path = path_of(uc.fit(X, y, uc.Lasso(unpenalised=["x0"]), family="poisson", cv=None))
        assert np.flatnonzero(path[0]).tolist() == [0, 1]


def test_a_large_lasso_in_single_precision_agrees_with_double(monkeypatch):
    X, y = classified(600, 11, 2)
    double = uc.fit(X, y, "lasso", task="classification", cv=3)
    monkeypatch.setattr(penalised, "_LARGE", 0)
    single = uc.fit(X, y, "lasso", task="classification", cv=3)
    assert not np.array_equal(path_of(single), path_of(double))
    assert_close(path_of(single), path_of(double), 1e-5)  # Single precision keeps about six digits.
    assert_close(single.curve["cv"], double.curve["cv"], 1e-5)


def test_best_subset_by_deviance_equals_enumeration_or_is_marked():
    X, y = classified(80, 7, 2)
    X[:, 6] = X[:, 0] + X[:, 1] + 0.5 * X[:, 6]
    curve = uc.fit(X, y, "best-subset", cv=None).curve
    for size, deviance in curve["knob", "deviance"][1:].rows():
        fits = (
            sm.Logit(y, sm.add_constant(X[:, s])).fit(disp=0) for s in combinations(range(7), size)
        )
        assert_close(deviance, min(-2 * each.llf for each in fits), 1e-8)
    assert curve["proven"].all()
    assert "not-proven" in codes(uc.fit(X, y, uc.BestSubset(budget=1000), cv=None))


def test_stepwise_ends_where_no_move_lowers_aic():
    X, y = classified(150, 6, 2)
    model = uc.fit(X, y, "stepwise", cv=None)
    chosen = {int(term[1:]) for term in model.selected}

    def aic(columns):
        return sm.Logit(y, np.column_stack([np.ones(150), X[:, sorted(columns)]])).fit(disp=0).aic

    assert_close(model.steps["aic"][-1], aic(chosen), 1e-8)
    assert all(aic(chosen ^ {j}) > aic(chosen) for j in range(6))


def test_partial_separation_names_the_term_and_withholds_its_p_value():
    model = uc.fit({"x": [0, 0, 0, 0, 1, 1, 1], "y": [0, 1, 0, 1, 1, 1, 1]}, "y", cv=None)
    (note,) = model.warnings
    assert (note.code, note.columns) == ("separation", ("x",))
    assert "Ridge" in note.message
    assert model.coefficients["p"].is_null().to_list() == [False, True]
    low, high = model.predict_proba({"x": [0, 1]})[:, 1]
    assert 0.45 < low < 0.6 < 0.9 < high < 0.999


def test_complete_separation_blames_the_term_that_does_it_alone():
    X = gaussian(40, 3)[0]
    model = uc.fit(X, X[:, 1] > 0.1)
    assert [(n.code, n.columns) for n in model.warnings] == [
        ("leak", ("x1",)),
        ("separation", ("x1",)),
    ]
    assert model.coefficients["p"].null_count() == 4
    assert model.figures["cv"] < 0.3


def test_separation_in_a_fold_alone_is_noted_and_spoils_no_p_value():
    X, y = classified(60, 3, 2)
    rare = np.isin(np.arange(60), [*np.flatnonzero(y)[:5], np.flatnonzero(y == 0)[0]])
    model = uc.fit({"x": X[:, 0], "rare": rare, "y": y}, "y")
    (note,) = model.warnings
    assert (note.columns, note.message[:13]) == (("rare",), "In some folds")
    assert model.coefficients["p"].null_count() == 0


def test_the_likelihood_ratio_test_equals_statsmodels():
    X, y = classified(90, 3, 3)
    table = {"a": X[:, 0], "b": X[:, 1], "y": y.astype(str)}
    small, large = (sm.MNLogit(y, sm.add_constant(X[:, :k])).fit(disp=0) for k in (1, 2))
    test = uc.fit(table, "y ~ a").anova(uc.fit(table, "y ~ a + b"))
    assert_close(test["chi2", "df"].row(0), [2 * (large.llf - small.llf), 2], 1e-8)


def test_the_additive_model_finds_a_curved_logit():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (3000, 3))
    truth = expit(2 * np.sin(3 * X[:, 0]) + X[:, 1])
    model = uc.fit(X, rng.random(3000) < truth, "additive", cv=3)
    assert np.abs(model.predict_proba(X)[:, 1] - truth).mean() < 0.025
    curved, line, nothing = model.terms["df"]
    assert curved > 3 > line > 0.9 > nothing
