"""Sweeps of backfitting: each term in turn is fitted to what the others leave.

A term has a Gaussian prior whose variance is a ``size`` times the dispersion φ. The size is set
anew in each sweep, from the term's evidence: its marginal likelihood at each of ``SIZES``, on its
partial residuals. Twice the log of that is fit/φ − cost, where the cost is a log determinant.

The kernels update the working residuals ``r`` in place, and keep their weighted mean at zero.
Those that read the rows take the terms from ``start`` to ``stop``.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from ucurve.methods.pairwise.bins import BinCodes, Cells
from ucurve.methods.pairwise.priors import CurvePrior, LinePrior
from ucurve.numerics.arrays import Floats, Ints
from ucurve.numerics.kernel import inner_kernel, inner_summing_kernel, summing_kernel

# In units of 1 over the term's total information, so that the least is worth 0.1 df.
SIZES = np.append(0, np.geomspace(0.1, 1e8, 31))
_LANES, _LOG_RATIO = len(SIZES), np.log(SIZES[2] / SIZES[1])
# A running product is turned into its log before it can overflow.
_LARGE = 1e250
# A coefficient's cost, and the share of its fit that it keeps, by its information and the size.
_OCTAVES = np.outer(0.5 ** np.arange(48), SIZES)
_COSTS, _FITS = np.log1p(_OCTAVES), _OCTAVES / (1 + _OCTAVES)

Bases: TypeAlias = tuple[Floats, Floats, Floats]


class Residuals(NamedTuple):
    """The working residuals ``r`` and weights ``w`` of one linear predictor.

    The other terms have fitted some of the noise, so that only a share ``kept`` of any term's
    information is left in the residuals. The evidence allows for that. Beforehand, a size of 0 has
    these ``odds`` against each other size.
    """

    r: Floats
    w: Floats
    dispersion: float
    kept: float
    odds: float


class LineFit(NamedTuple):
    """The lines of one linear predictor, by their coefficients on the principal components."""

    information: Floats
    coefficients: Floats
    sizes: Floats
    df: Floats


class CurveFit(NamedTuple):
    """The curves of one linear predictor, in the layout of their :class:`BinCodes`.

    A curve is its ``smooth`` coefficients on their basis, plus its ``rough`` values, plus any
    ``correction`` that keeps it monotone. ``sizes`` and ``df`` have a column for each of the two.
    """

    weight: Floats
    information: Floats
    smooth: Floats
    rough: Floats
    correction: Floats
    sizes: Floats
    df: Floats


class TablePrior(NamedTuple):
    """An interaction's three margins' bases, and their transposes. A pair's third is [[1]].

    A coefficient's prior variance is the product of its margins' ``variances``, each of which has a
    row for each roughness. ``kernels`` has each margin's squared covariances between its bins.
    The bases have ``redundancy`` columns for each dimension.
    """

    bases: Bases
    transposes: Bases
    variances: Bases
    kernels: Bases
    redundancy: float


class TableFit(NamedTuple):
    """An interaction in one linear predictor. ``state`` has its size and df."""

    roughness: Ints
    weight: Floats
    information: Floats
    coefficients: Floats
    correction: Floats
    state: Floats


@summing_kernel
def centre(r: Floats, w: Floats) -> tuple[float, float]:
    """Give r a weighted mean of zero. Returns the sums of (w·r)² and of w."""
    weight, total, squares = 0.0, 0.0, 0.0
    for i in range(len(r)):
        weight += w[i]
        total += w[i] * r[i]
    for i in range(len(r)):
        r[i] -= total / weight
        squares += (w[i] * r[i]) ** 2
    return squares, weight


# The size of a prior


@inner_kernel
def _typical_size(
    fit: Floats, cost: Floats, information: float, res: Residuals
) -> tuple[float, float, float]:
    """The size whose cost is the posterior mean of the costs, its df, and the best evidence.

    Degrees of freedom are the slope of the cost in the log of the size.
    """
    best, dispersion = 0.0, res.dispersion
    for k in range(_LANES):
        best = max(best, (fit[k] - fit[0]) / dispersion - cost[k])
    total, mean, df = res.odds * np.exp(-best / 2), 0.0, 0.0
    for k in range(1, _LANES):
        odds = np.exp(((fit[k] - fit[0]) / dispersion - cost[k] - best) / 2)
        above = min(k + 1, _LANES - 1)
        total += odds
        mean += odds * cost[k]
        df += odds * (cost[above] - cost[k - 1]) / ((above - k + 1) * _LOG_RATIO)
    mean, k = mean / total, 0
    while k < _LANES - 2 and cost[k + 1] <= mean:
        k += 1
    part = min((mean - cost[k]) / (cost[k + 1] - cost[k]), 1.0)
    size = SIZES[k] * np.exp(part * _LOG_RATIO) if k else part * SIZES[1]
    return size / information, df / total, best


@inner_kernel
def _flush(product: Floats, cost: Floats) -> None:
    for k in range(_LANES):
        cost[k] += np.log(product[k])
        product[k] = 1.0


@inner_summing_kernel
def _size_of_ridge(
    gradient: Floats, information: Floats, beta: Floats, res: Residuals
) -> tuple[float, float, float]:
    """The prior size of independent coefficients."""
    total = 0.0
    for d in information:
        total += res.kept * d
    if not total > 0:
        return 0.0, 0.0, 0.0
    fit, cost, product = np.zeros(_LANES), np.zeros(_LANES), np.zeros(_LANES)
    product[:] = 1.0
    for j in range(len(beta)):
        d = res.kept * information[j]
        square, share = (gradient[j] + d * beta[j]) ** 2 / total, d / total
        for k in range(_LANES):
            factor = 1 + SIZES[k] * share
            fit[k] += SIZES[k] * square / factor
            product[k] *= factor
        if product[-1] > _LARGE:
            _flush(product, cost)
    _flush(product, cost)
    return _typical_size(fit, cost, total, res)


@inner_summing_kernel
def _size_of_walk(
    W: Floats, G: Floats, f: Floats, steps: Floats, res: Residuals
) -> tuple[float, float, float]:
    """The prior size of a random walk with a free level, by the Kalman information filter."""
    weight, before, total = 0.0, 0.0, 0.0
    for b in range(len(W)):
        weight += res.kept * W[b]
    for b in range(len(W) - 1):
        before += res.kept * W[b]
        total += steps[b] * before * (1 - before / weight)
    if not total > 0:
        return 0.0, 0.0, 0.0
    fit, cost, product = np.zeros(_LANES), np.zeros(_LANES), np.zeros(_LANES)
    precision, pull = np.zeros(_LANES), np.zeros(_LANES)
    product[:] = 1.0
    for b in range(len(W)):
        d, step = res.kept * W[b], steps[b] / total
        z = G[b] + d * f[b]
        for k in range(_LANES):
            P, m, q = precision[k] + d, pull[k] + z, SIZES[k] * step
            shrink = 1 / (1 + q * P)
            fit[k] += q * m * m * shrink
            product[k] *= 1 + q * P
            precision[k], pull[k] = P * shrink, m * shrink
        if product[-1] > _LARGE:
            _flush(product, cost)
    for k in range(_LANES):
        fit[k] += pull[k] ** 2 / precision[k]
        product[k] *= precision[k] / weight
    _flush(product, cost)
    return _typical_size(fit, cost, total, res)


@inner_summing_kernel
def _size_of_levels(W: Floats, G: Floats, f: Floats, res: Residuals) -> tuple[float, float, float]:
    """The prior size of independent effects about a free level."""
    weight, total = 0.0, 0.0
    for b in range(len(W)):
        weight += res.kept * W[b]
    for b in range(len(W)):
        total += res.kept * W[b] * (1 - res.kept * W[b] / weight)
    if not total > 1e-12 * weight:
        return 0.0, 0.0, 0.0
    fit, cost, product = np.zeros(_LANES), np.zeros(_LANES), np.zeros(_LANES)
    precision, pull = np.zeros(_LANES), np.zeros(_LANES)
    product[:] = 1.0
    for b in range(len(W)):
        d = res.kept * W[b]
        z = G[b] + d * f[b]
        for k in range(_LANES):
            q = SIZES[k] / total
            shrink = 1 / (1 + q * d)
            fit[k] += q * z * z * shrink
            product[k] *= 1 + q * d
            precision[k] += d * shrink
            pull[k] += z * shrink
        if product[-1] > _LARGE:
            _flush(product, cost)
    for k in range(_LANES):
        fit[k] += pull[k] ** 2 / precision[k]
        product[k] *= precision[k] / weight
    _flush(product, cost)
    return _typical_size(fit, cost, total, res)


# One term's update. W and G hold each bin's sums of w and of w·r.


@inner_summing_kernel
def _ridge_step(gradient: Floats, information: Floats, beta: Floats, size: float) -> Floats:
    """The step to the best coefficients, if their columns were orthogonal."""
    step = np.zeros(len(beta))
    for j in range(len(beta)):
        step[j] = (size * gradient[j] - beta[j]) / (1 + size * information[j])
    return step


@inner_summing_kernel
def _take_step(
    step: Floats, gradient: Floats, beta: Floats, size: float, W: Floats, change: Floats
) -> None:
    """Move β as far along a step as is best, and scale and centre its ``change`` to match."""
    slope = curvature = 0.0
    for j in range(len(beta)):
        slope += step[j] * (size * gradient[j] - beta[j])
        curvature += step[j] ** 2
    length = _line_search(slope, curvature, size, W, change)
    for j in range(len(beta)):
        beta[j] += length * step[j]


@inner_summing_kernel
def _line_search(slope: float, curvature: float, size: float, W: Floats, change: Floats) -> float:
    """The best length of a step whose prior has this curvature. Scales and centres its change."""
    weight, mean = 0.0, 0.0
    for b in range(len(W)):
        weight += W[b]
        mean += W[b] * change[b]
    mean /= weight
    for b in range(len(W)):
        curvature += size * W[b] * (change[b] - mean) ** 2
    length = slope / curvature if curvature > 0 else 0.0
    for b in range(len(W)):
        change[b] = length * (change[b] - mean)
    return length


@inner_summing_kernel
def _fit_walk(W: Floats, G: Floats, f: Floats, steps: Floats, size: float, new: Floats) -> None:
    """Write the walk's posterior mean: a filter forward, and a smoother back."""
    shrink, precision, pull = np.zeros(len(W)), 0.0, 0.0
    for b in range(len(W)):
        precision += W[b]
        new[b] = pull + G[b] + W[b] * f[b]
        shrink[b] = 1 / (1 + size * steps[b] * precision)
        precision, pull = precision * shrink[b], new[b] * shrink[b]
    value = pull / precision
    for b in range(len(W) - 1, -1, -1):
        new[b] = value = (value + size * steps[b] * new[b]) * shrink[b]


