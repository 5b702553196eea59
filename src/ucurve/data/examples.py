"""Example tables, from the data that scikit-learn ships."""

import polars as pl

from ucurve.errors import check_choice

# Each example's target.
EXAMPLES = {"diabetes": "progression", "breast-cancer": "diagnosis", "wine": "cultivar"}


def load_example(name: str) -> tuple[pl.DataFrame, str]:
    """An example table and the name of its target.

    ``diabetes``: 442 patients, from Efron, Hastie, Johnstone and Tibshirani (2004).
    ``breast-cancer``: 569 biopsies, from Street, Wolberg and Mangasarian (1993).
    ``wine``: 178 wines of three cultivars, from Forina and others.
    """
    check_choice("example", name, EXAMPLES)
    from sklearn import datasets  # Importing scikit-learn takes over a second.

    if name == "diabetes":
        source = datasets.load_diabetes(scaled=False)
        target = source.target
    else:
        source = getattr(datasets, f"load_{name.replace('-', '_')}")()
        target = source.target_names[source.target]
    table = pl.DataFrame(source.data, schema=list(map(str, source.feature_names)), orient="row")
    return table.with_columns(pl.Series(EXAMPLES[name], target)), EXAMPLES[name]
