"""Every public name says what it takes and gives, and its example runs."""

import doctest
import inspect

import matplotlib as mpl
import pytest
from matplotlib import pyplot

import ucurve as uc
from ucurve.cli.options import flag_of
from ucurve.options import CompareOptions, RunOptions, TableOptions, declared
from ucurve.signatures import described

mpl.use("agg")

PUBLIC = {name: getattr(uc, name) for name in uc.__all__ if name not in ("estimators", "lab")}
for module in (uc.estimators, uc.lab):
    PUBLIC |= {name: getattr(module, name) for name in module.__all__}
# The caller is given these, and never makes one.
RESULTS = ("Bootstrap", "Comparison", "Evaluation", "Experiment", "Model")


def members(name, kind):
    found = inspect.getmembers(PUBLIC[name], kind) if name in RESULTS else []
    return {key: member for key, member in found if not key.startswith("_")}


@pytest.mark.parametrize("name", PUBLIC)
def test_a_docstring_lists_the_arguments_of_its_signature_and_its_result(name):
    made = {} if name in (*RESULTS, "UcurveWarning") else {name: PUBLIC[name]}
    for key, each in (made | members(name, inspect.isfunction)).items():
        signature = inspect.signature(each)
        assert set(described(each)) == signature.parameters.keys() - {"self"}, key
        if inspect.isfunction(each):
            assert ("Returns:" in each.__doc__) == (
                signature.return_annotation not in (None, "None")
            ), key
    for key, each in members(name, lambda member: isinstance(member, property)).items():
        assert each.__doc__, key


@pytest.mark.parametrize("name", PUBLIC)
def test_the_examples_give_what_they_show(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names, runner = {"uc": uc}, doctest.DocTestRunner(verbose=False)
    for key, each in ({name: PUBLIC[name]} | members(name, inspect.isfunction)).items():
        test = doctest.DocTestParser().get_doctest(inspect.getdoc(each), names, key, None, 0)
        failed, tried = runner.run(test, clear_globs=False)
        assert (failed, tried > 0) == (0, True), key
        names = test.globs if key == name else names
    pyplot.close("all")


@pytest.mark.parametrize(
    ("call", "group"), [("compare", CompareOptions), ("fit", RunOptions), ("check", TableOptions)]
)
def test_each_option_is_in_the_signature_the_docstring_and_the_flags(call, group, ucurve):
    parameters, flags = inspect.signature(PUBLIC[call]).parameters, ucurve(call, "--help").out
    for name, (_, option) in declared(group).items():
        assert parameters[name].default == option.default
        assert option.help in " ".join(described(PUBLIC[call])[name].split())
        assert (flag_of(name).split("/")[0] in flags) == (option.shell is not None), name
    with pytest.raises(TypeError, match=r"no argument 'wieghts'\. Did you mean 'weights'"):
        PUBLIC[call](example="diabetes", wieghts="age")


@pytest.mark.parametrize("name", PUBLIC)
def test_no_signature_spells_out_numpys_types(name):
    made = {} if name in (*RESULTS, "UcurveWarning") else {name: PUBLIC[name]}
    for key, function in (made | members(name, inspect.isfunction)).items():
        assert "dtype" not in str(inspect.signature(function)), key


def test_check_takes_the_callers_own_bases():
    assert not uc.check(example="diabetes", target="progression ~ f(bmi)", bases={"f": abs})