@inner_summing_kernel
def _fit_levels(W: Floats, G: Floats, f: Floats, size: float, new: Floats) -> None:
    """Write the posterior mean of each level's effect."""
    precision, pull = 0.0, 0.0
    for b in range(len(W)):
        precision += W[b] / (1 + size * W[b])
        pull += (G[b] + W[b] * f[b]) / (1 + size * W[b])
    for b in range(len(W)):
        new[b] = (pull / precision + size * (G[b] + W[b] * f[b])) / (1 + size * W[b])


@inner_summing_kernel
def _replace(W: Floats, f: Floats, new: Floats, change: Floats) -> None:
    """Put ``new``, about its mean, in the place of f."""
    weight, total = 0.0, 0.0
    for b in range(len(f)):
        weight += W[b]
        total += W[b] * new[b]
    for b in range(len(f)):
        change[b] += new[b] - total / weight - f[b]
        f[b] = new[b] - total / weight


@inner_summing_kernel
def _level(W: Floats, G: Floats, change: Floats) -> None:
    """Add to a change the constant that leaves the residuals with a mean of zero."""
    weight, left = 0.0, 0.0
    for b in range(len(W)):
        weight += W[b]
        left += G[b] - W[b] * change[b]
    for b in range(len(W)):
        change[b] += left / weight


