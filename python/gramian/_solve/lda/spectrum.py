"""The eigenpairs of the within-class covariance of scaled features, and whitenings from them.

Wide data have no d x d matrix: their eigenvectors stay implicit, as combinations of the samples.
"""

from typing import NamedTuple

import numpy as np

from ..._linalg.eigensolver import RESOLUTION, compute_leading_eigenpairs
from ..._linalg.precision import FLOAT64
from ..._linalg.products import compute_inverse_sqrt, multiply, scale_symmetrically
from ..._native import core
from ..._native.types import Array
from .statistics import ClassStatistics
from .whitening import MAX_ROUNDING_COUNT, MAX_ROUNDING_FRACTION
from .within_factor import WithinFactor


class Spectrum(NamedTuple):
    scales: Array  # of the features
    eigenvalues: Array  # the positive ones, descending
    coefficients: Array  # the eigenvectors are these rows, times `factor` if there is one
    factor: WithinFactor | None

    def project(self, vectors: Array) -> Array:
        """The coordinates of scaled `vectors` along the eigenvectors."""
        return multiply(
            self.factor.project(vectors) if self.factor else vectors, self.coefficients.T
        )

    def combine(self, coordinates: Array) -> Array:
        """The scaled vectors that have these coordinates."""
        combined = multiply(coordinates, self.coefficients)
        return self.factor.combine_rows(combined) if self.factor else combined

    def truncate(self, threshold: float) -> Spectrum:
        rank = np.count_nonzero(self.eigenvalues > threshold)
        return self._replace(
            eigenvalues=self.eigenvalues[:rank], coefficients=self.coefficients[:rank]
        )


def compute_spectrum(statistics: ClassStatistics, units: Array) -> Spectrum:
    """With each feature's variance in `units`, down to the rounding error of a cross-product."""
    scales, factor = compute_inverse_sqrt(units), None
    if statistics.is_wide:
        matrix = (factor := WithinFactor(statistics, scales)).compute_gram()
    else:
        matrix = scale_symmetrically(statistics.compute_within_covariance(), scales)
    eigenvalues, vectors = compute_leading_eigenpairs(matrix, len(matrix))
    if factor:
        vectors *= compute_inverse_sqrt(eigenvalues)[:, None]
    spectrum = Spectrum(scales, eigenvalues, vectors, factor)
    return spectrum.truncate(FLOAT64.rounding_error * eigenvalues.max(initial=0))


def compute_truncated_spectrum(statistics: ClassStatistics, threshold: float) -> Spectrum:
    """That of the within-class correlation matrix above `threshold`, however small that is."""
    spectrum = compute_spectrum(statistics, statistics.within_variances)
    eigenvalues = spectrum.eigenvalues
    max_rank = min(statistics.varying_count, statistics.max_within_rank)
    smallest = eigenvalues[-1] if len(eigenvalues) >= max(max_rank, 1) else 0
    if max(smallest, threshold) >= RESOLUTION * eigenvalues.max(initial=0):
        return spectrum.truncate(threshold)
    factor = spectrum.factor or WithinFactor(statistics, spectrum.scales)
    _, singular_values, vectors = np.linalg.svd(factor.to_dense(), full_matrices=False)
    spectrum = Spectrum(spectrum.scales, singular_values**2, vectors, None)
    return spectrum.truncate(max(threshold, FLOAT64.rank_tolerance * eigenvalues[0]))


def compute_coordinates(
    statistics: ClassStatistics, scales: Array, vectors: Array
) -> tuple[Array, Array]:
    """The eigenvalues of tall data, and `project(vectors)`, without the cost of eigenvectors."""
    assert statistics.scatter
    scales = scales / np.sqrt(statistics.means.counts.sum())
    matrix = scale_symmetrically(statistics.scatter.within, scales)
    eigenvalues, coordinates = core.compute_spectral_coordinates(matrix, vectors)
    return eigenvalues, coordinates.T


def estimate_noise_level(statistics: ClassStatistics, eigenvalues: Array) -> float:
    """The largest eigenvalue of the correlation matrix that rounding errors can explain."""
    fractions = statistics.estimate_rounding_variances()
    fractions *= MAX_ROUNDING_COUNT * compute_inverse_sqrt(statistics.within_variances) ** 2
    fractions = np.minimum(fractions, MAX_ROUNDING_FRACTION)
    # With more features than samples, each direction collects the errors of several features.
    of_values = fractions.max() + fractions.sum() / statistics.n_samples
    return float(max(of_values, FLOAT64.rounding_error * eigenvalues.max(initial=0)))


class RidgeWhitening(NamedTuple):
    """Multiplies scaled features by ((1 - a) W + a I)^(-1/2), where a is the `intensity`."""

    spectrum: Spectrum
    intensity: float

    @property
    def rank(self) -> int:
        return int(np.count_nonzero(self.spectrum.scales))

    def whiten(self, vectors: Array) -> Array:
        scales = self.spectrum.scales
        return self._multiply(vectors * scales).compress(scales > 0, axis=1)

    def unwhiten(self, directions: Array) -> Array:
        scales = self.spectrum.scales
        expanded = np.zeros((len(directions), len(scales)))
        expanded[:, scales > 0] = directions
        return np.asarray(self._multiply(expanded) * scales)

    def _multiply(self, vectors: Array) -> Array:
        spectrum, a = self
        gains = ((1 - a) * spectrum.eigenvalues + a) ** -0.5 - a**-0.5
        result = spectrum.combine(spectrum.project(vectors) * gains)
        result += vectors * a**-0.5
        return result


class TruncatedWhitening(NamedTuple):
    """Whitens the span of the eigenvectors, as a pseudoinverse does, and `extra_features`."""

    spectrum: Spectrum
    extra_features: Array  # indices of features without within-class variance

    @property
    def rank(self) -> int:
        return len(self.spectrum.eigenvalues) + len(self.extra_features)

    def whiten(self, vectors: Array) -> Array:
        spectrum, scaled = self.spectrum, vectors * self.spectrum.scales
        extra = scaled[:, self.extra_features]
        scaled[:, self.extra_features] = 0  # they are huge, and would magnify rounding errors
        return np.hstack([spectrum.project(scaled) / np.sqrt(spectrum.eigenvalues), extra])

    def unwhiten(self, directions: Array) -> Array:
        spectrum, rank = self.spectrum, len(self.spectrum.eigenvalues)
        result = spectrum.combine(directions[:, :rank] / np.sqrt(spectrum.eigenvalues))
        result[:, self.extra_features] = directions[:, rank:]
        return np.asarray(result * spectrum.scales)
