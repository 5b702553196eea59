"""The pairwise model: against dense linear algebra, and on truths that are known."""

from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logsumexp, softmax
from support import as_classes, as_family, assert_close, codes, mixed

import ucurve as uc
from ucurve.data.bases.bins import Bins
from ucurve.engines.workspace import Workspace
from ucurve.methods.pairwise import margins
from ucurve.methods.pairwise.bins import _search
from ucurve.methods.pairwise.path import grow
from ucurve.methods.pairwise.sweeps import SIZES


def crossed(n, seed=0):
    """:func:`mixed`, with two interactions."""
    table = mixed(n, seed)
    red, count = pl.col("colour") == "red", pl.col("count")
    return table.with_columns(y=pl.col("y") + 0.4 * pl.col("a") * count + red * (count - 2))


def at(table, knob, target="y", given=None, **settings):
    return uc.fit(table, target, uc.Pairwise(grid=[knob], **settings), cv=None, **given or {})


def test_values_fall_in_the_bins_that_numpy_finds():
    x = np.append(np.arange(-1, 40, 0.5), [-np.inf, np.inf, np.nan])
    for cuts in map(np.arange, np.arange(35.0)):
        found = np.empty(len(x), np.uint16)
        _search(cuts, x, found)
        assert found.tolist() == [*cuts.searchsorted(x[:-1]), len(cuts) + 1]


def pairs_of(model):
    return [set(term.split(":")) for term in model.terms["term"] if ":" in term]


def rmse(model, X, truth):
    return np.sqrt(np.mean((model.predict(X) - truth) ** 2))


# The solver


def converged(table, given, named=((0, 2), (2, 3), (0, 1, 3))):
    """A fit with some interactions that has been left to settle, and its sample."""
    sample = at(table, 0, given=given | {"weights": "w"})._training.source.sample
    prepared = uc.Pairwise().prepare(Workspace.whole(sample))
    rows = prepared.space.everything
    (fit,) = grow(prepared.start(prepared.training(rows)), np.array([len(named)]), named, 3)
    fit.settle(2_000, 1e-20)
    return fit, sample


def dense_priors(fit, k):
    """Each part's size, and its prior covariance between rows: about a free level, over φ."""
    binned, prior, own, found = fit.curves.binned, fit.curves.prior, fit.curves.fits[k], []
    for lines in fit.lines:
        Z = next(lines.prior.chunks(binned))[1]
        found.append((lines.fits[k].sizes[0], Z.T @ Z))
    for j, bins in enumerate(binned.bins.codes):
        span = binned.bins.span(j)
        if prior.is_category[j]:
            found.append((own.sizes[j, 1], 1.0 * (bins[:, None] == bins)))
            continue
        smooth, seen = prior.basis[:, span][:, bins], bins < binned.axes[j].size - 1
        walked = np.append(0, np.cumsum(prior.steps[span]))[bins]
        centring = np.diag(1.0 * seen) - np.outer(seen, seen * fit.w[k]) / (seen @ fit.w[k])
        walk = centring @ np.minimum(walked[:, None], walked) @ centring.T
        found += [(own.sizes[j, 0], smooth.T @ smooth), (own.sizes[j, 1], walk)]
    for term in fit.interactions:
        size, roughness = term.fits[k].state[0], term.fits[k].roughness
        columns = [(m.basis[m.groups[binned.bins.codes[m.axis]]], m) for m in term.margins]
        kernels = [Z * m.variances[r] @ Z.T for (Z, m), r in zip(columns, roughness, strict=False)]
        found.append((size, np.prod(kernels, axis=0)))
    return found


@pytest.mark.parametrize("rough", "ab")
def test_each_side_of_a_table_has_its_own_roughness(rough):
    rng = np.random.default_rng(0)
    steps, line = rng.integers(20, size=2_000), rng.uniform(-1, 1, 2_000)
    y = rng.normal(size=20)[steps] * line + 0.3 * rng.normal(size=2_000)
    table = pl.DataFrame({"a": steps, "b": line} if rough == "a" else {"a": line, "b": steps})
    (term,) = converged(table.with_columns(y=y, w=1.0), {}, [(0, 1)])[0].interactions
    powers = dict(zip("ab", margins._ROUGHNESS[term.fits[0].roughness], strict=False))
    assert powers.pop(rough) == min(margins._ROUGHNESS)
    assert list(powers.values()) == [max(margins._ROUGHNESS)]


