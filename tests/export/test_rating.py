"""A rating table adds up to the model, within the error that it states; so does its workbook."""

import numpy as np
import openpyxl
import polars as pl
import pytest
from scipy.special import expit
from support import as_classes, as_family, assert_close, from_r, mixed, through_libreoffice

import ucurve as uc

TABLE = mixed(600).with_columns(
    pl.col("colour").replace({"red": "=1+1", "green": "Blue"}),
    pl.col("flag").replace({"yes": None}),
    y=pl.col("y") + pl.col("a") * pl.col("count"),
    day=pl.date(2020, 1, 1) + pl.duration(days=pl.int_range(600)),
)
COUNTS, POISSON = as_family(TABLE, "poisson")
JOBS = {
    "formula": (TABLE, "y ~ a * colour + I(a^2) + log(count + 1) + b + flag + day", "linear", {}),
    "steps": (TABLE, "y ~ cut(count, c(1, 3), right=FALSE) + offset(w)", "linear", {}),
    "counts": (COUNTS.drop("w"), "y", "pairwise", POISSON),
    "classes": (as_classes(TABLE, 2), "y", "additive", {"positive": "k0", "weights": "w"}),
    "capped": (TABLE.with_columns((pl.col("y") / 5).exp()), "y", "pairwise-log", {}),
    "smoother": (TABLE, "y ~ a", "smoothing-spline", {}),
}


def fitted(job):
    table, target, method, options = JOBS[job]
    return table, uc.fit(table, target, method, cv=3, categorical="colour", **options)


def with_date_parts(table):
    day = pl.col("day").dt
    leap_day = day.ordinal_day() + ((day.month() > 2) & ~day.is_leap_year())
    return table.with_columns(
        day.strftime("%a").alias("weekday(day)"), leap_day.alias("day_of_year(day)")
    )


def points_by_hand(rates, table, right=True):
    """Look each row up in the table, as its reader would."""
    table = with_date_parts(table)
    total = np.full(len(table), rates["points"][0])
    for (term,), rows in rates[1:].group_by("term"):
        found = np.zeros(len(table))
        for row in rows.iter_rows(named=True):
            inside = pl.lit(True)
            for name, k in zip(term.split(":"), ("", "2", "3"), strict=False):
                x, level, low, high = pl.col(name), *(row[c + k] for c in ("level", "low", "high"))
                if level == "(missing)":
                    inside &= x.is_null()
                elif low is None:
                    inside &= x == level
                else:
                    inside &= x.to_physical().is_between(low, high, "right" if right else "left")
            inside = table.select(inside.fill_null(False)).to_series().to_numpy()
            assert inside.sum() == row["rows"]
            found[inside] = row["points"]
        total += found
    return total


@pytest.mark.parametrize("job", JOBS)
def test_the_points_add_up_to_the_model_within_the_stated_error(job, tmp_path):
    table, model = fitted(job)
    model.save(tmp_path / "m")
    rates = uc.load(tmp_path / "m").rating_table()
    own = model.explain(table).drop("prediction", "offset", "ceiling", strict=False)
    errors = points_by_hand(rates, table, right=job != "steps") - own.sum_horizontal().to_numpy()
    assert np.abs(errors).max() == pytest.approx(rates["error"][0], abs=1e-12)
    assert errors.std() < 0.1 * own.sum_horizontal().std()
    finer = model.rating_table(bands=80)["error"][0]
    assert finer <= rates["error"][0] + 1e-12


def test_a_tariff_has_the_ratios_of_its_coefficients_and_balances():
    policies = from_r("MASS::Insurance")
    model = uc.fit(
        policies, "Claims ~ C(District) + Group + Age", family="poisson", exposure="Holders"
    )
    rates = model.rating_table()
    factors = rates.filter(pl.col("points") != 0)["factor"]
    assert_close(factors.sort(), model.coefficients["ratio"].sort(), 1e-12)
    assert rates.filter(term="Age")["level"].to_list() == ["<25", "25-29", "30-35", ">35"]
    assert_close(rates["expected"], rates["actual"], 1e-8)
    by_age = policies["Age", "Holders", "Claims"].group_by("Age").sum().sort("Age")
    assert_close(
        rates.filter(term="Age").sort("level")["exposure", "actual"],
        by_age["Holders", "Claims"],
        1e-12,
    )


def test_models_that_are_not_one_sum_are_refused():
    for model in (uc.fit(TABLE, "y", "tree"), uc.fit(as_classes(TABLE, 3), "y")):
        with pytest.raises(uc.InputError, match="rating table"):
            model.rating_table()


def test_a_label_that_looks_like_a_formula_stays_text(ucurve):
    fitted("formula")[1].save("m")
    assert "off by at most" in ucurve("export", "m", "--to", "xlsx", "--out", "r.xlsx").err
    book = openpyxl.load_workbook("r.xlsx")
    cells = [cell for sheet in book for row in sheet for cell in row if cell.value == "=1+1"]
    assert {cell.data_type for cell in cells} == {"s"}
    assert book["Calculator"]["B4"].data_type == "f"


@pytest.mark.needs("UCURVE_SOFFICE")
@pytest.mark.parametrize("job", JOBS)
def test_the_recalculated_workbook_gives_the_predictions_that_it_claims(job, tmp_path):
    table, model = fitted(job)
    model.to_excel(tmp_path / "as-written.xlsx")
    rows = pl.concat([table[:8], table.filter(pl.col("b").is_null())[:2], table[:1]])
    for k, row in enumerate(with_date_parts(rows).iter_rows(named=True)):
        book = openpyxl.load_workbook(tmp_path / "as-written.xlsx")
        row |= {"exposure": row.get("e"), "offset": row.get("w")}
        for name, cell, *_ in book["Calculator"].iter_rows(min_row=7):
            if name.value is None:
                break
            if k < 10 and cell.data_type != "f":
                cell.value = row[name.value]
                cell.data_type = "s" if isinstance(cell.value, str) else cell.data_type
        book.save(tmp_path / f"{k}.xlsx")  # This drops the values that were stored.
    through_libreoffice(tmp_path, *(f"{k}.xlsx" for k in range(11)))

    def shown(name):
        return openpyxl.load_workbook(tmp_path / name, data_only=True)["Calculator"]["B4"].value

    eta = points_by_hand(model.rating_table(), table, right=job != "steps")
    expected = {
        "counts": lambda: np.exp(eta) * table["e"].to_numpy(),
        "capped": lambda: np.exp(eta),
        "classes": lambda: expit(eta),
        "steps": lambda: eta + table["w"].to_numpy(),
    }.get(job, lambda: eta)()
    index = [*range(8), *np.flatnonzero(table["b"].is_null())[:2]]
    assert_close([shown(f"again/{k}.xlsx") for k in range(10)], expected[index], 1e-9)
    assert shown("again/10.xlsx") == pytest.approx(shown("as-written.xlsx"))
