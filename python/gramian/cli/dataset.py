"""Arguments and image loading shared by the face commands."""

import argparse
import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gramian._native.types import Array
from gramian.cli import options
from gramian.cli.terminal import print_line, show_progress

Shape = tuple[int, int]

MAX_STRETCH = 4 / 3  # the largest factor between aspect ratios that count as equal
_MAX_PIXELS = 256 * 256  # More pixels cost time, memory and model size without improving accuracy.


class FaceDataset(NamedTuple):
    images: Array
    labels: Array
    paths: list[Path]
    shapes: list[Shape]  # before resizing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments."""
    parser.add_argument(
        "folder",
        metavar="FOLDER",
        type=Path,
        help="aligned, cropped faces: a subdirectory per subject, or files such as ana_01.jpg",
    )
    options.add_labels_argument(parser)
    parser.add_argument(
        "--method",
        choices=["fisher", "eigen"],
        default="fisher",
        help="Fisherfaces (the default) or eigenfaces",
    )
    parser.add_argument(
        "-k", type=options.parse_positive_integer, help="number of components (default: all)"
    )
    parser.add_argument(
        "--shape",
        metavar="HxW",
        type=options.parse_shape,
        help="resize the images to this (default: reduce large ones to the area of 256x256)",
    )


def read_faces(args: argparse.Namespace) -> FaceDataset:
    """Load the images and labels of at least two subjects."""
    from gramian.images import find_people

    path_labels = find_people(args.folder, args.labels)
    paths, labels = list(path_labels), np.array(list(path_labels.values()))
    if len(set(labels)) < 2:
        raise ValueError(
            f"{args.folder} has one subject, '{labels[0]}': it needs a subdirectory for each of "
            "at least two, or --labels to select another labeling rule"
        )
    images, shapes = read_downscaled(paths, args.shape)
    return FaceDataset(images, labels, paths, shapes)


def read_downscaled(paths: Sequence[Path], shape: Shape | None) -> tuple[Array, list[Shape]]:
    """Return the images, resized to `shape` or to at most `_MAX_PIXELS`, and their file shapes."""
    from gramian.images import image_shape, read_images

    shapes = [image_shape(path) for path in show_progress(paths, "Measuring")]
    height, width = shapes[0]
    if shape is None and height * width > _MAX_PIXELS:
        for path, other_shape in zip(paths, shapes, strict=True):
            if compute_stretch(other_shape, height / width) > MAX_STRETCH:
                raise ValueError(
                    f"{path} is {other_shape[0]}x{other_shape[1]} but {paths[0]} is "
                    f"{height}x{width}: rotate or crop it, or give --shape HxW to stretch them all"
                )
        scale = math.sqrt(_MAX_PIXELS / (height * width))
        shape = max(1, int(scale * height)), max(1, int(scale * width))
        print_line(
            f"Reducing the images from {height}x{width} to {shape[0]}x{shape[1]} "
            "(--shape HxW sets another size)"
        )
    return read_images(paths, shape, progress=True), shapes


def compute_stretch(shape: Shape, aspect_ratio: float) -> float:
    """Return the factor (>= 1) between the height-to-width ratio of `shape` and `aspect_ratio`."""
    ratio = shape[0] / shape[1] / aspect_ratio
    return max(ratio, 1 / ratio)
