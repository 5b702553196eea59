"""Every figure in a generated sentence is what the model's own predictions give."""

import html
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support import as_classes, as_family, mixed

import ucurve as uc
from ucurve.report.flags import as_flags

BASE = mixed(180).drop("w")
TABLE = BASE.with_columns(y=20 + pl.col("y") + pl.col("a") * (pl.col("colour") == "red") * 3)
COUNTS, POISSON = as_family(TABLE, "poisson")
POSITIVE = TABLE.with_columns(y=((pl.col("y") - 20) / 4).exp())
JOBS = {
    "interaction": (TABLE, "y ~ a * colour + I(a^2) + b * count", "linear", {}),
    "pairwise": (TABLE, "y", "pairwise", {"grid": [2]}),
    "tree": (TABLE, "y", "tree", {}),
    "knn": (TABLE, "y", "knn", {}),
    "log": (POSITIVE, "log(y) ~ ns(a, df=4) + b + log(count + 1) + colour", "linear", {}),
    "counts": (COUNTS, "y ~ ns(a, df=3) + b * colour + count", "linear", POISSON),
    "two classes": (
        as_classes(TABLE, 2),
        "y ~ a * colour + b",
        "ridge",
        {"costs": {"k1": {"k0": 3}}},
    ),
    "three classes": (as_classes(TABLE, 3), "y", "additive", {}),
}
N, VALUE = r"([-+]?[\d,]*\.?\d+)", r"('\w+'|-?[\d,]*\.?\d+)"


def figure(text):
    return text.strip("'") if text.startswith("'") else float(text.replace(",", ""))


def assert_rounds_to(text, value, digits=2):
    assert figure(text) == pytest.approx(value, rel=0.51 * 10.0 ** (1 - digits), abs=1e-9)


class Reader:
    """It checks a sentence by setting columns and asking for predictions."""

    def __init__(self, job):
        self.table, target, method, options = JOBS[job]
        self.model = uc.fit(self.table, target, method, cv=3, **options)
        self.options = {"exposure": 1} if "exposure" in options else {"original": job == "log"}

    def mean(self, sentence, **values):
        rows = self.table.with_columns(**{name: pl.lit(figure(v)) for name, v in values.items()})
        if label := re.search(r"chance of '(\w+)'", sentence):
            own = list(self.model.classes).index(label[1])
            return 100 * self.model.predict_proba(rows)[:, own].mean()
        return self.model.predict(rows, **self.options).mean()

    def check_share(self, name, low, high, share):
        inside = self.table[name].is_between(figure(low), figure(high))
        assert_rounds_to(share, 100 * inside.mean())

    def check(self, s, heading=""):
        """It returns the number of figures that it checked."""
        third = dict(re.findall(rf", where (\w+) is {N}", heading))

        def at(value, **others):
            return self.mean(s, **{name: value}, **others, **third)

        if m := re.match(
            rf"Each further {N} of (\w+) (adds|subtracts) about {N} .* from {N} to {N}, where {N}%",
            s,
        ):
            step, name, verb, size, low, high, share = m.groups()
            slope = (at(high) - at(low)) / (figure(high) - figure(low))
            assert_rounds_to(size, slope * figure(step) * (1 if verb == "adds" else -1))
            self.check_share(name, low, high, share)
            return 5
        if m := re.match(rf"As (\w+) goes from {N} to {N}, where {N}%.* goes from {N}%? to {N}", s):
            name, low, high, share, first, last = m.groups()
            assert_rounds_to(first, at(low)), assert_rounds_to(last, at(high))
            self.check_share(name, low, high, share)
            if peak := re.search(rf"It is (highest|lowest) near {N}, at {N}", s):
                assert_rounds_to(peak[3], at(peak[2]))
                assert (at(peak[2]) > at(low)) == (at(peak[2]) > at(high)) == (peak[1] == "highest")
            return 5 + 2 * bool(peak)
        if m := re.match(r"For (\w+), compared with the reference level ('\w+')", s):
            name, found = m[1], re.findall(rf"('\w+') (adds|subtracts) about {N}", s)
            for level, verb, size in found:
                assert_rounds_to(size, (at(level) - at(m[2])) * (1 if verb == "adds" else -1))
            return len(found)
        if m := re.match(r"The chance of '\w+' averages .*? where (\w+) is", s):
            name, found = m[1], re.findall(rf"{N}% (?:where \w+ is|for) ('\w+')", s)
            for size, level in found:
                assert_rounds_to(size, at(level))
            return len(found)
        name, start, end = re.match(rf"Taking (\w+) from {VALUE} to {VALUE} ", s).groups()
        found = re.findall(rf"{N}(?: percentage points)? where (\w+) is {VALUE}", s)
        for size, other, value in found:
            assert_rounds_to(size, at(end, **{other: value}) - at(start, **{other: value}))
        return sum(
            not each.startswith("'")
            for each in (start, end, *np.ravel(found)[::3], *np.ravel(found)[2::3])
        )