# Lines


@summing_kernel
def sum_lines(
    bins: BinCodes, lines: LinePrior, res: Residuals, totals: Floats, start: int, stop: int
) -> None:
    """Write Σ x·w·r for some of the lines."""
    r, w = res.r, res.w
    for k in range(start, stop):
        codes, x, total = bins.codes[lines.axes[k]], lines.values[bins.starts[lines.axes[k]] :], 0.0
        for i in range(len(r)):
            total += x[codes[i]] * w[i] * r[i]
        totals[k] = total


@summing_kernel
def step_of_lines(gradient: Floats, res: Residuals, fit: LineFit) -> Floats:
    beta = fit.coefficients
    fit.sizes[0], fit.df[0], _ = _size_of_ridge(gradient, fit.information, beta, res)
    return _ridge_step(gradient, fit.information, beta, fit.sizes[0])


@summing_kernel
def add_lines(
    bins: BinCodes, lines: LinePrior, slopes: Floats, change: Floats, start: int, stop: int
) -> None:
    for k in range(start, stop):
        codes, x = bins.codes[lines.axes[k]], lines.values[bins.starts[lines.axes[k]] :]
        for i in range(len(change)):
            change[i] += slopes[k] * x[codes[i]]


@summing_kernel
def move_lines(
    step: Floats, gradient: Floats, change: Floats, res: Residuals, fit: LineFit
) -> None:
    _take_step(step, gradient, fit.coefficients, fit.sizes[0], res.w, change)
    for i in range(len(change)):
        res.r[i] -= change[i]