@pytest.mark.parametrize("response", ["gaussian", "poisson", "gamma", "binomial", 2, 3])
def test_backfitting_reaches_the_mode_of_a_dense_gaussian_process(response):
    table, given = crossed(240), {}
    if isinstance(response, int):
        table = as_classes(table, response)
    elif response != "gaussian":
        table, given = as_family(table, response)
    fit, sample = converged(table, given)
    y, w, n = sample.y, sample.w * sample.mean_weight / fit.likelihood.total, len(sample)
    w = sample.w / n if isinstance(response, int) else w
    K = [sum(size * each for size, each in dense_priors(fit, k)) for k in range(len(fit.null))]

    def working(eta):  # The textbook's slopes and weights.
        if response == 3:
            p = softmax(eta, axis=0)
            return w * (p - (y == np.arange(3)[:, None])), w * p * (1 - p)
        mean = {"gaussian": eta, "poisson": np.exp(eta), "gamma": np.exp(eta)}.get(response)
        mean = expit(eta) if mean is None else mean
        curvature = {"gaussian": 1, "poisson": mean, "gamma": 1}.get(response, mean * (1 - mean))
        return w * (mean - y) / (mean if response == "gamma" else 1), w * curvature + 0 * eta

    eta, offset = np.zeros_like(fit.eta) + fit.null[:, None], sample.offset
    for _, k in product(range(60), range(len(eta))):
        slope, weight = (each[k] for each in working(eta if offset is None else eta + offset))
        system = np.pad(K[k] + np.diag(1 / weight), (0, 1), constant_values=1)
        system[-1, -1] = 0
        solution = np.linalg.solve(system, np.append(eta[k] - slope / weight, 0))
        eta[k] = K[k] @ solution[:-1] + solution[-1]
    found = fit.eta + fit.null[:, None]
    if response == 3:
        found, eta = found - logsumexp(found, axis=0), eta - logsumexp(eta, axis=0)
    assert_close(found, eta, 1e-6)


def test_a_size_has_the_mean_cost_under_the_dense_marginal_likelihood():
    fit, _ = converged(crossed(240), {})
    (r, w, dispersion, kept, odds), priors = fit.residuals()[0], dense_priors(fit, 0)
    centring = np.eye(len(w)) - np.sqrt(np.outer(w, w)) / w.sum()
    # Not the interactions, whose evidence takes their columns as orthogonal.
    for size, K in priors[:-3]:
        partial = np.sqrt(kept * w) * (r / kept + size * K @ (w * r))
        information = centring @ (kept * np.sqrt(np.outer(w, w)) * K) @ centring
        variances, axes = np.linalg.eigh(information)
        scaled = np.outer(SIZES / variances.sum(), variances.clip(0))
        cost = np.log1p(scaled).sum(axis=1)
        evidence = (scaled / (1 + scaled)) @ (centring @ partial @ axes) ** 2 / dispersion - cost
        mean = softmax(evidence / 2 + np.log(np.where(SIZES, 1, odds))) @ cost
        expected = np.exp(np.interp(mean, cost[1:], np.log(SIZES[1:]))) * min(mean / cost[1], 1)
        assert size * variances.sum() == pytest.approx(expected, rel=1e-5)


def test_a_model_does_not_depend_on_the_other_knobs_of_its_grid():
    table, grid = crossed(200), [0, 3, 4, 5, 7]
    path = uc.fit(table, "y", uc.Pairwise(grid=grid), cv=None)
    alone = [at(table, knob) for knob in grid]
    assert all(len(pairs_of(model)) <= knob for model, knob in zip(alone, grid, strict=True))
    assert len(set(path.curve["train"])) > 2
    assert_close(path.curve["train"], [model.figures["train"] for model in alone], 1e-12)


def test_an_axis_puts_cuts_gaps_and_unseen_levels_in_their_bins():
    number = Bins(4, cuts=np.array([1.0, 2.0]))
    assert number.positions(np.array([-9, 1, 1.5, 2, 9, np.nan])).tolist() == [0, 0, 1, 1, 2, 3]
    category = Bins(3, groups=np.array([1, 2, 0]))
    assert category.positions(np.array([0, 1, 2, -1, np.nan])).tolist() == [1, 2, 0, 2, 2]


# What it finds


@pytest.mark.parametrize("classes", [False, True])
def test_it_finds_planted_pairs_among_30_predictors(classes):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(3_000, 30))
    x = X.T
    eta = x[0] + np.sin(2 * x[1]) + x[3] * x[7] + np.sign(x[10]) * np.cos(2 * x[21])
    eta += 2 * ((x[0] > 0) & (x[29] > 0.5))
    y = rng.random(len(X)) < expit(eta) if classes else eta + rng.normal(size=len(X))
    found = pairs_of(at(X, 3, y))
    assert all(pair in found for pair in ({"x3", "x7"}, {"x10", "x21"}, {"x0", "x29"}))


