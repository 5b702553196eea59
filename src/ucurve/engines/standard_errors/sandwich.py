"""Covariances that rest on the rows' own scores, and so hold when the model's variance is wrong.

All is on parameters whose information is the identity, where a covariance is just the scores'
cross-products. ``contrasts`` has a row for each coefficient, as a combination of those parameters.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ucurve.engines.regression import Chunk, Regression
from ucurve.engines.standard_errors.clusters import cluster_products
from ucurve.numerics.arrays import Flags, Floats, Ints, chunks, ratio
from ucurve.numerics.arrow import lean, squared

# With less room than this to differ from its own fit, a row or a cluster is fitted exactly.
_EXACT = 1e-7
# A coefficient has no test if more than this share of its variance is of such a kind.
_HIDDEN = 1e-6
# The most cells of a block of rows, and of the products that exact degrees of freedom need.
_BLOCK_CELLS, _PRODUCT_CELLS = 2_000_000, 20_000_000
_STREAMED_CLUSTERS = 32, 4096


class Whitened(NamedTuple):
    """Rows of the design, and Pearson residuals: one of each for every row and linear predictor."""

    rows: Floats
    residuals: Floats

    @property
    def scores(self) -> Floats:
        return np.asarray(np.einsum("imk,im->ik", self.rows, self.residuals))


class Linearised(NamedTuple):
    """A fit as least squares near its estimates. ``sigma`` is the sd of a Pearson residual."""

    regression: Regression
    whiten: Callable[[Chunk], Whitened]
    contrasts: Floats
    sigma: float

    def at(self, index: Ints) -> Whitened:
        return self.whiten(self.regression.chunk(index))


class Sandwich(NamedTuple):
    """A covariance, and each coefficient's degrees of freedom: NaN if it can have no test."""

    covariance: Floats
    df: Floats | None = None
    clusters: int = 0
    ways: tuple[int, ...] = ()


class _Clusters(NamedTuple):
    """Each cluster's score, and its information as ``shares`` along orthonormal ``axes``."""

    scores: Floats
    shares: Floats
    axes: Floats


def hc1(fit: Linearised) -> Sandwich:
    """The HC1 covariance, as R's vcovHC gives it."""
    rows, parameters = len(fit.regression.sample), fit.contrasts.shape[1]
    products = fit.regression.total(partial(_score_products, fit.whiten), "for standard errors")
    return Sandwich(products * rows / max(rows - parameters, 1))


def hc3(fit: Linearised) -> Sandwich:
    """The HC3 covariance, in which each residual is that of its row when left out.

    A coefficient that gives the rows weights a rests on (Σa²)² / Σa⁴ of them, less 1 for its df.
    """
    of_chunk = partial(_left_out_sums, fit.whiten, fit.contrasts, fit.sigma)
    sums, parameters = fit.regression.total(of_chunk, "for standard errors"), fit.contrasts.shape[1]
    products, fourth_powers = np.split(sums, [parameters**2])
    rows = ratio(np.square(fit.contrasts).sum(axis=1) ** 2, fourth_powers)
    return Sandwich(products.reshape(parameters, parameters), np.maximum(rows - 1, 1))


def cr1(fit: Linearised, clusters: Sequence[Ints]) -> Sandwich:
    """The CR1 clustered covariance, as Stata's regress and R's fixest give it."""
    rows, parameters = len(clusters[0]), fit.contrasts.shape[1]
    scores = np.vstack([fit.at(index).scores for index in chunks(np.arange(rows))])
    products, sizes = cluster_products(scores, clusters)
    return Sandwich(products * (rows - 1) / max(rows - parameters, 1), None, min(sizes), sizes)


def singled_out(fit: Linearised, groups: Ints) -> Flags:
    """Whether each coefficient rests on what one cluster has to itself, and so hides its noise."""
    hidden = np.zeros(len(fit.contrasts))
    for _, shares, axes in _clusters_of(fit, groups):
        hidden += np.square(axes[shares > 1 - _EXACT] @ fit.contrasts.T).sum(axis=0)
    return np.asarray(hidden > _HIDDEN * np.square(fit.contrasts).sum(axis=1))


def cr2(fit: Linearised, groups: Ints) -> Sandwich:
    """Bell and McCaffrey's (2002) clustered covariance, with Satterthwaite's degrees of freedom."""
    return _bias_reduced(fit, _clusters_of(fit, groups), int(groups.max()) + 1)


