"""Synthetic tables of counts: gene expression, words in documents, and genotypes."""

from functools import lru_cache, partial
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.sparse import coo_array
from sklearn.feature_extraction.text import TfidfTransformer

from bench.data import Data, Dataset

_FACTOR_COUNT = 30
_POPULATION_COUNT = 12


def make_log_counts(n: int, d: int, density: float, seed: int) -> Dataset:
    """Return log(1 + count) of d genes in n cells, as CSR; a label is the cell's main factor."""

    def load() -> Data:
        data = _generate_counts(n, d, density, seed, zipf=False)
        return data._replace(X=data.X.log1p())

    name = f"sparse {n:,} x {d:,} float32, {100 * density:g} % filled"
    return Dataset(name, load, (n, d), "float32", density=density)


def make_tf_idf(n: int, d: int, density: float, seed: int) -> Dataset:
    """Return the TF-IDF weights of d words in n documents, as CSR."""

    def load() -> Data:
        counts = _generate_counts(n, d, density, seed, zipf=True).X
        return Data(TfidfTransformer().fit_transform(counts.astype(np.float64)))

    name = f"TF-IDF {n:,} x {d:,} float64, {100 * density:g} % filled"
    return Dataset(name, load, (n, d), density=density)


def make_genotypes(n: int, d: int, seed: int) -> Dataset:
    """Return allele counts (0, 1 or 2) of d variants in n individuals from drifted populations."""
    name = f"{n:,} x {d:,} int8 genotypes"
    return Dataset(
        name, partial(_generate_genotypes, n, d, seed), (n, d), "int8", is_byte_valued=True
    )


@lru_cache(maxsize=1)
def _generate_counts(n: int, d: int, density: float, seed: int, zipf: bool) -> Data:
    """Return Poisson counts whose rates, in each row, are a mixture of a few dozen profiles."""
    rng = np.random.default_rng([seed, n, d])
    popularity = 1 / (10 + rng.permutation(d)) if zipf else rng.lognormal(0, 1, d)
    profiles = popularity * rng.lognormal(0, 1.2, (_FACTOR_COUNT, d))
    profiles /= profiles.sum(axis=1, keepdims=True)
    mixtures = rng.dirichlet(np.full(_FACTOR_COUNT, 0.1), n) * rng.lognormal(0, 0.3, (n, 1))
    rates = mixtures[:200] @ profiles
    depth = brentq(lambda depth: -np.expm1(-depth * rates).mean() - density, 0, 100 * d)

    # A draw for each entry would cost n d. Instead each factor's events are counted by row and by
    # column, and paired at random, which gives the same distribution.
    rows, columns = [], []
    for profile, events in zip(profiles, rng.poisson(depth * mixtures).T, strict=True):
        rows.append(rng.permutation(_repeat_indices(events)))
        columns.append(_repeat_indices(rng.multinomial(events.sum(), profile)))
    coordinates = np.concatenate(rows), np.concatenate(columns)
    X = coo_array((np.ones(len(coordinates[0]), np.float32), coordinates), (n, d)).tocsr()
    return Data(X, mixtures.argmax(axis=1))


def _repeat_indices(counts: Any) -> Any:
    return np.arange(len(counts), dtype=np.int32).repeat(counts)


def _generate_genotypes(n: int, d: int, seed: int) -> Data:
    rng = np.random.default_rng([seed, n, d])
    ancestral = rng.uniform(0.05, 0.5, d)
    drift = np.geomspace(0.1, 0.005, _POPULATION_COUNT)[:, None]
    allele_frequencies = rng.normal(ancestral, np.sqrt(drift * ancestral * (1 - ancestral))).clip(
        0, 1
    )
    thresholds = (255 * allele_frequencies).astype(np.uint8)[
        rng.integers(_POPULATION_COUNT, size=n)
    ]
    alleles = rng.integers(256, size=(2, n, d), dtype=np.uint8) < thresholds
    return Data(alleles.sum(axis=0, dtype=np.int8))