def test_pairs_cost_under_2_percent_where_the_truth_is_additive_or_noise():
    rng = np.random.default_rng(2)
    X, new = rng.normal(size=(1_500, 10)), rng.normal(size=(5_000, 10))
    noise = rng.normal(size=len(X))

    def truth(X):
        return np.sin(2 * X[:, 0]) + X[:, 1] ** 2 / 2 + X[:, 2]

    ours, additive = (uc.fit(X, truth(X) + noise, name, cv=3) for name in ("pairwise", "additive"))
    assert 1 + rmse(ours, new, truth(new)) ** 2 < 1.02 * (1 + rmse(additive, new, truth(new)) ** 2)
    assert 1 + rmse(uc.fit(X, noise, "pairwise", cv=3), new, 0) ** 2 < 1.02


def test_a_curve_follows_a_sharp_step_and_stays_level_beyond_its_data():
    rng = np.random.default_rng(3)
    x, new = rng.uniform(0, 1, (2_000, 1)), np.array([[0.39], [0.41], [1], [50], [0], [-50]])
    model = at(x, 0, 3 * (x[:, 0] > 0.4) + x[:, 0] + 0.2 * rng.normal(size=len(x)))
    with pytest.warns(uc.UcurveWarning, match="goes on level"):
        found = model.predict(new)
    assert found[:2] == pytest.approx([0.39, 3.41], abs=0.15)
    assert (found[2], found[4]) == (found[3], found[5])


def test_hundreds_of_levels_have_their_own_effects_and_slopes():
    rng = np.random.default_rng(4)
    shop, x = rng.integers(0, 200, 8_000), rng.uniform(-1, 1, 8_000)
    mean = rng.normal(size=200)[shop] + rng.normal(size=200)[shop] * x
    table = pl.DataFrame({"shop": shop.astype(str), "x": x, "y": mean + rng.normal(size=len(x))})
    model = at(table[:6_000], 1)
    # With 30 rows a shop, its mean and slope alone have an error of √(2/30) = 0.26.
    assert rmse(model, table[6_000:], mean[6_000:]) < 0.33
    # A new shop gets the average of what the training rows' shops would.
    average = model.predict(table[:6_000].with_columns(x=0.5)).mean()
    assert model.predict({"shop": ["new"], "x": [0.5]}) == pytest.approx(average)


@pytest.mark.parametrize(("n", "p"), [(40, 5), (60, 300)])
def test_it_beats_the_mean_on_few_rows_and_on_more_columns_than_rows(n, p):
    errors = []
    for rng in map(np.random.default_rng, range(6)):
        X, new = rng.normal(size=(n, p)), rng.normal(size=(1_000, p))
        model = uc.fit(X, 2 * X[:, 0] + rng.normal(size=n), "pairwise", cv=3)
        errors.append(rmse(model, new, 2 * new[:, 0]))
    assert np.mean(errors) < 1  # The mean's is 2.
    assert max(errors) < 2


def test_a_rare_class_gets_probabilities_that_beat_its_share():
    def excess(true, p):
        return np.mean(true * np.log(true / p) + (1 - true) * np.log((1 - true) / (1 - p)))

    shares = []
    for rng in map(np.random.default_rng, range(10)):  # Each has about 15 events, so luck matters.
        X, new = rng.normal(size=(2_000, 6)), rng.normal(size=(20_000, 6))
        y, true = rng.random(len(X)) < expit(1.5 * X[:, 0] - 6), expit(1.5 * new[:, 0] - 6)
        p = uc.fit(X, y, "pairwise", cv=3).predict_proba(new)[:, 1]
        shares.append(excess(true, p) / excess(true, y.mean()))
    assert np.mean(shares) < 1 / 2


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_few_rows_with_most_of_the_weight_are_not_taken_for_all_the_noise(family):
    rng = np.random.default_rng(8)
    X, w = rng.normal(size=(600, 6)), np.exp(3 * rng.normal(size=600))
    mean = np.exp(np.sin(2 * X[:, 0]) / 2)
    y = rng.poisson(w * mean) / w if family == "poisson" else mean + rng.normal(size=600) / w**0.5
    model = at(X, 0, y, {"weights": w, "family": family})
    assert rmse(model, X, mean) < mean.std() / 3


def test_an_exact_or_constant_target_and_a_constant_column_do_no_harm():
    table = mixed(gaps=False).with_columns(same=1.0, one=pl.lit("level"))
    assert_close(
        at(table.with_columns(y=pl.col("count") ** 2), 4).predict(table), table["count"] ** 2, 1e-3
    )
    separated = table.with_columns(y=pl.col("a") > 0)
    assert at(separated, 4).predict(table).tolist() == separated["y"].to_list()


