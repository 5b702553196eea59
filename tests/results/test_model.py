import numpy as np
import polars as pl
import pytest
from support import assert_close, gaussian, mixed

import ucurve as uc


def test_at_keeps_the_error_on_the_grid_and_refits_off_it():
    model = uc.fit(*gaussian(50, 4), uc.Lasso(grid=[1, 0.1]))
    assert model.at(1).figures == model.curve.row(0, named=True)
    between = model.at(0.3)
    assert between.knob == 0.3
    assert "cv" not in between.figures
    alone = uc.fit(*gaussian(50, 4), uc.Lasso(grid=[0.3]))
    assert_close(between.coefficients["estimate"], alone.coefficients["estimate"], 1e-12)
    assert "λ = 0.3" in between.summary()


def test_a_loaded_model_moves_only_with_its_own_training_rows(tmp_path):
    table = mixed()
    model = uc.fit(table, "y", "ridge", weights="w")
    model.save(tmp_path / "m")
    table.write_csv(tmp_path / "t.csv")
    loaded = uc.load(tmp_path / "m")
    assert_close(
        loaded.at(5, data=tmp_path / "t.csv").predict(table), model.at(5).predict(table), 1e-13
    )
    with pytest.raises(uc.InputError, match="data="):
        loaded.at(5)
    with pytest.raises(uc.InputError, match="not the rows"):
        loaded.at(5, data=table.with_columns(pl.col("a") * 2))


def test_an_array_that_changed_since_the_fit_is_noticed():
    X, y = gaussian(50, 2)
    model, original = uc.fit(X, y, "ridge"), X.copy()
    X *= 2
    with pytest.raises(uc.InputError, match="changed since"):
        model.at(1)
    assert model.at(1, data=(original, y)).knob == 1


def test_a_model_lacks_what_its_kind_does_not_have():
    model = uc.fit(*gaussian(30, 2), "knn")
    assert not hasattr(model, "coefficients")
    with pytest.raises(uc.InputError, match="no budget"):
        model.at(budget=1)
    with pytest.raises(uc.InputError, match="whole number"):
        model.at(2.5)
    with pytest.raises(uc.InputError, match="no knob"):
        uc.fit(*gaussian(30, 2)).at(1)


@pytest.mark.parametrize("method", ["linear", "knn", "tree"])
def test_no_rows_give_no_predictions(method):
    table = mixed()
    assert uc.fit(table, "y", method).predict(table[:0]).shape == (0,)


def test_predict_names_what_is_wrong_with_the_new_rows():
    model = uc.fit(mixed(gaps=False), "y", drop="w")
    with pytest.raises(uc.InputError, match="lacks 1 column that the model uses: 'b'"):
        model.predict(mixed().drop("b"))
    with pytest.raises(
        uc.InputError, match="'a' must hold numbers or dates, but has 'tall' in row 1"
    ):
        model.predict(mixed().with_columns(a=pl.lit("tall")))
    with pytest.warns(uc.UcurveWarning, match="missing in 'b'"):
        assert np.isfinite(model.predict(mixed())).all()
