"""The cost of choosing LDA's default shrinkage. bench/lda_accuracy.py measures its benefit."""

from collections.abc import Iterator, Sequence

from bench.calls import lda
from bench.cell import Cell, Options, Record
from bench.data import make_synthetic

# Samples, features, dtype and classes.
_SHAPES = (
    (45, 30, "float64", 2),
    (150, 64, "float64", 10),
    (450, 300, "float64", 30),
    (1200, 784, "uint8", 10),
    (1500, 1000, "float64", 3),
    (3000, 2048, "float32", 10),
    (400, 10_304, "uint8", 40),
    (6000, 512, "float32", 3000),
    (4000, 2048, "float32", 2000),
)


def generate_cells(options: Options) -> Iterator[Cell]:
    """Yield the cells."""
    for n, d, dtype, classes in _SHAPES:
        yield lda.fit_against_plain(make_synthetic(n, d, dtype, options.seed, classes))


def format_summary(cells: Sequence[Record]) -> str:
    """Return the range of the costs."""
    costs = [1 / cell["baseline_ratio"] for cell in cells if cell["baseline_ratio"]]
    if not costs:
        return "No baseline was timed."
    return f"**{min(costs):.2g} to {max(costs):.2g} times** as long, in {len(costs)} cells."
