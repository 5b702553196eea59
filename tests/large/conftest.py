import pytest

from ucurve.data import first_pass
from ucurve.data.reading import dataset


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    """So that a small table has many batches and parts."""
    monkeypatch.setattr(dataset, "BATCH_CELLS", 1_500)
    monkeypatch.setattr(dataset, "_BATCHES", 3)
    monkeypatch.setattr(dataset, "_LEAST_WIDTH", 1)
    monkeypatch.setattr(dataset, "_HEAD_CELLS", 500)


@pytest.fixture
def small_sketch(monkeypatch):
    """So that whatever took the sketch for the whole table would be far off."""
    monkeypatch.setattr(first_pass, "SKETCH_ROWS", 150)
