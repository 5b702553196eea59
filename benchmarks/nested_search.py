"""What `ucurve compare` does for six methods, in scikit-learn. Prints the nested squared error.

Usage: python -m benchmarks.nested_search Wage.csv
"""

import sys

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LassoCV, LinearRegression, RidgeCV
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, SplineTransformer, StandardScaler
from sklearn.tree import DecisionTreeRegressor


def encoder(of_numbers):
    dummies = OneHotEncoder(drop="first", handle_unknown="ignore", sparse_output=False)
    return make_column_transformer(
        (of_numbers, make_column_selector(dtype_include="number")), remainder=dummies
    )


def main():
    table = pd.read_csv(sys.argv[1])
    # Encoding learns nothing from the target, so it is done once and the search works on arrays.
    X = encoder("passthrough").fit_transform(table.drop(columns=["wage", "logwage"]))
    y, inner = table["wage"].to_numpy(), KFold(10, shuffle=True, random_state=0)
    splines = [
        make_column_transformer((SplineTransformer(knots), [0, 1]), remainder="passthrough")
        for knots in range(2, 9)
    ]
    grid = [
        {"model": [LinearRegression(), RidgeCV(np.geomspace(1e-2, 1e6, 100)), LassoCV(cv=inner)]},
        {
            "model": [KNeighborsRegressor()],
            "model__n_neighbors": [1, 3, 5, 10, 15, 20, 30, 50, 75, 100],
        },
        {
            "columns": ["passthrough"],
            "model": [DecisionTreeRegressor(min_samples_leaf=5, random_state=0)],
            "model__ccp_alpha": y.var() * np.geomspace(1e-4, 1e-1, 15),
        },
        {"columns": splines, "model": [LinearRegression()]},
    ]
    steps = Pipeline([("columns", StandardScaler()), ("model", LinearRegression())])
    search = GridSearchCV(steps, grid, cv=inner, scoring="neg_mean_squared_error", n_jobs=-1)
    outer = KFold(5, shuffle=True, random_state=1)
    error = -cross_val_score(search, X, y, cv=outer, scoring="neg_mean_squared_error").mean()
    search.fit(X, y)
    print(error)


if __name__ == "__main__":
    main()
