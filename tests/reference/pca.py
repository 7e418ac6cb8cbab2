"""The oracle of the accuracy contract: LAPACK's SVD of accurately centered float64 values."""

import numpy as np


def center_columns(X):
    """Return X minus its mean. Subtracting X[0] first avoids cancellation at large offsets."""
    shifted = np.asarray(X, np.float64) - np.asarray(X[0], np.float64)
    return shifted - shifted.mean(axis=0)


def compute_reference_pca(X):
    """Return the scatter matrix's eigenvalues, descending, and the components as rows."""
    _, singular_values, components = np.linalg.svd(center_columns(X), full_matrices=False)
    return singular_values**2, components


def compute_jacobi_eigenvalues(X, weights=None):
    """Return the scatter matrix's eigenvalues by Jacobi SVD, accurate for any column scaling."""
    from scipy.linalg.lapack import dgejsv

    shifted = np.asarray(X, np.longdouble) - np.asarray(X[0], np.longdouble)
    Z = shifted - np.average(shifted, axis=0, weights=weights)
    Z = Z if weights is None else Z * np.sqrt(weights)[:, None]
    Z = Z.astype(float) if len(Z) >= Z.shape[1] else Z.T.astype(float)
    singular_values, _, _, work, _, info = dgejsv(Z, joba=2, jobu=3, jobv=3, jobr=0, jobp=1)
    assert info == 0
    return np.sort(singular_values * (work[0] / work[1]))[::-1] ** 2
