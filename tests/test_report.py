import re
import shutil

import matplotlib as mpl
import pytest
from matplotlib.figure import Figure
from support import FOR_NUMBERS, as_classes, assert_close, gaussian, mixed, suited

import ucurve as uc
from ucurve.methods.registry import METHODS

mpl.use("agg")

SCRIPT = "<script>alert(1)</script>"
NAMES = {"a": SCRIPT, "b": "가격 价格 $x^$", "colour": "a_very_long_name_" * 8}


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder, table = tmp_path_factory.mktemp("pages"), mixed(150)
    uc.compare(table.rename(NAMES), "y", ["additive", "lasso", "forward"], yardstick=True).save(
        folder / "numbers"
    )
    classes = as_classes(table, 3).with_columns(y=as_classes(table, 3)["y"].replace({"k0": SCRIPT}))
    uc.fit(classes.rename(NAMES), "y", uc.Tree(grid=[0.01, 0.02])).report(folder / "classes.html")
    return [folder / "numbers" / "report.html", folder / "classes.html"]


def test_the_sections_come_in_order_and_names_are_escaped(pages):
    text = pages[0].read_text()
    assert re.findall("<h2>(.*?)</h2>", text) == [
        *("Warnings", "Leaderboard", "How flexible?", "What the additive model says"),
        *("On held-out rows", "How to repeat it"),
    ]
    assert "<td>(boosting)</td>" in text
    assert all("<script" not in page.read_text() for page in pages)


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on the PATH")
def test_in_a_browser_on_a_phone(pages):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page, events = browser.new_page(viewport={"width": 390, "height": 800}), []
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda found: events.append(str(found)))
        page.on(
            "request", lambda request: request.is_navigation_request() or events.append(request.url)
        )
        for path in pages:
            page.goto(path.as_uri())
            page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
            assert page.evaluate("document.documentElement.scrollWidth") <= 390
            assert SCRIPT in page.inner_text("body")
        assert not events
        browser.close()


@pytest.mark.parametrize("name", METHODS)
def test_every_method_has_a_report_and_a_notebook_view(name, tmp_path):
    table = suited(mixed(), name).select("a", "y")
    for rows in (table, as_classes(table, 2))[: 1 + (name not in FOR_NUMBERS)]:
        model = uc.fit(rows, "y", name, cv=3)
        model.report(tmp_path / "r.html")
        assert "Importance" in (tmp_path / "r.html").read_text()
        assert f"{name} model of y" in model._repr_html_()


@pytest.mark.parametrize(("n", "p"), [(1_000_000, 3), (40, 2000)])
@pytest.mark.exhaustive
def test_the_page_stays_small(n, p, tmp_path):
    uc.compare(*gaussian(n, p), ["ridge", "lasso"], cv=3).report(tmp_path / "r.html")
    assert (tmp_path / "r.html").stat().st_size < 1e6


def test_each_figure_draws_on_the_callers_axes():
    table = mixed().rename({"a": "$a^$"})
    numbers, tree = uc.fit(table, "y", "lasso"), uc.fit(as_classes(table, 2), "y", "tree")
    kinds = {
        numbers: ("curve", "path", "effect", "importance", "residuals"),
        tree: ("tree", "roc", "calibration", "confusion"),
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
    rises = model._source.inspect(model._fit).importance
    assert_close(
        [rises[f"x{j}"] for j in range(4)],
        2 * (model.coefficients["estimate"][1:] * X.std(axis=0)) ** 2,
        0.1,
    )
