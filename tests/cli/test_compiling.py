from ucurve.cli.compiling import compile_method, share_out
from ucurve.methods.kernels import uncompiled


def test_each_method_is_compiled_once_and_the_slowest_by_a_helper():
    costs = {"a": 14, "b": 8, "c": 5, "d": 3}
    assert share_out(costs, 1) == [["a", "b", "c", "d"]]
    assert share_out(costs, 2) == [["b", "c", "d"], ["a"]]
    assert share_out(costs, 64) == [["d"], ["a"], ["b"], ["c"]]
    assert share_out({}, 8) == [[]]


def test_a_compiled_method_is_not_waited_for_again():
    compile_method("tree")
    assert "tree" not in uncompiled()