# Curves


@summing_kernel
def weigh_curves(
    bins: BinCodes, prior: CurvePrior, w: Floats, fit: CurveFit, start: int, stop: int
) -> None:
    """Sum the working weights in each bin, and along each column of the smooth basis."""
    for j in range(start, stop):
        low, high = bins.starts[j], bins.starts[j + 1]
        codes, W, basis = bins.codes[j], fit.weight[low:high], prior.basis[:, low:high]
        W[:] = 0.0
        for i in range(len(w)):
            W[codes[i]] += w[i]
        for k in range(len(basis)):
            weight, total, squares = 0.0, 0.0, 0.0
            for b in range(len(W)):
                weight += W[b]
                total += W[b] * basis[k, b]
                squares += W[b] * basis[k, b] ** 2
            fit.information[j, k] = max(squares - total**2 / weight, 0.0)


@summing_kernel
def sweep_curves(
    bins: BinCodes, prior: CurvePrior, res: Residuals, fit: CurveFit, start: int, stop: int
) -> float:
    r, w, df = res.r, res.w, 0.0
    # The parts of a date come last, and must take their cycles before its trend can.
    for j in range(stop - 1, start - 1, -1):
        low, high = bins.starts[j], bins.starts[j + 1]
        codes, W, f = bins.codes[j], fit.weight[low:high], fit.rough[low:high]
        G, change, new = np.zeros(len(W)), np.zeros(len(W)), np.zeros(len(W))
        for i in range(len(r)):
            G[codes[i]] += w[i] * r[i]
        left = np.zeros(len(W))
        for b in range(len(W)):
            left[b] = G[b] + W[b] * fit.correction[low + b]
        if prior.is_category[j]:
            fit.sizes[j, 1], fit.df[j, 1], _ = _size_of_levels(W, left, f, res)
            _fit_levels(W, left, f, fit.sizes[j, 1], new)
            _replace(W, f, new, change)
        elif len(W) > 2 or (W[0] > 0 and W[1] > 0):
            _fit_smooth(prior.basis, low, W, left, res, fit, j, change)
            seen, steps = len(W) - 1, prior.steps[low:high]  # The last bin holds the gaps.
            fit.sizes[j, 1], fit.df[j, 1], _ = _size_of_walk(W[:seen], left, f, steps, res)
            _fit_walk(W[:seen], left, f, steps, fit.sizes[j, 1], new)
            _replace(W, f[:seen], new, change)
        _level(W, G, change)
        for i in range(len(r)):
            r[i] -= change[codes[i]]
        df += fit.df[j, 0] + fit.df[j, 1]
    return df


