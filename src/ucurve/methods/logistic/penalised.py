"""Ridge, the lasso and their kin for classes: the deviance takes the place of RSS."""

from dataclasses import replace

import numpy as np
from scipy.linalg.lapack import dpotri

from ucurve.data.encoding.design import Design
from ucurve.data.rows import Rows
from ucurve.methods.base import GRID_SIZE, Path, Workspace
from ucurve.methods.linear.penalised import Penalty
from ucurve.methods.linear.sparse_path import lasso_grid, with_warm_starts
from ucurve.methods.logistic.likelihood import Likelihood, cholesky, newton
from ucurve.methods.logistic.path import LogisticFamily, LogisticPath, refit, separating_terms
from ucurve.methods.logistic.sparse import SparseSolver
from ucurve.methods.logistic.training import ClassTraining
from ucurve.methods.logistic.unpenalised import NOT_CONVERGED
from ucurve.numerics.arrays import Floats
from ucurve.numerics.losses import LOG


def ridged_df(H: Floats, penalty: Floats) -> Floats:
    """Each parameter's degrees of freedom: the diagonal of (H + S)⁻¹H."""
    diagonal = np.resize(penalty, len(H))
    return np.asarray(1 - diagonal * dpotri(cholesky(H, diagonal + 1e-13))[0].diagonal())


class PenalisedLogistic(LogisticFamily):
    def __init__(self, space: Workspace, design: Design, penalty: Penalty) -> None:
        super().__init__(space, design)
        self.penalty = penalty

    def is_limit(self, path: Path, position: int) -> bool:
        """Whether the fit has stopped changing there: a tenfold λ moves its loss by under 0.1%."""
        knob = path.knobs[position] * (10 if position == 0 else 0.1)
        beyond = self.fit(path.rows, np.array([knob])).mean_loss(path.rows, LOG)[0]
        return bool(abs(beyond - path.mean_loss(path.rows, LOG)[position]) < 1e-3 * beyond)

    def wants_df(self, rows: Rows) -> bool:
        return rows.is_everything or self.space.criterion in ("aic", "bic")

    def ridge(self, data: ClassTraining, knobs: Floats, penalties: Floats) -> Path:
        """Minimise loss + penalty·Σ factor·θ²/2, for each of the falling penalties."""
        training, null = data.training, data.null()
        factors, live = self.penalty.on(training), training.live
        free = data.with_ones(training.least_squares(live[factors[live] == 0], by_rows=False).kept)
        live = live[factors[live] > 0]
        # Scaled, all factors are 1. If p > n, the solution lies in the span of the rows.
        scales = factors[live] ** -0.5
        scaled, back = data.likelihood.Z[:, live + 1] * scales, None
        if len(live) > training.n:
            variances, vectors = np.linalg.eigh(scaled @ scaled.T)
            real = variances > 1e-12 * variances[-1]
            sizes = np.sqrt(variances[real])
            scaled, back = vectors[:, real] * sizes, (vectors[:, real] / sizes).T @ scaled
        likelihood = data.likelihood.on(np.hstack([data.likelihood.Z[:, free], scaled]))
        unit = np.append(np.zeros(len(free)), np.ones(scaled.shape[1]))
        found = [np.hstack([null[:, free], np.zeros((len(null), scaled.shape[1]))])]
        theta, df = np.zeros((len(knobs), *null.shape)), np.full(len(knobs), np.nan)
        hessian, converged = None, True
        for k, penalty in enumerate(np.clip(penalties, 1e-12, 1e30) if found[0].size else ()):
            even = k > 2 and np.isclose(
                penalties[k] * penalties[k - 2], penalties[k - 1] ** 2, atol=0
            )
            guess = 3 * (found[-1] - found[-2]) + found[-3] if even else found[-1]
            solution = newton(likelihood, guess, penalty * unit, 1e-16, hessian)
            hessian, converged = solution.hessian, converged and solution.converged
            found.append(solution.point.theta + solution.step)
            slopes = found[-1][:, len(free) :]
            theta[k][:, free] = found[-1][:, : len(free)]
            theta[k][:, live + 1] = (slopes if back is None else slopes @ back) * scales
            if self.wants_df(training.rows):
                hessian = likelihood.hessian(likelihood.at(found[-1]))
                df[k] = ridged_df(hessian, penalty * unit).sum()
        path = LogisticPath(data, knobs, theta, df, symmetric=True)
        path.notes += [NOT_CONVERGED] * (not converged)
        return path


