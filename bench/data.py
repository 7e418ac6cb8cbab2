"""Lazy data sets: cells can be listed without generating their data."""

import gzip
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

FACES_FILE = "att_faces.npy"
MNIST_FILES = ("mnist/t10k-images-idx3-ubyte.gz", "mnist/t10k-labels-idx1-ubyte.gz")

_MAX_SPECTRUM_RANK = 256
_BLOCK_VALUES = 1 << 21
# By dtype: the standard deviation of a column, the range of the means, and the range of the values.
_FLOAT_LEVELS = (1, (5, 15), None)
_TWELVE_BITS = (480, (1600, 2500), (0, 4095))
_INTEGER_LEVELS = {
    "uint8": (30, (100, 156), (0, 255)),
    "int8": (30, (-28, 28), (-128, 127)),
    "uint16": _TWELVE_BITS,
    "int16": (4000, (-3000, 3000), (-32768, 32767)),
    "int32": (1e5, (5e5, 15e5), None),
    "int64": _TWELVE_BITS,
}


class Data(NamedTuple):
    """Samples in the user's format, with their labels and weights."""

    X: Any
    y: Any = None
    weights: Any = None

    def select_rows(self, selection: slice) -> Data:
        """Return the samples in `selection`."""
        return Data(*(None if part is None else part[selection] for part in self))

    def split_batches(self, batch_rows: int, first_rows: int) -> list[Data]:
        """Return one batch of `first_rows` samples, then batches of `batch_rows`."""
        boundaries = [0, *range(first_rows, len(self.X), batch_rows), len(self.X)]
        return [self.select_rows(slice(*ends)) for ends in pairwise(boundaries)]


@dataclass(frozen=True)
class Dataset:
    """A lazy `Data`. `dtype` is the storage type; `is_byte_valued` marks pixels in any dtype."""

    name: str
    load: Callable[[], Data]
    shape: tuple[int, int] = (0, 0)
    dtype: str = "float64"
    source: str = "synthetic"
    is_byte_valued: bool = False
    density: float = 1  # the fraction of the entries that a sparse matrix stores

    @property
    def nbytes(self) -> int:
        """The size of the stored values."""
        return round(self.shape[0] * self.shape[1] * self.density) * np.dtype(self.dtype).itemsize

    @property
    def compute_dtype(self) -> str:
        """The float type whose peak rate a product on these rows is compared with."""
        return "float32" if self.is_byte_valued or self.dtype == "float32" else "float64"

    def with_changes(self, name_suffix: str, **changes: Callable[[Data], Any]) -> Dataset:
        """Return the data set with the `Data` fields in `changes` recomputed."""

        def load() -> Data:
            data = self.load()
            return data._replace(**{field: change(data) for field, change in changes.items()})

        return replace(self, name=f"{self.name}, {name_suffix}", load=load)


def make_synthetic(n: int, d: int, dtype: str, seed: int, classes: int = 0) -> Dataset:
    """Return samples whose i-th eigenvalue is near i^-1.2, plus noise and a large mean."""
    spectrum = np.arange(1, min(n, d, _MAX_SPECTRUM_RANK) + 1) ** -1.2
    spectrum /= spectrum.sum()
    # The largest eigenvalue of noise of variance v is v (1 + sqrt(d / n))^2: it is put at the end
    # of the spectrum.
    noise = d * spectrum[-1] / (1 + np.sqrt(d / n)) ** 2
    name_suffix = f", {classes:,} classes" if classes else ""
    return _make_dataset(name_suffix, n, d, dtype, seed, classes, tuple(spectrum), noise)


def make_low_rank(n: int, d: int, dtype: str, seed: int, rank: int, noise: float) -> Dataset:
    """Return samples with a fraction `noise` of isotropic variance, plus `rank` components."""
    spectrum = np.linspace(2, 1, rank)
    spectrum /= spectrum.sum()
    name_suffix = f", rank {rank}{' and noise' if noise else ''}" if rank else ", noise"
    return _make_dataset(name_suffix, n, d, dtype, seed, 0, tuple(spectrum * (1 - noise)), noise)


def make_faces(directory: Path | None, seed: int) -> Dataset:
    """Return the AT&T faces from `directory`, or synthetic bytes of their shape."""
    dataset = replace(make_synthetic(400, 10304, "uint8", seed), name="faces 400 x 10,304 uint8")
    if directory is None:
        return dataset

    def load() -> Data:
        records = np.load(directory / FACES_FILE)
        return Data(records["input"], records["label"])

    return replace(dataset, load=load, source="the AT&T faces")


