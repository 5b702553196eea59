"""A model's coefficients with their joint covariance, and Wald tests of functions of them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, fdtrc

from ucurve.data.encoding.design import INTERCEPT, Design
from ucurve.models.inference import tests_of
from ucurve.models.linear import LinearModel
from ucurve.numerics.arrays import Flags, Floats


@dataclass(frozen=True)
class Estimates:
    """The intercept and the slopes of each linear predictor in turn.

    Their covariance is ``root`` · rootᵀ, on ``df`` degrees of freedom. One that was dropped, or
    that has no finite maximum, is not ``known``.
    """

    names: list[str]
    values: Floats
    known: Flags
    root: Floats
    df: float

    @classmethod
    def of(cls, model: LinearModel, design: Design) -> "Estimates":
        assert model.inference is not None
        own, names, values, roots = [INTERCEPT, *model.own_design(design).names], [], [], []
        for output, predictor in zip(model.link.outputs, model.predictors, strict=True):
            bands = model.covariance(predictor)
            assert bands is not None
            prefix = "".join(
                f"{label[0]}: " for label in design.response.output_columns([output]).values()
            )
            names += [prefix + name for name in own]
            values.append(model.inference.finite(predictor.with_intercept(model.dropped)))
            values[-1][0] = values[-1][0] if design.intercept else np.nan
            roots += [bands.root[0] - predictor.origin @ bands.root[1:], bands.root[1:]]
            df = bands.df
        found = np.concatenate(values)
        return cls(names, np.nan_to_num(found), ~np.isnan(found), np.vstack(roots), df)

    def tests(self, values: Floats, gradients: Floats, level: float) -> dict[str, Floats]:
        """Of some functions, by the delta method. ``gradients`` has a row for each."""
        se = np.linalg.norm(gradients @ self.root, axis=1)
        return {"estimate": values} | tests_of(values, se, self.df, level)

    def joint_test(self, combinations: Floats) -> dict[str, float]:
        """That all of these combinations are zero. It is NaN if too few clusters leave it open."""
        df, along = len(combinations), combinations @ self.root
        chi2, se = np.nan, np.linalg.norm(along, axis=1)
        if df and (se > 0).all():
            axes, sizes, _ = np.linalg.svd(along / se[:, None], full_matrices=False)
            if len(sizes) == df and sizes[-1] > 1e-7:
                chi2 = float(np.square(combinations @ self.values / se @ axes / sizes).sum())
        if np.isinf(self.df):
            return {"df": df, "chi2": chi2, "p": float(chdtrc(df, chi2))}
        f = chi2 / max(df, 1)
        return {"df": df, "df_residual": int(self.df), "f": f, "p": float(fdtrc(df, self.df, f))}
