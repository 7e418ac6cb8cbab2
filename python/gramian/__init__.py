"""Fast, exact PCA (eigenfaces) and Fisher LDA."""

import importlib
from typing import TYPE_CHECKING

from ._data.scatter import Scatter
from ._functions import center, gram, scatter
from ._native.core import VERSION as __version__
from ._native.core import info
from ._native.threads import configure_threads as _configure_threads
from ._originals.eigenface import EigenFace
from ._store.version1_pickles import install_module_finder as _install_module_finder

if TYPE_CHECKING:
    from . import images as images
    from . import plot as plot
    from ._faces import FaceRecognizer as FaceRecognizer
    from ._faces import Matches as Matches
    from ._originals.lda import LDA as LDA
    from ._sklearn.incremental_pca import IncrementalPCA as IncrementalPCA
    from ._sklearn.lda import LinearDiscriminantAnalysis as LinearDiscriminantAnalysis
    from ._sklearn.pca import PCA as PCA
    from ._sklearn.truncated_svd import TruncatedSVD as TruncatedSVD
    from ._store.files import load as load
    from ._store.files import save as save
    from .images import load_images as load_images

__all__ = ["EigenFace", "Scatter", "__version__", "center", "gram", "info", "scatter"]

# Explicit calls, since lazy imports would skip a module imported only for its side effects.
_configure_threads()
_install_module_finder()

# These are imported on first use, since they need more than NumPy or are slow to import.
_MODULE_BY_NAME = {
    "FaceRecognizer": "_faces",
    "IncrementalPCA": "_sklearn.incremental_pca",
    "LDA": "_originals.lda",
    "LinearDiscriminantAnalysis": "_sklearn.lda",
    "Matches": "_faces",
    "PCA": "_sklearn.pca",
    "TruncatedSVD": "_sklearn.truncated_svd",
    "images": "images",
    "load": "_store.files",
    "load_images": "images",
    "plot": "plot",
    "save": "_store.files",
}


def __dir__() -> list[str]:
    return sorted({*__all__, *_MODULE_BY_NAME})


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULE_BY_NAME:
            raise AttributeError(f"module 'gramian' has no attribute {name!r}")
        try:
            module = importlib.import_module(f"gramian.{_MODULE_BY_NAME[name]}")
        except ModuleNotFoundError as error:
            raise ModuleNotFoundError(
                f'gramian.{name} needs {error.name}: pip install "gramian[all]"', name=error.name
            ) from error
        globals()[name] = module if name == _MODULE_BY_NAME[name] else getattr(module, name)
        return globals()[name]
