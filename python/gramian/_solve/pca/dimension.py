"""The number of components with the most evidence under probabilistic PCA (Minka, 2000, eq. 30)."""

import math

import numpy as np

from ..._native.types import Array


def estimate_dimension(eigenvalues: Array, d: int, n: float) -> int:
    """From the positive eigenvalues, descending, of n samples of d features."""
    if len(eigenvalues) < d or d == 1:  # the evidence grows without bound as the noise vanishes
        return max(len(eigenvalues), 1)
    eigenvalues = eigenvalues / eigenvalues[0]
    log_evidence = np.empty(d - 1)
    log_prior = log_determinant = log_gaps = 0.0  # sums over the first k components
    for k in range(1, d):
        kept, omitted = eigenvalues[:k], eigenvalues[k:]
        noise, half = omitted.mean(), (d - k + 1) / 2
        log_prior += math.lgamma(half) - half * math.log(math.pi) - math.log(2)
        log_determinant += math.log(kept[-1])
        # Laplace's approximation has a factor n (l_i - l_j) (1 / m_j - 1 / m_i) for each kept i and
        # later j, where m is the eigenvalue l of a kept component, and otherwise the noise.
        log_gaps += _sum_log_gaps(kept[-1], omitted) + _sum_log_gaps(1 / kept[-1], 1 / kept[:-1])
        parameter_count = d * k - k * (k + 1) / 2
        log_hessian = log_gaps + (d - k) * _sum_log_gaps(1 / noise, 1 / kept)
        log_hessian += parameter_count * math.log(n)
        log_evidence[k - 1] = (
            log_prior
            - n / 2 * (log_determinant + (d - k) * math.log(noise))
            + (parameter_count + k) / 2 * math.log(2 * math.pi)
            - (log_hessian + k * math.log(n)) / 2
        )
    return 1 + int(log_evidence.argmax())


def _sum_log_gaps(larger: float, smaller: Array) -> float:
    """sum(log(larger - smaller)). Equal values count as one rounding error apart."""
    return float(np.log(np.maximum(larger - smaller, 1e-16 * larger)).sum())