def streamed_cr2(fit: Linearised) -> Sandwich:
    """CR2 for a stream, whose groups are merged at random into as many clusters as it can hold."""
    parameters = fit.contrasts.shape[1]
    most = int(np.clip(_BLOCK_CELLS // parameters**2, *_STREAMED_CLUSTERS))
    of_chunk, size = partial(_cluster_sums, fit.whiten, most), _BLOCK_CELLS // parameters
    sums = fit.regression.total(of_chunk, "for standard errors", size)
    sums = sums[sums.any(axis=(1, 2))]
    shares, axes = np.linalg.eigh(sums[:, 1:])
    return _bias_reduced(fit, [_Clusters(sums[:, 0], shares, axes.mT)], len(sums))


def _score_products(whiten: Callable[[Chunk], Whitened], chunk: Chunk) -> Floats:
    return squared(whiten(chunk).scores)


def _left_out_sums(
    whiten: Callable[[Chunk], Whitened], contrasts: Floats, sigma: float, chunk: Chunk
) -> Floats:
    """The cross-products of HC3's scores, and then each coefficient's Σa⁴."""
    rows, residuals = whiten(chunk)
    leverages, turn = np.linalg.eigh(rows @ rows.mT)
    # A row that is fitted exactly shows nothing of its noise, and is given the usual amount.
    room = np.where(leverages < 1 - _EXACT, 1 - leverages, np.nan)
    left_out = np.nan_to_num(np.einsum("imk,im->ik", turn, residuals) / room, nan=sigma)
    scores = Whitened(rows, np.einsum("imk,ik->im", turn, left_out)).scores
    along = (lean(rows.reshape(-1, rows.shape[2])) @ contrasts.T).reshape(*rows.shape[:2], -1)
    weights = np.einsum("imj,imj->ij", along, along)
    return np.append(squared(scores), np.einsum("ij,ij->j", weights, weights))


def _cluster_sums(whiten: Callable[[Chunk], Whitened], clusters: int, chunk: Chunk) -> Floats:
    """Each cluster's score, and then the rows of its information."""
    assert chunk.groups is not None
    (rows, residuals), cluster = whiten(chunk), chunk.groups % clusters
    parameters, ends = rows.shape[2], np.bincount(cluster).cumsum()
    sums = np.zeros((clusters, 1 + parameters, parameters))
    for k, index in enumerate(np.split(np.argsort(cluster, kind="stable"), ends[:-1])):
        stacked = rows[index].reshape(-1, parameters)
        sums[k] = np.column_stack([residuals[index].ravel(), stacked]).T @ stacked
    return sums


def _clusters_of(fit: Linearised, groups: Ints) -> Iterator[_Clusters]:
    """The clusters' scores and information, with clusters of one size taken together."""
    sizes, order = np.bincount(groups), np.argsort(groups, kind="stable")
    starts, parameters = np.cumsum(sizes) - sizes, fit.contrasts.shape[1]
    for size in np.unique(sizes).tolist():
        for some in chunks(starts[sizes == size], max(_BLOCK_CELLS // (size * parameters), 1)):
            white = fit.at(order[(some[:, None] + np.arange(size)).ravel()])
            stacked = white.rows.reshape(len(some), -1, parameters)
            _, lengths, axes = np.linalg.svd(stacked, full_matrices=False)
            yield _Clusters(white.scores.reshape(len(some), size, -1).sum(axis=1), lengths**2, axes)


def _bias_reduced(fit: Linearised, parts: Iterable[_Clusters], clusters: int) -> Sandwich:
    """CR2: each score is scaled by (1 − share)^-½ along each axis, to undo the fit's pull on it.

    A coefficient's variance is then a quadratic form P in the noise, with (tr P)² / tr P² degrees
    of freedom. P's diagonal is Σ share·c², for its contrast c along a cluster's axes. Its other
    entries are products of the clusters' ``pulls``, and matter only if clusters are few.
    """
    contrasts, parameters = fit.contrasts, fit.contrasts.shape[1]
    covariance = np.zeros((parameters, parameters))
    trace, squares, hidden = np.zeros((3, len(contrasts)))
    pulls, is_small = [], clusters * contrasts.size <= _PRODUCT_CELLS
    for scores, shares, axes in parts:
        is_exact = shares > 1 - _EXACT
        scales = np.where(is_exact, 0, 1 / np.sqrt(np.maximum(1 - shares, _EXACT)))
        scores = np.einsum("gr,grk->gk", scales * np.einsum("grk,gk->gr", axes, scores), axes)
        # Along an axis that one cluster has to itself, only the model can say what the noise is.
        covariance += scores.T @ scores + fit.sigma**2 * axes[is_exact].T @ axes[is_exact]
        along = np.tensordot(axes, contrasts, axes=(2, 1))
        hidden += np.square(along[is_exact]).sum(axis=0)
        diagonal = np.einsum("gr,grj->gj", shares * ~is_exact, along**2)
        trace, squares = trace + diagonal.sum(axis=0), squares + np.square(diagonal).sum(axis=0)
        if is_small:
            pulls.append(((shares * scales)[..., None] * along).mT @ axes)
    for j, pull in enumerate(np.concatenate(pulls).swapaxes(0, 1) if pulls else ()):
        products = pull.T @ pull if clusters > parameters else pull @ pull.T
        squares[j] += np.square(products).sum() - np.square(np.square(pull).sum(axis=1)).sum()
    df = np.clip(ratio(trace**2, squares), 1, max(clusters - 1, 1))
    df[hidden > _HIDDEN * np.square(contrasts).sum(axis=1)] = np.nan
    return Sandwich(covariance, df, clusters)
