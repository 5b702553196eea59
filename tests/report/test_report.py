import os
import re

import matplotlib as mpl
import polars as pl
import pytest
from matplotlib.figure import Figure
from support import as_classes, as_family, assert_close, gaussian, mixed, suited, takes

import ucurve as uc
from ucurve.methods.registry import METHODS
from ucurve.report.figures.style import tick_labels

mpl.use("agg")

SCRIPT = "<script>alert(1)</script>"
NAMES = {"a": SCRIPT, "b": "가격 价格 $x^$", "colour": "a_very_long_name_" * 8}


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    """Prices, a decision, counts, several classes, an interaction, time order, and a check."""
    folder, table = tmp_path_factory.mktemp("pages"), mixed(150)
    prices = table.rename(NAMES).with_columns(pl.col("y") * 1e5 + 1e6, id=pl.int_range(150) + 7000)
    methods = ["additive", "lasso", "forward"]
    result = uc.compare(prices, "y", methods, drop="id", yardstick=True, cv=3)
    counts, options = as_family(
        table.rename({"a": "WWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWW"}), "poisson"
    )
    classes = as_classes(table, 3).with_columns(pl.col("y").replace({"k0": SCRIPT}))
    wordy = table.with_columns(pl.col("colour") + " and a very long level", pl.col("b") * 1e-7)
    days = table.with_columns(day=pl.date(2020, 1, 1) + pl.duration(days=pl.int_range(150)))
    each = [
        result,
        uc.fit(as_classes(table, 2), "y", "ridge", costs={"k1": {"k0": 4}}, cv=3),
        uc.fit(counts, "y", "pairwise", cv=3, **options),
        uc.fit(classes.rename(NAMES), "y", uc.Tree(grid=[0.01, 0.02])),
        uc.fit(wordy, "y ~ a * colour + b * count"),
        uc.fit(days, "y ~ day + a", time="day", cv=3),
        result.best.evaluate(prices),
    ]
    for k, found in enumerate(each):
        found.report(folder / f"{k}.html")
    return [folder / f"{k}.html" for k in range(len(each))]


def test_the_sections_come_in_the_readers_order_and_names_are_escaped(pages):
    text = pages[0].read_text()
    assert re.findall("<h2>(.*?)</h2>", text) == [
        *("The data", "What drives y", "How good it is"),
        *("How the model was chosen", "How to repeat it"),
    ]
    assert "<td>(boosting)</td>" in text
    assert "<th>id</th>" not in text
    assert "Over time" in pages[5].read_text()
    assert all("<script" not in page.read_text() for page in pages)


def test_errors_are_in_the_targets_units(pages):
    words = re.sub(r"<[^>]*>", " ", pages[0].read_text())
    assert "squared" not in words.replace("root of the mean squared error", "")
    assert not re.search(r"\de\+\d", words)


@pytest.mark.parametrize(
    ("ticks", "expected"),
    [
        ([0, 5e5, 1e6, 1.5e6], ["0", "0.5M", "1.0M", "1.5M"]),
        ([5e4, 1e5, 1.5e5], ["50k", "100k", "150k"]),
        ([5000, 10000], ["5,000", "10,000"]),
        ([1990, 2000], ["1990", "2000"]),
        ([0.25, 0.5], ["0.25", "0.50"]),
    ],
)
def test_an_axis_has_one_style_of_tick(ticks, expected):
    assert tick_labels(ticks, max(ticks)) == expected


CLIPPED = """[...document.querySelectorAll('svg')].flatMap(svg => {
    const outer = svg.getBoundingClientRect();
    return [...svg.querySelectorAll('text')].filter(text => {
        const box = text.getBoundingClientRect();
        return box.left < outer.left - 1 || box.right > outer.right + 1
            || box.top < outer.top - 1 || box.bottom > outer.bottom + 1;
    }).map(text => text.textContent);
})"""


@pytest.mark.needs("UCURVE_CHROMIUM")
@pytest.mark.parametrize("width", [390, 1100])
def test_in_a_browser_nothing_overflows_and_no_label_is_clipped(pages, width):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=os.environ["UCURVE_CHROMIUM"])
        page, events = browser.new_page(viewport={"width": width, "height": 800}), []
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda found: events.append(str(found)))
        page.on("request", lambda r: r.is_navigation_request() or events.append(r.url))
        for path in pages:
            page.goto(path.as_uri())
            page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
            assert page.evaluate("document.documentElement.scrollWidth") <= width, path.name
            assert page.evaluate(CLIPPED) == [], path.name
        assert SCRIPT in page.inner_text("body")
        assert not events
        browser.close()


@pytest.mark.one_in(3)
@pytest.mark.parametrize("name", METHODS)
def test_every_method_has_a_report_and_a_notebook_view(name, tmp_path):
    table = suited(mixed().with_columns(y=pl.col("y") + 2 * pl.col("a")), name).select("a", "y")
    for rows in (table, as_classes(table, 2))[: 1 + takes(name, "2-classes")]:
        model = uc.fit(rows, "y", name, cv=3)
        model.report(tmp_path / "r.html")
        assert "Each figure sets one predictor" in (tmp_path / "r.html").read_text()
        assert f"{name} model of y" in model._repr_html_()


@pytest.mark.parametrize(("n", "p"), [(1_000_000, 3), (40, 2000), (2000, 200)])
@pytest.mark.exhaustive
def test_the_page_stays_small(n, p, tmp_path):
    uc.compare(*gaussian(n, p), ["ridge", "lasso"], cv=3).report(tmp_path / "r.html")
    assert (tmp_path / "r.html").stat().st_size < 1e6


def test_each_figure_draws_on_the_callers_axes():
    table = mixed().rename({"a": "$a^$"})
    numbers, tree = uc.fit(table, "y", "lasso"), uc.fit(as_classes(table, 2), "y", "tree")
    kinds = {
        numbers: ("curve", "path", "effect", "importance", "residuals"),
        tree: ("tree", "roc", "calibration", "confusion", "gains"),
    }
    for model, kind in [(each, kind) for each in kinds for kind in kinds[each]]:
        ax = Figure().add_subplot()
        assert model.plot(kind, ax=ax) is ax
        assert ax.has_data()
        ax.figure.draw_without_rendering()
    assert_close(
        numbers.plot(ax=Figure().add_subplot()).lines[1].get_ydata(), numbers.curve["cv"], 0
    )
    with pytest.raises(uc.InputError, match="no roc plot"):
        numbers.plot("roc")


def test_importance_is_the_rise_in_held_out_loss():
    X, y = gaussian(2000, 4, rho=0)
    model = uc.fit(X, y)
    rises = dict(model.importance["variable", "gain"].rows())
    assert_close(
        [rises[f"x{j}"] for j in range(4)],
        2 * (model.coefficients["estimate"][1:] * X.std(axis=0)) ** 2,
        0.1,
    )
