"""A command overwrites only a file of the type that it writes."""

from collections.abc import Callable
from pathlib import Path

import gramian


def check_model_output(path: Path) -> None:
    """Raise ValueError if `path` exists and is not a `FaceRecognizer` file."""
    _check_replaceable(
        path, "a FaceRecognizer file", lambda: type(gramian.load(path)) is gramian.FaceRecognizer
    )


def check_figure_output(path: Path) -> None:
    """Raise ValueError if `path` exists and is not a PNG from Matplotlib."""
    from PIL import Image

    def is_matplotlib_png() -> bool:
        with Image.open(path, formats=["PNG"]) as image:
            return str(image.info.get("Software")).lower().startswith("matplotlib")

    _check_replaceable(path, "a figure written by this command", is_matplotlib_png)


def _check_replaceable(path: Path, description: str, is_expected_type: Callable[[], bool]) -> None:
    try:
        if not path.exists() or (
            path.is_file() and (not path.stat().st_size or is_expected_type())
        ):
            return
    except PermissionError:
        raise
    except OSError, ValueError:
        pass
    raise ValueError(f"{path} exists and is not {description}: remove it, or give another -o")
