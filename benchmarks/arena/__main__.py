"""Score the default comparison's winner and page on real tables: python -m benchmarks.arena.

A table's score is the test loss over tuned LightGBM's, and a set's is the geometric mean of those.
"""

import argparse
import json
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from benchmarks.arena import contenders
from benchmarks.arena.tables import ARENA, LARGER, LARGER_FOLDER, MORE, TABLES, TUNED_ON

# LightGBM's test losses from an earlier run, for when it is not among the peers of this one.
REFERENCE = Path(__file__).with_name("lightgbm.json")


def loss(y, predicted, classes):
    """Squared error, or log loss."""
    if classes is None:
        return float(np.mean((y - predicted) ** 2))
    own = predicted[np.arange(len(y)), np.searchsorted(classes, y)]
    return float(-np.log(np.maximum(own, 1e-15)).mean())


def run(name, entrants):
    """Each entrant's test loss and CPU seconds on one table."""
    table, rows = TABLES[name], []
    train, test = table.split()
    y, truth = train[table.target], test[table.target]
    X, new = train.drop(columns=table.target), test.drop(columns=table.target)
    classes = None if pd.api.types.is_numeric_dtype(y) else np.array(sorted(y.unique()))
    for fit in entrants.values():
        with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
            start = time.process_time()
            models = list(fit(X, y, classes))
            seconds = round(time.process_time() - start, 2)
            for contender, predict, choice in models:
                row = {"table": name, "contender": contender, "choice": choice, "seconds": seconds}
                row["outputs"] = 1 if classes is None else len(classes) - 1
                rows.append(row | {"loss": loss(truth, predict(new), classes)})
    return rows


def reference_losses():
    losses = json.loads(REFERENCE.read_text())
    if LARGER:
        rows = map(json.loads, (LARGER_FOLDER / "results.jsonl").read_text().splitlines())
        losses |= {f"larger/{r['table']}": r["loss"] for r in rows if r["who"] == "lightgbm"}
    return losses


def summarise(results):
    """Print each set's scores. A page's are of the tables of numbers or two classes."""
    results = results[(results.contender != "page") | (results.outputs == 1)]
    print("\n| Tables | Contender | Score | Tuned on | Others | Median | Worst | CPU seconds |")
    print("| --- | --- | ---: | ---: | ---: | ---: | ---: | ---: |")
    for title, tables in {"arena": ARENA, "more": MORE, "larger": LARGER}.items():
        for contender, own in results[results.table.isin(tables)].groupby("contender", sort=False):
            tuned = own.table.isin(TUNED_ON)
            means = (np.exp(np.log(part.score).mean()) for part in (own, own[tuned], own[~tuned]))
            worst = own.loc[own.score.idxmax()]
            print(
                f"| {title} ({len(own)}) | {contender} | {' | '.join(f'{m:.3f}' for m in means)} "
                f"| {own.score.median():.3f} | {worst.score:.2f} ({worst.table}) "
                f"| {own.seconds.sum():.0f} |"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help="by default, the arena's 21, and any larger ones")
    parser.add_argument("--more", action="store_true", help="add the 42 other tables")
    parser.add_argument("--methods", help="compare only these, as a,b")
    parser.add_argument("--peers", nargs="*", default=[], choices=contenders.PEERS)
    parser.add_argument("--jobs", type=int, default=1, help="tables to run at a time")
    parser.add_argument("--out", type=Path, default=Path("out/arena.jsonl"))
    given = parser.parse_args()
    names = given.tables or [*ARENA, *(MORE if given.more else ()), *LARGER]
    entrants = {"ucurve": partial(contenders.ucurve, methods=given.methods)}
    entrants |= {peer: contenders.PEERS[peer] for peer in given.peers}

    for name in ("auto", "election", "labour"):  # So that compiling is not timed.
        run(name, {"ucurve": entrants["ucurve"]})
    reference, results = reference_losses(), []
    given.out.parent.mkdir(parents=True, exist_ok=True)
    print("| Table | Contender | Score | CPU seconds | Choice |\n| --- | --- | ---: | ---: | --- |")
    with given.out.open("w") as out:
        tables = (delayed(run)(name, entrants) for name in names)
        for rows in Parallel(given.jobs, return_as="generator_unordered")(tables):
            reference |= {
                row["table"]: row["loss"] for row in rows if row["contender"] == "lightgbm"
            }
            for row in rows:
                results.append(row := row | {"score": row["loss"] / reference[row["table"]]})
                print(json.dumps(row), file=out, flush=True)
                line = "| {table} | {contender} | {score:.3f} | {seconds} | {choice} |"
                print(line.format(**row), flush=True)
    summarise(pd.DataFrame(results))


if __name__ == "__main__":
    main()
