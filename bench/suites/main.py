"""The main suite: fitting and applying PCA and LDA, each against the fastest peer."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import gramian
from bench import counts, data
from bench.calls import dropin, lda, pca
from bench.cell import Cell, Options

_QUICK_VALUES = 20e6  # `--quick` skips larger data, where the peers take seconds


def _generate_cells_with_targets(options: Options) -> Iterator[tuple[Cell, float | None]]:
    # Cells on one data set are adjacent, so that it is drawn once.
    synthetic = partial(data.make_synthetic, seed=options.seed)
    low_rank = partial(data.make_low_rank, seed=options.seed)
    avx2 = gramian.info()["kernel"] == "avx2"

    faces = data.make_faces(options.data, options.seed)
    yield pca.fit(faces, 10, options), 8
    yield pca.fit(faces, 100, options), 3
    yield pca.transform(faces, 10, options), 3
    yield dropin.eigenface(faces, 10, options, read_all=True), 2
    yield pca.fit(synthetic(400, 10304, "float64"), 10, options), 2.5
    yield pca.fit(synthetic(400, 10304, "float32"), 50, options), 2
    yield pca.fit(synthetic(2414, 32256, "uint8"), 100, options), 7

    digits = data.make_digits(options.data, options.seed)
    yield pca.fit(digits, 50, options), 5
    yield pca.fit(data.as_float64(digits), 50, options), 4
    yield pca.fit(data.as_float64(digits, 255), 50, options), 4
    yield pca.transform(digits, 50, options), 1.7
    yield lda.fit(replace(digits, name=f"{digits.name}, 10 classes"), options), 10
    yield pca.fit(synthetic(70_000, 784, "float64"), 50, options), 1.4

    embeddings = synthetic(200_000, 768, "float32")
    yield pca.fit(embeddings, 64, options), 1.8 if avx2 else 2.5
    yield pca.transform(embeddings, 64, options), 1.3
    yield pca.transform(data.take_first_row(synthetic(500, 768, "float32")), 64, options), 1
    yield pca.fit(synthetic(2_000_000, 32, "float64"), 8, options), 3
    yield pca.fit(synthetic(5000, 5000, "float32"), 20, options), 2
    yield pca.fit(synthetic(1797, 64, "float64"), 10, options), 1.5

    yield pca.fit_against_solvers(synthetic(100_000, 768, "float32"), 2), 3
    yield pca.fit_against_solvers(synthetic(100_000, 768, "float32"), None), 1.7
    yield pca.fit_against_solvers(synthetic(20_000, 2048, "float32"), None), 1.8
    yield pca.fit_against_solvers(synthetic(20_000, 2048, "float32"), 0.95), 2
    yield pca.fit_against_solvers(synthetic(10_000, 1000, "float64"), None), 1.4
    yield pca.fit_against_solvers(synthetic(10_000, 1000, "float64"), 0.95), 1.6
    yield pca.fit_against_solvers(synthetic(2000, 2000, "float64"), None), 1.2
    yield (
        pca.variance_fraction_fit(
            low_rank(2500, 2500, "float64", rank=15, noise=0.03), 0.95, component_count=15
        ),
        None,
    )
    yield pca.fit_against_solvers(synthetic(30_000, 4096, "float32"), 512), 2
    yield pca.fit_against_solvers(synthetic(1000, 100_000, "float32"), 2), 3
    yield pca.fit_against_solvers(synthetic(100_000, 768, "uint16"), 32), 3 if avx2 else 4
    yield pca.fit_against_solvers(low_rank(5000, 5000, "float64", rank=5, noise=0), 6), 2
    yield pca.fit_against_solvers(low_rank(8000, 8000, "float32", rank=0, noise=1), 20), 1

    yield pca.sparse_fit(counts.make_log_counts(100_000, 2000, 0.07, options.seed), 50), 5
    yield pca.sparse_fit(counts.make_log_counts(30_000, 20_000, 0.04, options.seed), 50), 4
    yield pca.truncated_svd(counts.make_tf_idf(20_000, 50_000, 0.002, options.seed), 100), 1.5
    yield (
        pca.scaled_fit(data.make_digits(options.data, options.seed, 60_000), 10),
        6 if avx2 else 10,
    )
    yield pca.scaled_fit(synthetic(200_000, 128, "float64"), 10), 5
    yield (
        replace(
            pca.scaled_fit(counts.make_genotypes(1500, 50_000, options.seed), 10), max_bytes=100e6
        ),
        4,
    )

    labeled = synthetic(200_000, 128, "float64", classes=10)
    yield lda.fit(labeled, options), 8
    yield lda.fit(labeled, options, shrinkage="auto"), 8
    yield lda.predict(labeled, 10), 3
    yield lda.predict(data.take_first_row(labeled), 10), 4
    yield lda.fit(synthetic(1797, 64, "float64", classes=10), options), 5
    yield lda.fit(synthetic(100_000, 512, "float32", classes=1000), options), 8


def generate_cells(options: Options) -> Iterator[Cell]:
    """Yield the cells, with their targets. Those of byte data assume a byte dot product."""
    for cell, target in _generate_cells_with_targets(options):
        n, d = cell.dataset.shape
        yield replace(cell, target=target, quick=n * d <= _QUICK_VALUES)