@inner_summing_kernel
def _fit_smooth(
    basis: Floats,
    low: int,
    W: Floats,
    G: Floats,
    res: Residuals,
    fit: CurveFit,
    j: int,
    change: Floats,
) -> None:
    """Update the smooth part of curve j, write its ``change``, and take that out of G."""
    gradient, beta = np.zeros(len(basis)), fit.smooth[j]
    for k in range(len(basis)):
        column, total = basis[k, low : low + len(W)], 0.0
        for b in range(len(W)):
            total += column[b] * G[b]
        gradient[k] = total
    fit.sizes[j, 0], fit.df[j, 0], _ = _size_of_ridge(gradient, fit.information[j], beta, res)
    step = _ridge_step(gradient, fit.information[j], beta, fit.sizes[j, 0])
    for k in range(len(basis)):
        column = basis[k, low : low + len(W)]
        for b in range(len(W)):
            change[b] += step[k] * column[b]
    _take_step(step, gradient, beta, fit.sizes[j, 0], W, change)
    for b in range(len(W)):
        G[b] -= W[b] * change[b]


# Interactions


@summing_kernel
def contract(table: Floats, matrices: Bases) -> Floats:
    """A flat table of three axes, with each axis multiplied by its matrix."""
    for matrix in matrices:
        if matrix.size > 1:
            others = len(table) // len(matrix)
            product = np.zeros(others * matrix.shape[1])  # Without an output, dot compiles slowly.
            np.dot(table.reshape(-1, others).T, matrix, product.reshape(others, -1))
            table = product
    return table


@summing_kernel
def sweep_table(
    cells: Cells, prior: TablePrior, res: Residuals, fit: TableFit, is_open: bool, moves: bool
) -> float:
    """Size an interaction's prior, and if it ``moves``, refit it. Returns twice its log evidence.

    If its roughness ``is_open``, that is chosen again for each margin in turn.
    """
    r, w, W, state = res.r, res.w, fit.weight, fit.state
    G = np.zeros(len(W))
    for i in range(len(r)):
        G[cells[i]] += w[i] * r[i]
    for c in range(len(G)):
        G[c] += W[c] * fit.correction[c]
    gradient, beta, roughness = contract(G, prior.bases), fit.coefficients, fit.roughness
    step, variances = np.zeros(len(beta)), np.zeros(len(beta))
    best, size, df, is_held = -np.inf, 0.0, 0.0, True
    for axis in range(3 if is_open else 1):
        held, choices = roughness[axis], len(prior.variances[axis]) if is_open else 1
        chosen = held
        for k in range(axis > 0, choices):
            roughness[axis] = (held + k) % len(prior.variances[axis])
            _write_variances(prior.variances, roughness, variances)
            # The search must not take empty cells' columns for evidence. Once a term is in the
            # model, it predicts better if they are counted.
            redundancy = prior.redundancy if moves else _redundancy(prior.kernels, fit, variances)
            trial = _size_of_table(gradient, fit, variances, redundancy, res)
            if trial[2] > best + 1e-6:
                (size, df, best), chosen = trial, roughness[axis]
        roughness[axis], is_held = chosen, is_held and chosen == held
    if not moves:
        return best
    if is_open:
        _write_variances(prior.variances, roughness, variances)
    # Where its columns are far from orthogonal, the size would swing to and fro.
    state[0] = size = np.sqrt(size * state[0]) if state[0] and is_held else size
    state[1] = df
    slope = curvature = 0.0  # Along the step, times the size.
    for j in range(len(beta)):
        pull = size * gradient[j] - beta[j] / variances[j]
        step[j] = pull / (size * fit.information[j] + 1 / variances[j])
        slope += step[j] * pull
        curvature += step[j] ** 2 / variances[j]
    change = contract(step, prior.transposes)
    length = _line_search(slope, curvature, size, W, change)
    for j in range(len(beta)):
        beta[j] += length * step[j]
    for i in range(len(r)):
        r[i] -= change[cells[i]]
    return best


