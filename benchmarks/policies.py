"""A cross-validated Poisson lasso on simulated policies, streamed, beside glum's in memory.

Both start from the same Parquet files, and use the same 5 folds and 100 penalties over a range of
10⁴. The deviance is on a million fresh policies.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import mean_poisson_deviance

from benchmarks import data
from benchmarks.growth import peak_megabytes

ROWS_A_FILE = 1_000_000


def of_ucurve(folder):
    import ucurve as uc

    how = {"family": "poisson", "exposure": "exposure", "fold": "fold", "stream": True}
    return uc.fit(folder, "claims", "lasso", **how).predict


def of_glum(folder):
    from glum import GeneralizedLinearRegressorCV
    from sklearn.model_selection import PredefinedSplit

    def predictors(table):
        X = table.drop("claims", "exposure", "fold").to_pandas()
        return X.astype({c.name: "category" for c in table if c.dtype == pl.String})

    table = pl.read_parquet(folder)
    model = GeneralizedLinearRegressorCV(
        family="poisson",
        l1_ratio=1,
        min_alpha_ratio=1e-4,
        scale_predictors=True,
        drop_first=True,
        cv=PredefinedSplit(table["fold"].to_numpy()),
    )
    model.fit(predictors(table), table["claims"].to_numpy(), offset=offset_of(table))
    return lambda new: model.predict(predictors(new), offset=offset_of(new))


def offset_of(table):
    return np.log(table["exposure"].to_numpy())


FITS = {"ucurve": of_ucurve, "glum": of_glum}


def measure(name, folder):
    warnings.simplefilter("ignore")
    start = time.perf_counter()
    predict = FITS[name](folder)
    seconds, memory = time.perf_counter() - start, peak_megabytes()
    new = pl.DataFrame(data.policies(ROWS_A_FILE, seed=1_000))
    deviance = mean_poisson_deviance(new["claims"], predict(new))
    print(f"| {name} | {seconds:,.0f} | {memory:,.0f} | {deviance:.7f} |", flush=True)


def write(folder, files):
    for k in range(files):
        if not (path := folder / f"{k:03}.parquet").exists():
            pl.DataFrame(data.policies(ROWS_A_FILE, seed=k + 1)).write_parquet(path)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.policies", description=__doc__)
    parser.add_argument("--millions", type=int, default=5, help="of policies")
    parser.add_argument("--only", choices=FITS, nargs="*", default=list(FITS))
    parser.add_argument("--folder", type=Path, help="keep the files here")
    parser.add_argument("--once", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.once == "write":
        return write(given.folder, given.millions)
    if given.once:
        return measure(given.once, given.folder)
    with tempfile.TemporaryDirectory() as spare:
        (folder := given.folder or Path(spare)).mkdir(exist_ok=True)
        print("| | Seconds | MB | Held-out deviance |\n| --- | ---: | ---: | ---: |", flush=True)
        for job in ("write", *given.only):
            how = ["--once", job, "--folder", folder, "--millions", str(given.millions)]
            subprocess.run([sys.executable, "-m", "benchmarks.policies", *how], check=True)
    return None


if __name__ == "__main__":
    main()
