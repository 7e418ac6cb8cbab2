"""Compute and draw the eigenfaces of a set of images, and print the explained variance."""

import argparse
import time
from pathlib import Path

import gramian
from gramian.cli import options, outputs
from gramian.cli.terminal import format_count, print_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments."""
    parser.add_argument(
        "input",
        metavar="INPUT",
        nargs="?",
        type=Path,
        help="a directory of images, or a .npy file of images, flattened images or records with "
        "an 'input' field (default: the digits that ship with scikit-learn)",
    )
    parser.add_argument(
        "-k",
        type=options.parse_positive_integer,
        help="number of components (default: 10, or as many as the images allow)",
    )
    options.add_labels_argument(parser)
    parser.add_argument(
        "--shape",
        metavar="HxW",
        type=options.parse_shape,
        help="height and width of flattened images, unless square or 112x92; "
        "the images of a directory are resized to it",
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="DIR",
        type=Path,
        default=Path(),
        help="directory for the two figures (default: the current one)",
    )


def run(args: argparse.Namespace) -> None:
    """Fit, report and write the figures."""
    from gramian.cli import figures, samples

    if args.input and args.output.resolve().is_relative_to(args.input.resolve()):
        raise ValueError(
            f"figures written inside {args.input} would be read as samples next time: "
            "give -o a directory outside it"
        )
    overview_path = args.output / "eigenface.png"
    samples_path = args.output / "eigenface_samples_1st.png"
    for path in overview_path, samples_path:
        outputs.check_figure_output(path)
    images, labels = samples.read_samples(args.input, args.shape, args.labels)
    image_count, height, width = images.shape
    if all((image == images[0]).all() for image in images[1:]):
        raise ValueError(f"{args.input} has no two images that differ")
    k = args.k or min(10, image_count - 1, height * width)
    if k > (max_components := min(image_count, height * width)):
        raise ValueError(
            f"-k can be at most {max_components} for {image_count} images of {height}x{width}"
        )
    args.output.mkdir(parents=True, exist_ok=True)

    X, model = images.reshape(image_count, -1), gramian.PCA(k)
    start = time.perf_counter()
    scores = model.fit(X).transform(X)
    seconds = time.perf_counter() - start

    components = model.components_.reshape(-1, height, width)
    mean = model.mean_.reshape(height, width)
    variance_ratios = model.explained_variance_ratio_
    figures_by_path = {
        overview_path: figures.draw_overview(scores, labels, variance_ratios, components, mean),
        samples_path: figures.draw_ordered_samples(images, scores[:, 0]),
    }
    explained_variance, backend = variance_ratios.sum(), gramian.info()
    source = args.input or "the digits of scikit-learn"
    print_line(f"{image_count} images of {height}x{width} from {source}")
    print_line(
        f"{explained_variance:.2%} of the variance is kept with {format_count(k, 'component')}"
    )
    print_line(
        f"Fit and transform took {1000 * seconds:.1f} ms "
        f"({backend['kernel']} kernel, {format_count(backend['threads'], 'thread')})"
    )
    for path, figure in figures_by_path.items():
        figure.savefig(path, dpi=120)
        print_line(f"Wrote {path}")