def figures_in(sentence):
    return re.findall(rf"(?<![\w']){N}", sentence)


@pytest.mark.one_in(2)
@pytest.mark.parametrize("job", JOBS)
def test_the_sentence_of_each_driver_and_pair_is_true(job, tmp_path):
    reader = Reader(job)
    reader.model.save(tmp_path / "m")
    uc.load(tmp_path / "m").report(tmp_path / "r.html")
    drivers = (tmp_path / "r.html").read_text().split("Each figure sets")[1].split("<h2>")[0]
    captions = re.findall(r"<figcaption><b>(?!The tree)(.*?)</b>(.*?)</figcaption>", drivers)
    assert len(captions) >= 3
    for heading, sentence in (map(html.unescape, caption) for caption in captions):
        assert reader.check(sentence, heading) == len(figures_in(sentence)), sentence


def test_the_typical_error_is_that_of_held_out_rows_in_the_original_units():
    model = Reader("log").model
    held, words = model.held_out, " ".join(model.summary().split())
    factor = (held["actual"] - held["prediction"]).exp().mean()
    misses = np.abs(POSITIVE["y"] - factor * held["prediction"].exp()).to_numpy()
    said = re.search(rf"typically off by {N}: .* within {N}\. .*? off by {N}", words).groups()
    guessed = np.abs(POSITIVE["y"] - POSITIVE["y"].mean()).median()
    for text, value in zip(said, [*np.quantile(misses, [0.5, 0.9]), guessed], strict=True):
        assert_rounds_to(text, value)


def test_what_a_cut_off_catches_and_costs_is_that_of_held_out_rows():
    model = Reader("two classes").model
    held, words = model.held_out, " ".join(model.summary().split())
    truth, flagged = (held["actual"] == "k1").to_numpy(), (held["p_k1"] > 0.25).to_numpy()
    said = figures_in(re.search(r"On rows that it had not seen.*without a model", words)[0])
    shares = [
        (truth == flagged).mean(),
        0.5,
        0.25,
        flagged.mean(),
        flagged[truth].mean(),
        truth[flagged].mean(),
    ]
    costs = [np.mean(3 * (truth & ~flagged) + (~truth & flagged)), 0.5]
    shares = np.multiply(shares, 100)
    for text, value in zip(said, [*shares[:2], 3, 1, *shares[2:], *costs], strict=True):
        assert_rounds_to(text, value)


def test_noise_is_given_no_drivers():
    noise = BASE.with_columns(y=np.random.default_rng(0).normal(size=180))
    assert str(uc.compare(noise, "y", "linear,ridge")).startswith(
        "None of the columns clearly helps"
    )


def test_an_error_names_the_keyword_in_python_and_the_flag_in_the_shell(ucurve):
    BASE.write_csv("t.csv")
    with pytest.raises(uc.InputError, match=r'Add family="tweedie"\.'):
        uc.fit(BASE, "y", family="poisson", power=1.5)
    flags = "--target", "y", "--family", "poisson", "--power", 1.5
    assert "Add --family tweedie." in ucurve("fit", "t.csv", *flags).err
    message = "'drop=1' can't be used. Give drop=, date_format=\"%d %m\" or stream=False."
    assert (
        as_flags(message)
        == "'drop=1' can't be used. Give --drop, --date-format '%d %m' or --no-stream."
    )


def test_the_library_names_no_flag():
    package = Path(uc.__file__).parent
    for path in package.rglob("*.py"):
        if path.parent.name != "cli" and path.name != "flags.py":
            assert not re.findall(
                r"(?<![\w`(-])--[a-z{].*", re.sub("``.*?``", "", path.read_text())
            ), path
