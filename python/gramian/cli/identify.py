"""Identify the subject of each image."""

import argparse
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gramian
from gramian.cli import dataset, options
from gramian.cli.terminal import print_line, show_progress

_VERDICT_PREFIXES = {"nearest": "nearest: ", "unknown": "unknown; nearest: "}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments."""
    parser.add_argument("model", metavar="MODEL", type=Path, help="a file from gramian train")
    parser.add_argument(
        "images",
        metavar="IMAGE",
        nargs="+",
        help="an aligned, cropped face of any size, or a directory of them",
    )
    parser.add_argument(
        "--top",
        metavar="K",
        type=options.parse_positive_integer,
        default=1,
        help="show the K nearest subjects (default: 1)",
    )
    parser.add_argument("--json", action="store_true", help="print the results as JSON")
    parser.add_argument("--stretch", action="store_true", help="accept images of any aspect ratio")


def run(args: argparse.Namespace) -> None:
    """Print a result for each image, once all have been read."""
    from gramian.images import find_images

    model = gramian.load(args.model)
    if not isinstance(model, gramian.FaceRecognizer):
        raise ValueError(f"{args.model} holds a {type(model).__name__}, not a FaceRecognizer")
    results: list[dict[str, Any]] = []
    for name in show_progress(args.images, "Identifying"):
        is_directory = os.path.isdir(os.path.expanduser(name))
        paths = list(map(str, find_images(name))) if is_directory else [name]
        if not args.stretch:
            for path in paths:
                _check_aspect_ratio(path, model)
        results += _identify_images(paths, model, args.top)
    lines = (
        json.dumps(results, indent=1, default=str).split("\n")
        if args.json
        else map(_format_result, results)
    )
    for line in lines:
        print_line(line)


def _get_image_shape(model: gramian.FaceRecognizer) -> dataset.Shape:
    if model.image_shape_ is None:
        raise ValueError("the model was fitted on flattened images of unknown shape")
    height, width = model.image_shape_
    return height, width


def _check_aspect_ratio(path: str, model: gramian.FaceRecognizer) -> None:
    """Require an aspect ratio close to the model's or to that of its source images."""
    from gramian.images import image_shape

    shape, (height, width) = image_shape(path), _get_image_shape(model)
    aspect_ratios = [height / width, *model.source_proportions_]
    if min(dataset.compute_stretch(shape, ratio) for ratio in aspect_ratios) > dataset.MAX_STRETCH:
        raise ValueError(
            f"{path} is {shape[0]}x{shape[1]}, far from the aspect ratio of the "
            f"model's {height}x{width}: rotate or crop it, or give --stretch"
        )


def _identify_images(
    paths: list[str], model: gramian.FaceRecognizer, top: int
) -> Iterator[dict[str, Any]]:
    from gramian.images import read_images

    images: Any = read_images(paths, _get_image_shape(model), progress=True)
    if (white := model.white_) != 255:  # the model was fitted on a different scale
        images = images * (white / 255)
    is_uncalibrated = model.threshold == "auto" and model.threshold_ is None
    match_verdict = (
        "nearest" if is_uncalibrated else "named" if model.threshold_ is None else "known"
    )
    columns = (column.tolist() for column in model.search(images, top)[:3])
    for path, labels, distances, accepted in zip(paths, *columns, strict=True):
        verdict = match_verdict if accepted[0] else "unknown"
        matches = [
            {"label": label, "distance": distance, "accepted": is_accepted and not is_uncalibrated}
            for label, distance, is_accepted in zip(labels, distances, accepted, strict=True)
        ]
        label = None if verdict == "unknown" else labels[0]
        yield {"image": path, "verdict": verdict, "label": label, "matches": matches}


def _format_result(result: dict[str, Any]) -> str:
    nearest = ", ".join(f"{m['label']} ({round(m['distance'], 4):g})" for m in result["matches"])
    return f"{result['image']}: {_VERDICT_PREFIXES.get(result['verdict'], '')}{nearest}"
