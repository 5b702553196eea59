"""The 0.9 quantile's winner against tuned LightGBM's: python -m benchmarks.arena.quantiles."""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
from sklearn.metrics import mean_pinball_loss

import ucurve as uc
from benchmarks.arena.contenders import lightgbm
from benchmarks.arena.tables import ARENA, TABLES

QUANTILE = 0.9


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help="by default, the arena's numeric ones")
    scores = []
    print("| Table | Rows | Winner | Score | At or below | Seconds |")
    print("| --- | ---: | --- | ---: | ---: | ---: |")
    for name in parser.parse_args().tables or ARENA:
        (train, test), target = TABLES[name].split(), TABLES[name].target
        if not pd.api.types.is_numeric_dtype(y := train[target]):
            continue
        X, new, start = train.drop(columns=target), test.drop(columns=target), time.process_time()
        with warnings.catch_warnings(action="ignore"):
            best = uc.compare(X, y, family="quantile", quantile=QUANTILE, jobs=1, lines=0).best
            seconds, ours = time.process_time() - start, best.predict(new)
        ((_, predict, _),) = lightgbm(X, y, None, QUANTILE)
        losses = [mean_pinball_loss(test[target], p, alpha=QUANTILE) for p in (ours, predict(new))]
        scores.append(losses[0] / losses[1])
        print(
            f"| {name} | {len(train) + len(test):,} | {best.method} | {scores[-1]:.3f} "
            f"| {np.mean(test[target] <= ours):.1%} | {seconds:.1f} |",
            flush=True,
        )
    print(f"\nGeometric mean: {np.exp(np.log(scores).mean()):.3f}")


if __name__ == "__main__":
    main()
