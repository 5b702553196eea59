"""The time of ``explain`` beside that of ``predict``, on a million rows."""

import timeit
import warnings

import ucurve as uc
from benchmarks import data


def main():
    warnings.simplefilter("ignore")
    X, y = data.friedman(1_000_000, 20, 0)
    print("| Method | predict, s | explain, s | Ratio |\n| --- | ---: | ---: | ---: |")
    for method in ("linear", "additive", "pairwise"):
        model = uc.fit(X[:20_000], y[:20_000], method, cv=3)
        predict, explain = (
            min(timeit.repeat(lambda call=call: call(X), number=1, repeat=3))
            for call in (model.predict, model.explain)
        )
        print(
            f"| `{method}` | {predict:.2f} | {explain:.2f} | {explain / predict:.1f}× |", flush=True
        )


if __name__ == "__main__":
    main()
