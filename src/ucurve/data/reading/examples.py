"""Example tables. Most are data that scikit-learn ships."""

from importlib.resources import files

import polars as pl

from ucurve.errors import check_choice

# Each example's target.
EXAMPLES = {
    "diabetes": "progression",
    "breast-cancer": "diagnosis",
    "wine": "cultivar",
    "linear-vs-knn": "y",
}


def simulation_draws() -> pl.DataFrame:
    """x and ε of the example "linear-vs-knn". The first 100 rows are for training."""
    return pl.read_csv(files("ucurve.data").joinpath("linear_vs_knn.csv").read_bytes())


def load_example(name: str) -> tuple[pl.DataFrame, str]:
    """An example table and the name of its target.

    ``diabetes``: 442 patients, from Efron, Hastie, Johnstone and Tibshirani (2004).
    ``breast-cancer``: 569 biopsies, from Street, Wolberg and Mangasarian (1993).
    ``wine``: 178 wines of three cultivars, from Forina and others.
    ``linear-vs-knn``: R's draws for the simulation in Jisu Kim's lecture notes, Overview of
    Supervised Learning (2024, after Yongdai Kim), with y = x(1 − x) + ε.
    """
    check_choice("example", name, EXAMPLES)
    if name == "linear-vs-knn":
        return simulation_draws().select("x", y=pl.col("x") * (1 - pl.col("x")) + pl.col("ep")), "y"
    from sklearn import datasets  # Importing scikit-learn takes over a second.

    if name == "diabetes":
        source = datasets.load_diabetes(scaled=False)
        target = source.target
    else:
        source = getattr(datasets, f"load_{name.replace('-', '_')}")()
        target = source.target_names[source.target]
    table = pl.DataFrame(source.data, schema=list(map(str, source.feature_names)), orient="row")
    return table.with_columns(pl.Series(EXAMPLES[name], target)), EXAMPLES[name]