def make_digits(directory: Path | None, seed: int, n: int = 70_000) -> Dataset:
    """Return up to 70,000 images of 784 bytes in 10 classes, from MNIST given a `directory`."""
    dataset = replace(make_synthetic(n, 784, "uint8", seed, 10), name=f"{n:,} x 784 uint8")
    if directory is None:
        return dataset
    source = "the 10,000 MNIST test digits, each at 7 positions one pixel apart"
    return replace(
        dataset, load=lambda: _load_shifted_mnist(directory).select_rows(slice(n)), source=source
    )


def as_float64(pixels: Dataset, divisor: int = 1) -> Dataset:
    """Return the pixels cast to float64 and divided by `divisor`."""
    name_suffix = "as float64" if divisor == 1 else f"as float64 / {divisor}"
    return replace(
        pixels.with_changes(name_suffix, X=lambda data: data.X / divisor), dtype="float64"
    )


def take_first_row(dataset: Dataset) -> Dataset:
    """Return a data set on which a method is called with the first row alone."""
    d = dataset.shape[1]
    return replace(dataset, name=f"one row of {d:,} {dataset.dtype}", shape=(1, d))


def _make_dataset(name_suffix: str, n: int, d: int, dtype: str, *parameters: Any) -> Dataset:
    name = f"{n:,} x {d:,} {dtype}{', 12 bits' if dtype == 'uint16' else ''}{name_suffix}"
    load = partial(_generate_data, n, d, dtype, *parameters)
    return Dataset(name, load, (n, d), dtype, is_byte_valued=dtype in ("uint8", "int8"))


@lru_cache(maxsize=1)
def _generate_data(
    n: int, d: int, dtype: str, seed: int, classes: int, spectrum: tuple[float, ...], noise: float
) -> Data:
    """Return samples with variances `spectrum` on random components, plus isotropic `noise`."""
    rng, rank = np.random.default_rng([seed, n, d]), len(spectrum)
    std, means, bounds = _INTEGER_LEVELS.get(dtype, _FLOAT_LEVELS)
    compute_dtype = np.float64 if dtype == "float64" else np.float32
    components = rng.standard_normal((rank, d))
    # Orthonormalize; cheaper than QR.
    components = np.linalg.inv(np.linalg.cholesky(components @ components.T)) @ components
    components = (std * np.sqrt(d * np.array(spectrum))[:, None] * components).astype(compute_dtype)
    # Uniform noise, of variance width^2 / 12, is five times cheaper than normal.
    noise_width = float(std * np.sqrt(12 * noise))
    mean = (rng.uniform(*means, d) - noise_width / 2).astype(compute_dtype)

    y = rng.permutation(n) % max(classes, 1)
    # Classes lie about 3 standard deviations apart, so that their posteriors are not all 0 or 1.
    class_means = rng.standard_normal((max(classes, 1), rank)) * 3 / np.sqrt(2 * max(rank, 1))

    X = np.empty((n, d), dtype)
    block_rows = max(_MAX_SPECTRUM_RANK, _BLOCK_VALUES // d)
    for start in range(0, n, block_rows):
        labels = y[start : start + block_rows]
        scores = rng.standard_normal((len(labels), rank), dtype=np.float32)
        if classes:
            scores += class_means[labels]
        block = rng.random((len(labels), d), compute_dtype)
        block *= noise_width
        block += scores @ components
        block += mean
        X[start : start + block_rows] = block.clip(*bounds) if bounds else block
    return Data(X, y if classes else None)


def _load_shifted_mnist(directory: Path) -> Data:
    pixels, labels = (gzip.decompress((directory / name).read_bytes()) for name in MNIST_FILES)
    images = np.frombuffer(pixels, np.uint8, offset=16).reshape(-1, 28, 28)
    shifts = [(0, 0), (0, 1), (1, 0), (0, -1), (-1, 0), (1, 1), (-1, -1)]
    X = np.concatenate([np.roll(images, shift, axis=(1, 2)) for shift in shifts])
    y = np.tile(np.frombuffer(labels, np.uint8, offset=8), len(shifts))
    return Data(X.reshape(len(X), -1), y.astype(np.int64))
