import io
import json
import shutil
import zipfile

import numpy as np
import pytest
from support import TESTS, answers, as_family, assert_close, assert_contains, mixed, suited

import ucurve as uc
from ucurve.storage.atomic import write_files

FIXTURES = json.loads((TESTS / "fixtures" / "predictions.json").read_text())
RELEASED = {
    f"{file.parent.name}/{name}": said
    for file in sorted(TESTS.glob("fixtures/format-*/answers.json"))
    for name, said in json.loads(file.read_text()).items()
}


@pytest.fixture
def saved(tmp_path):
    uc.fit(mixed(), "y", uc.Tree(grid=[0.01])).save(tmp_path / "m.ucurve")
    return tmp_path / "m.ucurve"


def rewrite(path, edit):
    """Let ``edit(manifest, arrays)`` change a model file."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members.pop("model.json"))
    arrays = {name: np.load(io.BytesIO(content)) for name, content in members.items()}
    edit(manifest, arrays)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model.json", json.dumps(manifest))
        for name, array in arrays.items():
            with archive.open(name, "w") as member:
                np.save(member, array)


def test_the_file_holds_json_and_plain_arrays_and_is_the_same_each_time(saved):
    first = saved.read_bytes()
    uc.load(saved).save(saved)
    assert saved.read_bytes() == first
    names = zipfile.ZipFile(io.BytesIO(first)).namelist()
    assert {name.rsplit(".")[-1] for name in names} == {"json", "npy"}


def test_every_truncation_is_refused(saved):
    whole = saved.read_bytes()
    for size in range(0, len(whole), 97):
        saved.write_bytes(whole[:size])
        with pytest.raises(uc.InputError, match="damaged"):
            uc.load(saved)


@pytest.mark.parametrize(
    ("field", "spoil"),
    [
        ("right", lambda right: right + 1000),
        ("right", lambda right: right * 0),
        ("column", lambda column: column + 50),
        ("sides", lambda sides: sides[:1]),
        ("value", lambda value: value[1:]),
        ("value", lambda value: value * np.nan),
        ("value", lambda value: value.astype(object)),
        ("right", lambda right: right.astype(float)),
    ],
)
def test_an_inconsistent_tree_is_refused(saved, field, spoil):
    def edit(manifest, arrays):
        name = manifest["model"]["model"][field]["array"]
        arrays[name] = spoil(arrays[name])

    rewrite(saved, edit)
    with pytest.raises(uc.InputError, match="damaged"):
        uc.load(saved)


def test_a_newer_format_asks_for_an_upgrade(saved):
    rewrite(saved, lambda manifest, _: manifest.update(format=99))
    with pytest.raises(uc.InputError, match=r"version 99.*Upgrade"):
        uc.load(saved)


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_write_leaves_every_earlier_file_and_no_litter(tmp_path, failure):
    def fail(file):
        file.write(b"half")
        raise failure

    for name in "ab":
        (tmp_path / name).write_text("earlier")
    with pytest.raises((uc.InputError, KeyboardInterrupt)):
        write_files({tmp_path / "a": lambda file: file.write(b"new"), tmp_path / "b": fail})
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"] * 2


def leaves(node):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(child, dict | list):
            yield from leaves(child)


@pytest.mark.parametrize("name", FIXTURES)
def test_a_file_of_each_format_version_still_predicts(name):
    model = uc.load(TESTS / "fixtures" / f"{name}.ucurve")
    predicted = (model.predict_proba if hasattr(model, "classes") else model.predict)(
        mixed(5, seed=9)
    )
    assert_close(predicted, FIXTURES[name], 1e-12)
    assert model.method in model.summary()


@pytest.mark.one_in(5)
@pytest.mark.parametrize("name", RELEASED)
def test_a_released_file_of_each_method_and_target_says_what_it_said(name, tmp_path):
    model = uc.load(TESTS / "fixtures" / f"{name}.ucurve")
    model.save(tmp_path / "again")
    for each in (model, uc.load(tmp_path / "again")):
        assert_contains(answers(each), RELEASED[name], 1e-10)


@pytest.mark.one_in(4)
@pytest.mark.parametrize("name", [*FIXTURES, "linear", "knn", "smoothing-spline"])
def test_any_edit_to_a_file_gives_a_working_model_or_an_input_error(name, tmp_path):
    rng, refused, file = np.random.default_rng(0), 0, TESTS / "fixtures" / f"{name}.ucurve"
    if name not in FIXTURES:  # Today's format, with a family and an exposure.
        table, given = as_family(suited(mixed(), name), "tweedie")
        uc.fit(table, "y", name, weights="w", cv=2, **given).save(file := tmp_path / "new")

    def edit(manifest, arrays):
        if rng.random() < 0.5:
            node, key = (places := list(leaves(manifest)))[rng.integers(len(places))]
            node[key] = [None, -1, 0, 10**6, 0.5, "x", [], {}, True, "nan"][rng.integers(10)]
        else:
            array = arrays[key := rng.choice(list(arrays))]
            arrays[key] = [array[1:], array[None], array[::-1], array.T, np.zeros_like(array)][
                rng.integers(5)
            ]

    for _ in range(60):
        rewrite(shutil.copy(file, tmp_path / "m"), edit)
        try:
            model = uc.load(tmp_path / "m")
            assert len(model.predict(mixed(5, seed=9).with_columns(e=2.0))) == 5
            assert model.summary()
        except uc.InputError:
            refused += 1
    assert refused > 25


def test_a_field_that_no_format_has_is_refused(saved):
    rewrite(saved, lambda manifest, _: manifest["model"]["design"].update(colour="red"))
    with pytest.raises(uc.InputError, match="damaged"):
        uc.load(saved)
