import gc
import importlib
import pkgutil

import pytest

import ucurve
from ucurve.api.compiling import compile_all, share_out
from ucurve.methods.kernels import uncompiled
from ucurve.numerics.kernel import awaits_compiling


def test_each_method_is_compiled_once_and_the_quickest_first():
    costs = {"a": 13, "b": 7, "c": 3, "d": 1}
    assert share_out(costs, 2) == [["a"], ["d", "c", "b"]]
    assert share_out({"a": 3, "b": 3, "c": 2, "d": 1}, 3) == [["a"], ["b"], ["d", "c"]]
    assert share_out(costs, 1) == [["d", "c", "b", "a"]]
    assert share_out({}, 8) == [[]]


def test_a_compiled_method_is_not_waited_for_again():
    ucurve.fit(example="diabetes", method="tree", cv=None)
    assert not uncompiled(["tree", "ridge"])
    assert gc.isenabled()


@pytest.mark.exhaustive
def test_compiling_everything_leaves_no_kernel():
    compile_all(1)
    names = (module.name for module in pkgutil.walk_packages(ucurve.__path__, "ucurve."))
    modules = [importlib.import_module(name) for name in names if "__main__" not in name]
    kernels = [f for module in modules for f in vars(module).values() if hasattr(f, "py_func")]
    assert len(kernels) > 40
    assert [f.__name__ for f in kernels if awaits_compiling(f)] == []
