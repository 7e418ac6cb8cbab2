"""Runs a chosen PCA solver on data for which the planner would choose another."""

from gramian import PCA
from gramian._linalg.precision import FLOAT32, FLOAT64
from gramian._solve.pca.model import fit_pca
from gramian._solve.pca.plan import SolverPlan


def make_plan(solver, X, max_lanczos_vectors=120):
    """The plan for "covariance", "gram" or "lanczos". None leaves the choice to the planner."""
    if solver is None:
        return None
    precisions = (FLOAT32, FLOAT64) if X.dtype in ("f2", "f4") else (FLOAT64,)
    if solver != "lanczos":
        return SolverPlan(solver, precisions, False, max_lanczos_vectors)
    fallback = "gram" if X.shape[1] > X.shape[0] else "covariance"
    return SolverPlan(fallback, precisions, True, max_lanczos_vectors)


class PlannedPCA(PCA):
    def __init__(self, n_components=None, plan=None, scale=False):
        super().__init__(n_components, scale=scale)
        self.plan = plan

    def _solve(self, source, declared_classes):
        return fit_pca(source, self.n_components, self.scale, self.plan)[:2]
