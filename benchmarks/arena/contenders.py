"""Each contender fits the training rows on one thread, and yields its models.

A model is a name, a function that predicts new rows, and what was chosen.
For classes, a prediction has a column for each, in sorted order.
"""

from functools import partial

import numpy as np
import pandas as pd

import ucurve as uc


def ucurve(X, y, classes, methods=None):
    """The winner of ``compare``, and its page."""
    task = "regression" if classes is None else "classification"
    result = uc.compare(X, y, methods, task=task, jobs=1)

    def predict(model, new):
        if classes is None:
            return model.predict(new)
        return model.predict_proba(new)[:, np.argsort(model.classes.astype(str))]

    best = result.best
    yield "ucurve", partial(predict, best), f"{best.method} {best.knob or 0:.3g}"
    if page := getattr(result, "page", None):
        yield "page", partial(predict, page), f"{len(page.lines) - 1} lines"


def lightgbm(X, y, classes, quantile=None):
    """4 or 24 leaves, and the rounds, chosen by 5-fold CV. The folds' models are averaged."""
    import lightgbm as lgb

    types = {c: pd.CategoricalDtype(sorted(X[c].dropna().unique())) for c in _text(X)}

    def encode(frame):
        known = {c: frame[c].where(frame[c].isin(t.categories)) for c, t in types.items()}
        return frame.assign(**known).astype(types).set_axis(range(X.shape[1]), axis=1)

    settings = {"learning_rate": 0.05, "feature_fraction": 0.7, "min_data_in_leaf": 10}
    settings |= {"objective": "l2", "num_threads": 1, "verbose": -1}
    if quantile is not None:
        settings |= {"objective": "quantile", "alpha": quantile}
    if classes is not None:
        y, many = (
            np.searchsorted(classes, y),
            {"objective": "multiclass", "num_class": len(classes)},
        )
        settings |= many if len(classes) > 2 else {"objective": "binary"}

    def tune(leaves):
        return lgb.cv(
            settings | {"num_leaves": leaves},
            lgb.Dataset(encode(X), y),
            num_boost_round=2000,
            stratified=classes is not None,
            callbacks=[lgb.early_stopping(50, verbose=False)],
            return_cvbooster=True,
        )

    folds = min(map(tune, (4, 24)), key=lambda run: next(iter(run.values()))[-1])["cvbooster"]

    def predict(new):
        p = np.mean(folds.predict(encode(new), num_iteration=folds.best_iteration), axis=0)
        return np.column_stack([1 - p, p]) if settings["objective"] == "binary" else p

    yield "lightgbm", predict, f"{folds.best_iteration} rounds"


def catboost(X, y, classes):
    """Its defaults."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    def encode(frame):
        return frame.assign(**{c: frame[c].fillna("NA").astype(str) for c in _text(X)})

    kind = CatBoostRegressor if classes is None else CatBoostClassifier
    model = kind(cat_features=_text(X), thread_count=1, verbose=0, allow_writing_files=False)
    model.fit(encode(X), y)
    predict = model.predict if classes is None else model.predict_proba
    yield "catboost", lambda new: predict(encode(new)), "defaults"


def _text(X):
    return [column for column in X if not pd.api.types.is_numeric_dtype(X[column])]


PEERS = {"lightgbm": lightgbm, "catboost": catboost}
