"""Fit a recognizer to a directory of faces and save the model."""

import argparse
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import gramian
from gramian.cli import dataset, options, outputs
from gramian.cli.terminal import format_count, print_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments."""
    dataset.add_arguments(parser)
    parser.add_argument(
        "-o", "--output", metavar="MODEL", type=Path, required=True, help="the file to write"
    )
    rejection = parser.add_mutually_exclusive_group()
    rejection.add_argument(
        "--threshold",
        metavar="D",
        type=options.parse_threshold,
        help="the distance above which a face is rejected; none, to disable rejection; or auto "
        "(the default), to set it by cross-validation over subjects",
    )
    rejection.add_argument(
        "--strangers",
        metavar="FOLDER",
        type=Path,
        help="faces of subjects who are not enrolled, to calibrate the threshold",
    )
    parser.add_argument(
        "--false-accepts",
        metavar="RATE",
        type=float,
        help="the fraction of impostor images that may be accepted (default: 0.05)",
    )


def run(args: argparse.Namespace) -> None:
    """Fit, calibrate and save."""
    if args.false_accepts is not None and args.threshold not in (None, "auto"):
        raise ValueError("--false-accepts sets the threshold: omit --threshold")
    output = args.output.expanduser()
    outputs.check_model_output(output)
    faces = dataset.read_faces(args)

    # The cross-validation of "auto" also estimates the error rates of any other threshold.
    rate = 0.05 if args.false_accepts is None else args.false_accepts
    is_closed_set = args.threshold == "none"
    model = gramian.FaceRecognizer(args.method, args.k, None if is_closed_set else "auto", rate)
    try:
        paths = faces.paths
        model.fit(faces.images, faces.labels, source_shapes=faces.shapes)
        if args.strangers:
            from gramian.images import find_images, read_images

            paths = find_images(args.strangers)
            model.calibrate(read_images(paths, faces.images.shape[1:], progress=True))
        elif isinstance(args.threshold, float):
            model.set_params(threshold=args.threshold)
        rejection = list(_describe_rejection(model))  # also validates the threshold
    except ValueError as error:
        raise ValueError(_substitute_file_names(str(error), paths)) from error
    gramian.save(model, output)

    image_count, height, width = faces.images.shape
    print_line(
        f"{image_count} images of {height}x{width}, {len(model.classes_)} people, "
        f"{format_count(model.n_components_, 'component')}"
    )
    subject_counts = [f"{name} ({count})" for name, count in Counter(faces.labels.tolist()).items()]
    for line in *_wrap_entries(subject_counts), *rejection:
        print_line(line)
    print_line(f"Wrote {args.output}")


def _substitute_file_names(message: str, paths: list[Path]) -> str:
    """Replace the image indices in a recognizer's error message with paths."""
    return re.sub(r"\bimage (\d+)\b", lambda match: str(paths[int(match[1])]), message)


def _wrap_entries(entries: list[str], width: int = 80) -> list[str]:
    """Join entries with commas, and break lines only between them."""
    lines = [f"  {entries[0]}"]
    for entry in entries[1:]:
        if len(lines[-1]) + len(entry) + 2 > width:
            lines.append(f"  {entry}")
        else:
            lines[-1] += f", {entry}"
    return lines


def _describe_rejection(model: gramian.FaceRecognizer) -> Iterator[str]:
    if model.threshold is None:
        yield "No threshold: every image will get a name"
    elif model.threshold_ is None:
        yield "Too few people to set a threshold: identify will only say who is nearest"
        yield "To tell strangers apart, give --strangers FOLDER"
    else:
        false_accepts, false_rejects = model.error_rates_
        yield f"A face further than {model.threshold_:.4g} from everyone is unknown"
        yield _format_rate("accepts", false_accepts, "strangers", "more people")
        yield _format_rate("rejects", false_rejects, "known faces", "two images a person")


def _format_rate(name: str, rate: float | None, population: str, requirement: str) -> str:
    value = f"unknown without {requirement}" if rate is None else f"{rate:.1%} of {population}"
    return f"False {name} to expect: {value}"
