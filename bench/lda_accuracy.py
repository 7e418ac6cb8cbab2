"""LDA's held-out accuracy with few samples, beside scikit-learn's: python -m bench.lda_accuracy.

The constants of the default shrinkage were tuned on about half of the tables, chosen by a hash of
their names. This reports on the others.
"""

import argparse
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import gramian
from bench.tables import Table, generate_tables

SAMPLES_PER_FEATURE = 0.5, 1, 1.5, 3, 6
_MAX_TRAINING_FRACTION = 0.75  # of each class
_MAX_TEST_SAMPLES = 500


class Result(NamedTuple):
    """Mean accuracies over the draws, for one table and training size."""

    name: str
    samples_per_feature: float
    theirs: float
    ours: float


def is_tuning_table(name: str) -> bool:
    """Return whether a table belongs to the half that may be used for tuning."""
    is_even = zlib.crc32(name.encode()) % 2 == 0
    return name.startswith("sklearn/") or (is_even and not name.startswith("mnist/"))


def measure_table(table: Table, draw_count: int, is_balanced: bool) -> Iterator[Result]:
    """Yield a result for each size that the table allows. Every class gets at least 2 samples."""
    name, X, y = table
    counts, rng = np.bincount(y), np.random.default_rng(0)
    members = [np.flatnonzero(y == index) for index in range(len(counts))]
    fractions = np.full(len(counts), 1 / len(counts)) if is_balanced else counts / len(y)
    for ratio in SAMPLES_PER_FEATURE:
        sizes = np.maximum(2, np.ceil(ratio * X.shape[1] * fractions)).astype(int)
        if name.startswith("spectra/") and ratio == SAMPLES_PER_FEATURE[0]:  # some are very wide
            sizes = np.minimum(sizes, counts // 2)
        if (sizes > _MAX_TRAINING_FRACTION * counts).any():
            return
        scores = []
        for _ in range(draw_count if X.shape[1] < 200 else 2):
            train = np.concatenate(
                [rng.permutation(rows)[:size] for rows, size in zip(members, sizes, strict=True)]
            )
            test = rng.permutation(np.setdiff1d(np.arange(len(y)), train))[:_MAX_TEST_SAMPLES]
            if any(np.ptp(X[train][y[train] == index], axis=0).any() for index in set(y[train])):
                models = LinearDiscriminantAnalysis(), gramian.LinearDiscriminantAnalysis()
                scores.append([_score(model, table, train, test) for model in models])
        if scores:  # scikit-learn needs some variance within classes
            yield Result(name, ratio, *np.mean(scores, axis=0))


def format_report(results: list[Result]) -> str:
    """Return a Markdown table, with a row for each number of samples per feature."""
    lines = [
        "| Samples per feature | Tables | scikit-learn | gramian | Mean gain | Worst loss "
        "| Losses over 0.05 |",
        "|---" * 7 + "|",
    ]
    for ratio in SAMPLES_PER_FEATURE:
        selected = [result[2:] for result in results if result.samples_per_feature == ratio]
        theirs, ours = np.transpose(selected)
        losses = theirs - ours
        lines.append(
            f"| {ratio} | {len(losses)} | {theirs.mean():.3f} | {ours.mean():.3f} "
            f"| {-losses.mean():.3f} | {losses.max():.3f} | {np.count_nonzero(losses > 0.05)} |"
        )
    worst = sorted(results, key=lambda result: result.ours - result.theirs)[:5]
    shown = worst + [result for result in results if result.name.startswith(("spectra/", "mnist/"))]
    lines += ["", *(f"{n}, {r}: {theirs:.3f}, gramian {ours:.3f}" for n, r, theirs, ours in shown)]
    return "\n".join(lines)


def _score(model: Any, table: Table, train: Any, test: Any) -> float:
    predicted = model.fit(table.X[train], table.y[train]).predict(table.X[test])
    return float(np.mean(predicted == table.y[test]))


def main() -> None:
    """Print the report."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="adds mnist/ and tables/milk_powder.npz from it")
    parser.add_argument("--draws", type=int, default=20, help="training sets per table and size")
    parser.add_argument("--balanced", action="store_true", help="train on classes of equal size")
    parser.add_argument("--tuning", action="store_true", help="report on the tuning half instead")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with config_context(skip_parameter_validation=True):
        results = [
            result
            for table in generate_tables(arguments.data)
            if is_tuning_table(table.name) == arguments.tuning
            for result in measure_table(table, arguments.draws, arguments.balanced)
        ]
    print(format_report(results))


if __name__ == "__main__":
    main()
