"""The steps of a PCA fit, in order. A fit ends at the first that satisfies its truncation.

1. Lanczos on the data, if a few components cost less than a cross-product.
2. The eigenpairs of the smaller cross-product, in each precision of the plan until one suffices.
3. Refinement, for eigenvalues too small for any cross-product to resolve.
"""

from collections.abc import Iterator

from ..._linalg.precision import FLOAT64, QUANTIZED
from .components import form_components
from .covariance import compute_covariance, solve_covariance
from .gram import compute_gram, solve_gram
from .lanczos import solve_lanczos
from .plan import SolverPlan, is_lanczos_cheaper_than_copy, plan_solver
from .problem import CrossProduct, MissedEigenvalueError, PCAProblem, PCAResult, Truncation
from .quantized import compute_quantized_product, meets_contract
from .refinement import needs_higher_precision, refine_small_eigenvalues
from .residual import detect_rank


def solve_pca(
    problem: PCAProblem,
    truncation: Truncation,
    plan: SolverPlan | None = None,
    known: PCAResult | None = None,
) -> PCAResult:
    """Find the leading eigenpairs of Z.T @ Z that have positive eigenvalues.

    `known` is an earlier result for the same problem and plan. It is extended, and not changed.
    """
    if known and known.is_complete(truncation):
        return known
    plan = plan or plan_solver(problem, truncation)
    try:
        return _run_stages(problem, truncation, plan, known)
    except MissedEigenvalueError:
        if known:  # its components are already in use
            raise
    # Results out of order are never sorted away: the fit starts again with the safest plan.
    plan = plan._replace(precisions=(FLOAT64,), starts_with_lanczos=False, max_lanczos_vectors=0)
    return _run_stages(problem, truncation, plan, None)


def _run_stages(
    problem: PCAProblem, truncation: Truncation, plan: SolverPlan, known: PCAResult | None
) -> PCAResult:
    if plan.starts_with_lanczos and not known:
        start = PCAResult.start(problem.compute_matrix())
        if lanczos_result := solve_lanczos(start, truncation, plan.max_lanczos_vectors):
            return lanczos_result

    solve_cross_product = solve_gram if plan.solver == "gram" else solve_covariance
    for cross_product in _generate_cross_products(problem, plan, known):
        result = solve_cross_product(cross_product, truncation, known)
        if cross_product.precision == QUANTIZED and not meets_contract(result, truncation):
            continue
        result = detect_rank(result, truncation)
        if result.is_complete(truncation):
            return result
        if not needs_higher_precision(result):
            break

    result = form_components(result)
    # After the Gram solver, refinement copies the data, which a few components do not justify.
    missing_count, _ = result.get_missing(truncation)
    use_lanczos = plan.solver == "gram" and is_lanczos_cheaper_than_copy(problem, missing_count)
    if use_lanczos and (extended := solve_lanczos(result, truncation, plan.max_lanczos_vectors)):
        return extended
    return refine_small_eigenvalues(result, truncation)


def _generate_cross_products(
    problem: PCAProblem, plan: SolverPlan, known: PCAResult | None
) -> Iterator[CrossProduct]:
    """Ever more precise cross-products. One may come out more precise than was requested."""
    if cross_product := known.cross_product if known else None:
        yield cross_product
    for precision in plan.precisions:
        if cross_product and not cross_product.precision.is_coarser_than(precision):
            continue
        if precision == QUANTIZED:
            cross_product = compute_quantized_product(problem, is_gram=plan.solver == "gram")
        elif plan.solver == "gram":
            cross_product = compute_gram(problem, precision)
        else:
            cross_product = compute_covariance(problem, precision)
        if cross_product:
            yield cross_product
