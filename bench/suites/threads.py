"""Two threads against one, on large cells."""

from collections.abc import Iterator
from functools import partial

from bench import data
from bench.calls import lda, pca
from bench.calls.common import prepare_with_threads
from bench.cell import Cell, Contender, Options


def generate_cells(options: Options) -> Iterator[Cell]:
    """Yield the cells. They have no oracle: the main suite checks the same calls."""
    synthetic = partial(data.make_synthetic, seed=options.seed)
    embeddings = synthetic(200_000, 768, "float32")
    for cell in (
        pca.fit(synthetic(2414, 32256, "uint8"), 100),
        pca.fit(data.make_digits(options.data, options.seed), 50),
        pca.fit(synthetic(70_000, 784, "float64"), 50),
        pca.fit(embeddings, 64),
        pca.method("transform", embeddings, 64),
        lda.fit(synthetic(200_000, 128, "float64", classes=10)),
    ):
        prepare = cell.contenders[0].prepare
        contenders = [
            Contender("2 threads", partial(prepare_with_threads, 2, prepare), "ours"),
            Contender("1 thread", partial(prepare_with_threads, 1, prepare)),
        ]
        quick = cell.dataset.nbytes < 500e6
        yield Cell(cell.call, cell.dataset, contenders, target=1.7, quick=quick)
