"""Example tables, from the data that scikit-learn ships."""

import polars as pl

from ucurve.errors import check_choice

# Each example's target.
EXAMPLES = {"diabetes": "progression"}


def load_example(name: str) -> tuple[pl.DataFrame, str]:
    """An example table and the name of its target.

    ``diabetes``: 442 patients, from Efron, Hastie, Johnstone and Tibshirani (2004).
    """
    check_choice("example", name, EXAMPLES)
    from sklearn.datasets import load_diabetes  # Importing scikit-learn takes over a second.

    source = load_diabetes(scaled=False)
    table = pl.DataFrame(source.data, schema=list(source.feature_names), orient="row")
    return table.with_columns(pl.Series(EXAMPLES[name], source.target)), EXAMPLES[name]
