"""Cross-validate on a directory of faces and print the accuracy and the confusions."""

import argparse
from collections import Counter

import numpy as np

import gramian
from gramian._native.types import Array
from gramian.cli import dataset, options
from gramian.cli.terminal import format_count, print_line, show_progress

_TRAINING_ONLY, _DUPLICATE = -1, -2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments."""
    dataset.add_arguments(parser)
    parser.add_argument(
        "--folds", metavar="N", type=options.parse_positive_integer, default=5, help="(default: 5)"
    )


def run(args: argparse.Namespace) -> None:
    """Predict each image with a model that was not trained on it."""
    if args.folds < 2:
        raise ValueError("--folds must be at least 2")
    images, labels, *_ = dataset.read_faces(args)
    fold_indices = _assign_folds(images, labels, min(args.folds, len(images)))
    is_tested = fold_indices >= 0
    if not is_tested.any():
        raise ValueError(f"no subject in {args.folder} has two distinct images to test")

    predicted, folds = labels.copy(), np.unique(fold_indices[is_tested])
    for fold in show_progress(folds, "Testing"):
        is_training = (fold_indices != fold) & (fold_indices != _DUPLICATE)
        model = gramian.FaceRecognizer(args.method, args.k).fit(
            images[is_training], labels[is_training]
        )
        predicted[fold_indices == fold] = model.predict(images[fold_indices == fold])

    is_misclassified, tested_count = predicted != labels, int(is_tested.sum())
    correct_count = tested_count - int(is_misclassified.sum())
    print_line(f"{len(images)} images, {len(set(labels))} people, {len(folds)} folds")
    if duplicate_count := int((fold_indices == _DUPLICATE).sum()):
        print_line(f"Left out as a copy of another: {format_count(duplicate_count, 'image')}")
    if untested_labels := labels[fold_indices == _TRAINING_ONLY].tolist():
        print_line(f"Not tested, having one image: {', '.join(untested_labels)}")
    print_line(f"Accuracy: {correct_count / tested_count:.2%} ({correct_count} of {tested_count})")
    confusions = Counter(zip(labels[is_misclassified], predicted[is_misclassified], strict=True))
    for (label, predicted_label), confusion_count in confusions.most_common():
        print_line(f"{label} taken for {predicted_label}: {format_count(confusion_count, 'time')}")


def _assign_folds(images: Array, labels: Array, fold_count: int) -> Array:
    """Assign each subject's images round-robin. Duplicates would leak, so they get no fold."""
    fold_indices, assigned_count = np.full(len(images), _DUPLICATE), 0
    for label in dict.fromkeys(labels):
        distinct = {images[index].tobytes(): index for index in np.flatnonzero(labels == label)}
        indices = list(distinct.values())
        fold_indices[indices] = (
            (assigned_count + np.arange(len(indices))) % fold_count
            if len(indices) > 1
            else _TRAINING_ONLY
        )
        assigned_count += len(indices)
    return fold_indices