class LogisticRidge(PenalisedLogistic):
    def default_grid(self) -> Floats:
        """From a penalty that leaves next to nothing of the strongest direction, down by 10⁹."""
        training = self.whole
        factors = self.penalty.on(training)[training.live]
        top = 100 * max(float((1 / factors[factors > 0]).sum()), 1e-10)
        least = 1e-7 if self.penalty.raw is not None else 1e-9
        return len(self.sample) * np.geomspace(top, top * least, GRID_SIZE // 2)

    def fit(self, rows: Rows, knobs: Floats) -> Path:
        return self.ridge(self.class_training(rows), knobs, knobs / len(rows))

    def work(self) -> float:
        return self.newton_work(
            min(self.design.width, len(self.sample)), hessians=20, gradients=170
        )


class LogisticLasso(PenalisedLogistic):
    """With ``gamma``, that share of the lasso is mixed with a plain fit on its columns."""

    def __init__(
        self, space: Workspace, penalty: Penalty, l1_ratio: float, gamma: float | None = None
    ) -> None:
        super().__init__(space, space.sample.design, penalty)
        self.l1_ratio, self.gamma = l1_ratio, gamma

    def default_grid(self) -> Floats:
        top = self._start(self.class_training(self.space.everything))[2]
        grid = lasso_grid(top, self.l1_ratio, self.regression.is_wide)
        return grid if self.gamma is None else np.append(2 * grid[0], grid[1:])

    def work(self) -> float:
        n, p = len(self.sample), self.design.width
        width = min(p, n if self.l1_ratio == 1 else 3 * n)
        refits = 0 if self.gamma is None else min(p, 60) * 8
        return self.newton_work(width * 0.8, hessians=30 + refits, gradients=450 + refits)

    def fit(self, rows: Rows, knobs: Floats) -> Path:
        data = self.class_training(rows)
        if self.l1_ratio == 0 or len(data.present) == 1:
            return self.ridge(data, knobs, knobs)
        likelihood, start, top = self._start(data)
        factors = np.append(0, self.penalty.factors)
        usable = np.zeros(start.shape, dtype=np.bool_)
        usable[:, data.with_ones(data.training.live)] = True
        usable[0, factors == 0] &= len(start) == 1  # Adding to every class's logit changes nothing.
        solver = SparseSolver(likelihood, factors, usable, start)
        top *= 1.001 / self.l1_ratio
        steps, wanted = with_warm_starts(np.clip(knobs, 1e-9 * top, top), top)
        a = self.l1_ratio
        theta = np.array([solver.solve(a * penalty, (1 - a) * penalty) for penalty in steps])[
            wanted
        ]
        if self.gamma is None:
            df = self._df(likelihood, theta, usable, factors, steps[wanted], rows)
            path = LogisticPath(data, knobs, theta, df, likelihood.Q, symmetric=True)
        else:
            estimates = refit(data, [np.flatnonzero(each[:, 1:].any(axis=0)) for each in theta])
            lasso = data.likelihood.Q.T @ likelihood.Q @ theta
            theta = self.gamma * lasso + (1 - self.gamma) * np.array([e.theta for e in estimates])
            df = np.array([float(e.rank * len(e.theta)) for e in estimates])
            path = LogisticPath(data, knobs, theta, df, symmetric=True)
            path.separated = separating_terms(data, estimates)
        path.notes += [NOT_CONVERGED] * (not solver.converged)
        return path

    def _start(self, data: ClassTraining) -> tuple[Likelihood, Floats, float]:
        """The likelihood by class, its fit without penalised terms, and the least l1 for that."""
        likelihood, factors, live = data.likelihood, self.penalty.factors, data.training.live
        start = data.maximise(live[factors[live] == 0]).theta
        if len(likelihood.Q) > 2:
            start = (likelihood.Q - likelihood.Q[0]) @ start
            likelihood = replace(likelihood, Q=np.eye(len(start)))
        pull = np.abs(likelihood.at(start).gradient[:, 1:]) / np.where(factors > 0, factors, np.inf)
        return likelihood, start, max(float(pull.max()), 1e-10)

    def _df(
        self,
        likelihood: Likelihood,
        theta: Floats,
        usable: np.ndarray,
        factors: Floats,
        penalties: Floats,
        rows: Rows,
    ) -> Floats:
        active = usable & ((theta != 0) | (factors == 0))
        df: Floats = active.sum(axis=(1, 2)).astype(np.float64)
        for k in range(len(df)) if self.l1_ratio < 1 and self.wants_df(rows) else ():
            columns = np.flatnonzero(active[k].any(axis=0))
            own = active[k][:, columns].ravel()
            H = likelihood.hessian(likelihood.at(theta[k]), columns)[np.ix_(own, own)]
            l2 = np.resize(penalties[k] * (1 - self.l1_ratio) * factors[columns], len(own))[own]
            df[k] = ridged_df(H, l2).sum() if len(H) else 0
        return df