@inner_kernel
def _write_variances(margins: Bases, roughness: Ints, variances: Floats) -> None:
    (first, second, third), j = margins, 0
    for a in range(first.shape[1]):
        for b in range(second.shape[1]):
            both = first[roughness[0], a] * second[roughness[1], b]
            for c in range(third.shape[1]):
                variances[j], j = both * third[roughness[2], c], j + 1


@inner_summing_kernel
def _redundancy(kernels: Bases, fit: TableFit, variances: Floats) -> float:
    """How many columns are as good as one, since the rows fill only part of the table.

    It is the sum of squares of the whole information matrix, over that of its diagonal.
    """
    W, k = fit.weight, fit.roughness
    spread = contract(W, (kernels[0][k[0]], kernels[1][k[1]], kernels[2][k[2]]))
    whole = diagonal = 0.0
    for c in range(len(W)):
        whole += W[c] * spread[c]
    for j in range(len(fit.information)):
        diagonal += (fit.information[j] * variances[j]) ** 2
    return whole / diagonal if whole > diagonal > 0 else 1.0


@inner_summing_kernel
def _size_of_table(
    gradient: Floats, fit: TableFit, variances: Floats, redundancy: float, res: Residuals
) -> tuple[float, float, float]:
    """The prior size of thousands of coefficients, of which each ``redundancy`` count as one.

    Each is split between the two powers of 2 nearest to its share of the information.
    """
    information, shares, squares = fit.information, np.zeros(len(gradient)), np.zeros(len(gradient))
    total = 0.0
    for j in range(len(shares)):
        total += information[j] * variances[j]
        d = res.kept * redundancy * information[j]
        squares[j] = (gradient[j] + d * fit.coefficients[j]) ** 2 / (d + 1e-300)
    if not total > 0:
        return 0.0, 0.0, 0.0
    for j in range(len(shares)):
        shares[j] = information[j] * variances[j] * (1 / total)
    counts, sums = np.zeros(len(_OCTAVES) + 1), np.zeros(len(_OCTAVES) + 1)
    for j in range(len(shares)):
        # A float's bits hold its power of 2, and how far it is on the way to the next.
        bits = int(np.float64(shares[j]).view(np.int64))
        octave, part = 1023 - (bits >> 52), (bits & (2**52 - 1)) * 2.0**-52
        if octave < len(_OCTAVES):
            counts[octave + 1] += 1 - part
            sums[octave + 1] += (1 - part) * squares[j]
            counts[octave] += part
            sums[octave] += part * squares[j]
    gain, cost = np.zeros(_LANES), np.zeros(_LANES)
    for octave in range(len(_OCTAVES)):
        for k in range(_LANES):
            cost[k] += counts[octave + 1] / redundancy * _COSTS[octave, k]
            gain[k] += sums[octave + 1] * _FITS[octave, k]
    return _typical_size(gain, cost, res.kept * redundancy * total, res)
