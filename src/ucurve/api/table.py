"""``uc.table``."""

from collections.abc import Mapping, Sequence

from ucurve.errors import InputError, check_names, check_whole
from ucurve.options import Names
from ucurve.report.side_by_side import CoefficientTable
from ucurve.results.model import Model


def table(
    models: Model | Sequence[Model] | Mapping[str, Model],
    *,
    digits: int = 3,
    keep: Names = (),
    omit: Names = (),
) -> CoefficientTable:
    """Set models' coefficients side by side, as a paper does.

    Args:
        models: Models with coefficients, or a dict that gives each its heading.
        digits: The number of significant digits.
        keep: The only coefficients or terms to show, in this order.
        omit: Coefficients or terms to leave out.

    Returns:
        A table that prints as text, and has ``to_html()`` and ``to_latex()``.

    Example:
        >>> formulas = "progression ~ bmi", "progression ~ bmi + bp"
        >>> table = uc.table([uc.fit(example="diabetes", target=text) for text in formulas])
        >>> "tabular" in table.to_latex()
        True
    """
    if not isinstance(models, Mapping):
        listed = models if isinstance(models, Sequence) else [models]
        models = {f"({k})": model for k, model in enumerate(listed, start=1)}
    if not models or not all(isinstance(model, Model) for model in models.values()):
        raise InputError("A table needs one or more models, as uc.fit returns them.")
    fits = {str(name): model._fit for name, model in models.items()}
    names = check_names("keep", keep), check_names("omit", omit)
    return CoefficientTable(fits, check_whole("digits", digits, 1, 15), *names)
