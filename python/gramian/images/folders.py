"""Find the images under a directory and load them with their labels."""

import errno
import os
import re
import unicodedata
import warnings
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .files import PathLike, Size, is_image, read_images, validate_size
from .labels import label_images

_SYSTEM_DIRECTORIES = {
    "__MACOSX",
    "@eaDir",
    "$RECYCLE.BIN",
    "System Volume Information",
    "lost+found",
}


class ImageSet(NamedTuple):
    """Grayscale `images` of shape (n, height, width), with their n `labels` and `paths`."""

    images: NDArray[np.uint8]
    labels: NDArray[np.str_]
    paths: list[Path]


def load_images(
    folder: PathLike, size: Size | None = None, *, labels: str = "auto", progress: bool = False
) -> ImageSet:
    """Read every image under a directory, in natural order (s2 before s10).

    Parameters
    ----------
    folder : path
        Contains a subdirectory for each label, or images whose names begin with their labels.
    size : (height, width), optional
        Resize to this. Without it all images must have one size.
    labels : str, default "auto"
        The labeling rule: see `find_people`.
    progress : bool, default False
        Show a progress bar, if standard error is a terminal and reading takes over 0.5 s.

    Returns
    -------
    ImageSet
        ``(images, labels, paths)``, with the images as `read_images` returns them.

    Raises
    ------
    ValueError
        If there is no image, an image is corrupt, too large or of a different size, or the labels
        are ambiguous.
    """
    size, path_labels = validate_size(size), find_people(folder, labels)
    paths = list(path_labels)
    images = read_images(paths, size, progress=progress)
    return ImageSet(images, np.array(list(path_labels.values())), paths)


def find_people(folder: PathLike, labels: str = "auto") -> dict[Path, str]:
    """Map each image that `load_images` would read to its label, and warn about skipped paths.

    Parameters
    ----------
    folder : path
    labels : str, default "auto"
        "folder" for the top-level subdirectory; "parent" for the image's directory; "name" for the
        file name without its number; "word" for the first word of that name; or a regular
        expression whose first group is searched in the path relative to `folder`. "auto" uses
        subdirectories if there are any and otherwise file names, and raises if that is ambiguous.
    """
    root = Path(folder).expanduser()
    paths = find_images(root)
    path_labels = label_images(paths, root, labels)
    if unlabeled := [path.name for path in paths if path not in path_labels]:
        message = f"skipped images outside the subdirectories of {root}: {_join_names(unlabeled)}"
        warnings.warn(message, stacklevel=3)
    if any(path.parent != root for path in path_labels):
        nonempty = {path.parts[len(root.parts)] for path in paths}
        directories = (
            path for path in _list_visible(root) if path.is_dir() and not path.is_symlink()
        )
        if empty := [path.name for path in directories if path.name not in nonempty]:
            message = f"no images in these subdirectories of {root}: {_join_names(empty)}"
            warnings.warn(message, stacklevel=3)
    return path_labels


def find_images(folder: PathLike) -> list[Path]:
    """List the images under a directory, at any depth, in natural order (s2 before s10).

    Hidden files, system directories and non-image files are skipped. Symbolic links are followed,
    and each directory is listed once. Raises ValueError if there is no image.
    """
    root = Path(folder).expanduser()
    if not (paths := sorted(filter(is_image, _walk_files(root)), key=_make_natural_sort_key)):
        raise ValueError(f"no images in {root}")
    return paths


def _join_names(names: list[str], limit: int = 10) -> str:
    return ", ".join(names[:limit]) + f" and {len(names) - limit} more" * (len(names) > limit)


def _list_visible(directory: Path) -> list[Path]:
    if directory.is_file():  # the exception from listing a file is platform dependent
        raise NotADirectoryError(errno.ENOTDIR, os.strerror(errno.ENOTDIR), str(directory))
    names = sorted(set(os.listdir(directory)) - _SYSTEM_DIRECTORIES)
    return [directory / name for name in names if not (name.startswith(".") or name.endswith("~"))]


def _walk_files(root: Path) -> Iterator[Path]:
    """Yield the visible files. Symbolic links come last, so a directory keeps its real name."""
    visited = set(root.resolve().parents)
    queue = deque([root])
    while queue:
        directory = queue.popleft()
        if (resolved := directory.resolve()) in visited:
            continue
        visited.add(resolved)
        for path in _list_visible(directory):
            if not path.is_dir():
                yield path
            elif path.is_symlink():
                queue.append(path)
            else:
                queue.appendleft(path)


def _make_natural_sort_key(path: Path) -> list[tuple[list[str | int], str]]:
    key = []
    for part in path.parts:
        name = unicodedata.normalize("NFD", part)
        tokens = re.split(r"(\d+)", name.casefold())
        key.append(([int(token) if i % 2 else token for i, token in enumerate(tokens)], name))
    return key
