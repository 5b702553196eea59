"""The Python peers, as contenders like those in ours.py. Each is imported only when it runs."""

import os

import numpy as np

from benchmarks.measures import PLACE, folds, is_binary, lasso_objective


def _standardised(X):
    return (X - X.mean(axis=0)) / X.std(axis=0)


def _objective(X, y, penalty, level, beta):
    slopes = beta / X.std(axis=0)
    return lasso_objective(X, y, penalty, level - X.mean(axis=0) @ slopes, slopes)


def _span(X):
    """The smallest λ as a share of the largest."""
    return 1e-4 if len(X) > X.shape[1] else 1e-2


def lasso_cv(X, y):
    from sklearn.linear_model import Lasso, LassoCV
    from sklearn.model_selection import PredefinedSplit

    Z = _standardised(X)
    peer = LassoCV(alphas=100, eps=_span(X), cv=PredefinedSplit(folds(y)), n_jobs=-1).fit(Z, y)

    def measure():
        there = Lasso(peer.alphas_[PLACE], precompute=True).fit(Z, y)
        return _objective(X, y, there.alpha, there.intercept_, there.coef_)

    return measure


def adelie(X, y):
    import adelie as ad

    Z, family = (
        np.asfortranarray(_standardised(X)),
        ad.glm.binomial if is_binary(y) else ad.glm.gaussian,
    )
    shared = {"min_ratio": _span(X), "n_threads": os.cpu_count(), "progress_bar": False}
    ad.cv_grpnet(Z, family(y), n_folds=10, seed=0, **shared)
    path = ad.grpnet(Z, family(y), early_exit=False, **shared)
    return lambda: _objective(
        X, y, path.lmdas[PLACE], path.intercepts[PLACE], path.betas[PLACE].toarray()[0]
    )


def ridge_cv(X, y):
    from sklearn.linear_model import RidgeCV

    peer = RidgeCV(np.geomspace(1e-2, 1e6, 100), gcv_mode="svd").fit(_standardised(X), y)
    return lambda: -peer.best_score_


def kd_tree(X, y):
    from scipy.spatial import cKDTree

    Z = _standardised(X)
    nearest = cKDTree(Z).query(Z, 101, workers=-1)[1][:, 1:]
    errors = ((y[nearest].cumsum(axis=1) / np.arange(1, 101) - y[:, None]) ** 2).mean(axis=0)
    return errors.sum
