"""A model's coefficients with their joint covariance, and Wald tests of functions of them."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpotrf
from scipy.special import chdtrc, fdtrc

from ucurve.data.encoding.design import INTERCEPT, Design
from ucurve.models.inference import combined_df, tests_of
from ucurve.models.linear import LinearModel
from ucurve.numerics.arrays import Flags, Floats, ratio
from ucurve.numerics.arrow import lean


@dataclass(frozen=True)
class Estimates:
    """The intercept and the slopes of each linear predictor in turn.

    Their covariance is ``root`` · rootᵀ, and each has ``df`` degrees of freedom. One that was
    dropped, or that has no finite maximum, is not ``known``. ``clusters`` counts those of CR2.
    """

    names: list[str]
    values: Floats
    known: Flags
    root: Floats
    df: Floats
    is_slope: Flags
    clusters: int

    @classmethod
    def of(cls, model: LinearModel, design: Design) -> "Estimates":
        inference, root = model.inference, model.coefficient_root
        assert inference is not None
        assert root is not None
        columns, names, parts = [INTERCEPT, *model.own_design(design).names], [], []
        for output, predictor in zip(model.link.outputs, model.predictors, strict=True):
            labels = design.response.shown.output_columns([output]).values()
            prefix = "".join(f"{label[0]}: " for label in labels)
            names += [prefix + name for name in columns]
            parts.append(inference.finite(predictor.with_intercept(model.dropped)))
            parts[-1][0] = parts[-1][0] if design.shows_intercept else np.nan
        values, df = np.concatenate(parts), model.degrees_of_freedom().ravel()
        is_slope, robust = np.arange(len(values)) % len(columns) > 0, inference.robust
        clusters = robust.clusters if robust and robust.df is not None else 0
        return cls(names, np.nan_to_num(values), ~np.isnan(values), root, df, is_slope, clusters)

    def tests(self, values: Floats, gradients: Floats, level: float) -> dict[str, Floats]:
        """Tests of some functions, by the delta method. ``gradients`` has a row for each."""
        se = np.linalg.norm(gradients @ self.root, axis=1)
        df = combined_df(gradients, self.root, self.df)
        return {"estimate": values} | tests_of(values, se, df, level)

    def joint_test(self, combinations: Floats) -> dict[str, float]:
        """The test that all these combinations are zero; NaN if there are too few clusters."""
        along, df = combinations @ self.root, combined_df(combinations, self.root, self.df)
        return self._wald_test(combinations @ self.values, along, df)

    def overall_test(self) -> dict[str, float]:
        """The test that all the slopes that can be tested are zero."""
        tested = self.is_slope & self.known & ~np.isnan(self.df)
        return self._wald_test(self.values[tested], self.root[tested], self.df[tested])

    def _wald_test(self, values: Floats, root: Floats, own_df: Floats) -> dict[str, float]:
        df, chi2 = len(values), _chi_squared(values, root)
        if np.isinf(self.df).all():
            return {"df": df, "chi2": chi2, "p": float(chdtrc(df, chi2))}
        # From few clusters the statistic is Hotelling's T².
        scale = (self.clusters - df) / (self.clusters - 1) if self.clusters > df else 1
        spare = scale * float(ratio(df, np.sum(1 / own_df)))
        f = scale * chi2 / max(df, 1) if np.isfinite(spare) else np.nan
        spare = round(spare) if np.isfinite(spare) and abs(spare - round(spare)) < 1e-6 else spare
        return {"df": df, "df_residual": spare, "f": f, "p": float(fdtrc(df, spare, f))}


def _chi_squared(values: Floats, root: Floats) -> float:
    """vᵀ(root · rootᵀ)⁻¹v, or NaN if that covariance is singular."""
    se = np.linalg.norm(root, axis=1)
    if not 0 < len(values) <= root.shape[1] or not (se > 0).all():
        return np.nan
    unit = root / se[:, None]
    R, failed = dpotrf(lean(unit) @ unit.T)
    if not failed and R.diagonal().min() > 1e-3:  # Squaring did no harm.
        return float(np.square(solve_triangular(R, values / se, trans="T")).sum())
    axes, sizes, _ = np.linalg.svd(unit, full_matrices=False)
    return float(np.square(values / se @ axes / sizes).sum()) if sizes[-1] > 1e-7 else np.nan