def test_a_main_effect_is_what_the_predictions_do_on_average():
    table = crossed(300).drop("w")
    model = at(table, 4)
    effects = model.effects(points=6).filter(term="count")
    averages = [model.predict(table.with_columns(count=x)).mean() for x in effects["x"]]
    assert_close(np.diff(effects["effect"]), np.diff(averages), 1e-9)
    surface = model.effects(points=24).filter(pl.col("term").is_in(["count:colour"]))
    rows = surface.select(count="x", colour="level2", a=0.0, b=0.0, flag=pl.lit("no"))

    def interaction(values):
        return np.diff(np.diff(np.reshape(values, (6, 3)), axis=0))

    assert_close(interaction(surface["effect"].to_numpy()), interaction(model.predict(rows)), 1e-9)


# The log link


def test_a_log_link_finds_a_product_with_no_pair_and_is_capped():
    rng = np.random.default_rng(7)
    X = rng.uniform(0, 1, (1_000, 3))
    X = X[X.sum(axis=1) < 2]
    mean = np.exp(1.5 * X.sum(axis=1))
    y = mean * rng.gamma(50, 1 / 50, len(X))
    model = at(X, 0, y, link="log")
    assert model.method == "pairwise-log"
    assert rmse(model, X, mean) < rmse(at(X, 0, y), X, mean) / 2
    assert model.predict(X.max(axis=0)[None])[0] == pytest.approx(model.predict(X).max())


@pytest.mark.parametrize(
    ("table", "given", "message"),
    [
        (mixed(), {}, "never negative"),
        (as_classes(mixed(), 2), {}, "not for classes"),
        (mixed().with_columns(pl.col("y").abs()), {"offset": "w"}, "offset is added"),
    ],
)
def test_a_log_link_is_refused_where_it_has_no_meaning(table, given, message):
    with pytest.raises(uc.InputError, match=message):
        at(table, 0, given=given, link="log")


def test_a_family_with_a_log_link_is_not_fitted_twice():
    table, given = as_family(mixed(), "poisson")
    result = uc.compare(table, "y", ["pairwise", "pairwise-log"], cv=3, **given)
    assert list(result.models) == ["pairwise"]
    plain, log = (at(table, 1, given=given, link=link).predict(table) for link in (None, "log"))
    assert plain.tolist() == log.tolist()


# Pairs by name


def test_named_pairs_and_a_formulas_interactions_are_in_every_model(tmp_path):
    table = crossed(200)
    model = uc.fit(table, "y ~ a + b * flag + count + colour", uc.Pairwise(pairs="a:colour"), cv=3)
    assert model.curve["knob"].to_list() == [2, 4, 8, 10]
    assert pairs_of(model)[:2] == [{"a", "colour"}, {"b", "flag"}]
    assert {"a", "count"} in pairs_of(model)
    assert "edge" not in codes(model.at(2))
    model.save(tmp_path / "m")
    assert uc.load(tmp_path / "m")._fit.method == uc.Pairwise(pairs=[("a", "colour")])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"pairs": [("a", "color")]}, "no predictor 'color'.*colour"),
        ({"pairs": ["a", "b"]}, "'a' is not a pair"),
        ({"pairs": [("a", "a")]}, "is not a pair"),
        ({"pairs": 3}, "The grid says how many"),
        ({"pairs": ["a:b"]}, "counts the 1 that are named"),
        ({"pairs": ["a:b:count"], "order": 2}, "is not a pair of"),
        ({"pairs": ["a:b:count:flag"]}, "is not a pair or triple"),
        ({"order": 4}, "order"),
        ({"link": "logit"}, "no link 'logit'"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(uc.InputError, match=f"(?s){message}"):
        at(mixed(), 0, **settings)


def test_a_formula_with_no_predictor_is_refused():
    with pytest.raises(uc.InputError, match="needs a predictor"):
        at(mixed(), 0, "y ~ 1")


def test_the_command_line_takes_pairs_and_directions(ucurve):
    crossed(150).write_csv("t.csv")
    settings = "--set", "pairs=a:flag", "--set", "monotone=b=1,count=1"
    run = ucurve("fit", "t.csv", "--target", "y", "--method", "pairwise", *settings, "--out", "o")
    assert run.code == 0
    assert "a:flag" in run.out
    expected = uc.Pairwise(pairs=["a:flag"], monotone={"b": 1, "count": 1})
    assert uc.load("o")._fit.method == expected
