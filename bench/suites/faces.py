"""`FaceRecognizer` beside the Eigenfaces, Fisherfaces and LBPH of OpenCV: speed, then errors."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import gramian
from bench import data
from bench.calls.peers import import_opencv
from bench.cell import Cell, Contender, Options, Trial, wrap_gramian
from bench.data import Data, Dataset

_SHAPE = (112, 92)
_SUBJECT_COUNT, _IMAGES_PER_SUBJECT, _SPLITS, _QUICK_SPLITS = 40, 10, 20, 2
_IMPOSTOR_COUNT, _FALSE_ACCEPT_RATE = 10, 0.05


class _OpenCV:
    """A recognizer of cv2.face, with the calls that the cells make."""

    def __init__(self, kind: str) -> None:
        self._model = getattr(import_opencv().face, f"{kind}FaceRecognizer_create")()

    def fit(self, images: Any, labels: Any) -> _OpenCV:
        self._model.train(list(images), labels.astype(np.int32))
        return self

    def search(self, images: Any) -> Any:
        return np.array([self._model.predict(image) for image in images]).T[..., None]

    def predict(self, images: Any) -> Any:
        return self.search(images)[0, :, 0]


def _make_contenders(prepare: Callable[[Callable[[], Any], Data], Trial]) -> list[Contender]:
    kinds = {"Eigenfaces": "Eigen", "Fisherfaces": "Fisher", "LBPH": "LBPH"}
    peers = [
        Contender(f"OpenCV {name}", partial(prepare, partial(_OpenCV, kind)))
        for name, kind in kinds.items()
    ]
    return [wrap_gramian(lambda faces: prepare(gramian.FaceRecognizer, faces)), *peers]


def _make_dataset(options: Options) -> Dataset:
    """Return stacks of shape (subjects, images, height, width), in the order of the files."""
    labeled = data.make_synthetic(
        _SUBJECT_COUNT * _IMAGES_PER_SUBJECT, np.prod(_SHAPE), "uint8", options.seed, _SUBJECT_COUNT
    )
    directory = options.data and options.data / "att_faces"

    def load() -> Data:
        if directory:
            images = gramian.load_images(directory).images
        else:
            rows, labels, _ = labeled.load()
            images = rows[np.argsort(labels, kind="stable")]
        return Data(images.reshape(_SUBJECT_COUNT, _IMAGES_PER_SUBJECT, *_SHAPE))

    source = "the AT&T faces" if directory else "synthetic"
    return replace(labeled, name="40 people x 10 faces", load=load, source=source)


def _apply_illumination_ramps(subjects: Any, seed: int) -> Any:
    """Multiply each image by 1 + s t, with s from 0 to 0.8 and t a slope of any direction.

    t is zero at the center, and rises by 1 over half the image's width or height.
    """
    rng, size = np.random.default_rng([seed, 1]), (*subjects.shape[:2], 1, 1)
    angle, strength = rng.uniform(0, 2 * np.pi, size), rng.uniform(0, 0.8, size)
    vertical, horizontal = np.linspace(-1, 1, _SHAPE[0])[:, None], np.linspace(-1, 1, _SHAPE[1])
    illumination = 1 + strength * (np.cos(angle) * horizontal + np.sin(angle) * vertical)
    return np.rint(subjects * illumination).clip(0, 255).astype(np.uint8)


def _flatten_with_labels(subjects: Any) -> tuple[Any, Any]:
    return subjects.reshape(-1, *_SHAPE), np.arange(len(subjects)).repeat(subjects.shape[1])


def _shuffle_subjects(subjects: Any, rng: np.random.Generator) -> Any:
    return np.stack([rng.permutation(images) for images in rng.permutation(subjects)])


def _prepare_fit(factory: Callable[[], Any], faces: Data) -> Trial:
    images, labels = _flatten_with_labels(faces.X[:, :5])
    return Trial(lambda: factory().fit(images, labels))


def _prepare_predict(factory: Callable[[], Any], faces: Data) -> Trial:
    model = factory().fit(*_flatten_with_labels(faces.X[:, :5]))
    (images, labels) = _flatten_with_labels(faces.X[:, 5:])
    return Trial(
        lambda: model.predict(images),
        metrics=lambda predicted: {"right of 200": int((predicted == labels).sum())},
    )


def _measure_errors(
    model: Any, subjects: Any, probes: Any, training_count: int = 5
) -> dict[str, float]:
    model.fit(*_flatten_with_labels(subjects[:, :training_count]))
    images, labels = _flatten_with_labels(probes[:, training_count:])
    return {"errors": np.mean(model.predict(images) != labels)}


def _measure_automatic_threshold(model: Any, subjects: Any, probes: Any) -> dict[str, float]:
    """The threshold is set without any impostor images."""
    model.set_params(threshold="auto", false_accept_rate=_FALSE_ACCEPT_RATE)
    model.fit(*_flatten_with_labels(subjects[_IMPOSTOR_COUNT:, :5]))
    return {
        "false accepts": model.search(
            _flatten_with_labels(probes[:_IMPOSTOR_COUNT])[0]
        ).accepted.mean(),
        "false rejects": 1
        - model.search(_flatten_with_labels(probes[_IMPOSTOR_COUNT:, 5:])[0]).accepted.mean(),
    }


def _measure_open_set(model: Any, subjects: Any, probes: Any) -> dict[str, float]:
    """Calibrate on half of the impostors, and evaluate on the other half and on the enrolled."""
    model.fit(*_flatten_with_labels(subjects[_IMPOSTOR_COUNT:, :5]))
    held_out, unseen = (
        _flatten_with_labels(half)[0] for half in np.split(probes[:_IMPOSTOR_COUNT], 2)
    )
    if isinstance(model, _OpenCV):  # It has no calibration, so it is given the same rule.
        rank = int(_FALSE_ACCEPT_RATE * (len(held_out) + 1))
        threshold = np.sort(model.search(held_out)[1][:, 0])[rank - 1]
    else:
        threshold = model.calibrate(held_out, _FALSE_ACCEPT_RATE).threshold_
    genuine = _flatten_with_labels(probes[_IMPOSTOR_COUNT:, 5:])[0]
    return {
        "false accepts": np.mean(model.search(unseen)[1] <= threshold),
        "false rejects": np.mean(model.search(genuine)[1] > threshold),
    }


def _make_split_contenders(
    measure_rates: Callable[[Any, Any, Any], dict[str, float]], ramps: str, options: Options
) -> list[Contender]:
    """Return contenders that time one split, and report the mean rates of all in percent."""

    def prepare(factory: Callable[[], Any], faces: Data) -> Trial:
        illuminated = _apply_illumination_ramps(faces.X, options.seed)
        sets = illuminated if ramps == "all images" else faces.X, illuminated if ramps else faces.X

        def run_split(index: int) -> dict[str, float]:
            seed = [options.seed, 2, index]
            return measure_rates(
                factory(), *(_shuffle_subjects(s, np.random.default_rng(seed)) for s in sets)
            )

        def metrics(first: dict[str, float]) -> dict[str, float]:
            split_rates = [
                first,
                *map(run_split, range(1, _QUICK_SPLITS if options.quick else _SPLITS)),
            ]
            return {
                f"% {name}": 100 * np.mean([entry[name] for entry in split_rates]) for name in first
            }

        return Trial(partial(run_split, 0), metrics=metrics)

    # Only shown: a peer is stopped once it is clearly the slower, and its rates would be lost.
    ours, *peers = _make_contenders(prepare)
    return [ours, *(replace(peer, role="shown") for peer in peers)]


def generate_cells(options: Options) -> Iterator[Cell]:
    """Yield the cells, with their targets."""
    subjects = _make_dataset(options)
    yield Cell("FaceRecognizer.fit, faces 1-5", subjects, _make_contenders(_prepare_fit), target=3)
    yield Cell(
        "FaceRecognizer.predict, faces 6-10", subjects, _make_contenders(_prepare_predict), target=5
    )
    for ramps in ("", "all images", "the probes"):
        call = "Random 5/5 splits" + (ramps and f", ramps on {ramps}")
        yield Cell(
            call, subjects, _make_split_contenders(_measure_errors, ramps, options), quick=not ramps
        )
    # OpenCV's Fisherfaces needs more images than subjects.
    single = _make_split_contenders(partial(_measure_errors, training_count=1), "", options)
    single = [entry for entry in single if entry.name != "OpenCV Fisherfaces"]
    yield Cell("Random 1/9 splits", subjects, single, quick=False)
    call = f"{_IMPOSTOR_COUNT} people unseen, automatic threshold for {_FALSE_ACCEPT_RATE:.0%}"
    yield Cell(
        call,
        subjects,
        _make_split_contenders(_measure_automatic_threshold, "", options)[:1],
        quick=False,
    )
    call = f"{_IMPOSTOR_COUNT} people held out, calibrated for {_FALSE_ACCEPT_RATE:.0%}"
    yield Cell(call, subjects, _make_split_contenders(_measure_open_set, "", options), quick=False)
