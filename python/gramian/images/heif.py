"""HEIC/HEIF support. pillow-heif is optional, because its wheels are under the GPL."""

from typing import BinaryIO

from PIL import Image

HEIF_SUFFIXES = {".heic", ".heics", ".heif", ".heifs", ".hif"}

_HEVC_BRANDS = {b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"hevm", b"hevs"}
_AVIF_BRANDS = {b"avif", b"avis"}
_GENERIC_BRANDS = {b"mif1", b"msf1"}  # of the container, which AVIF shares


def is_heif(header: bytes) -> bool:
    """Whether `header` begins with the ``ftyp`` box of a HEIF file that is not AVIF."""
    if header[4:8] != b"ftyp" or header[8:12] not in _HEVC_BRANDS | _GENERIC_BRANDS:
        return False
    box = header[: int.from_bytes(header[:4])]
    brands = {box[offset : offset + 4] for offset in range(8, len(box), 4)}
    return bool(brands & _HEVC_BRANDS) or not brands & _AVIF_BRANDS


def open_heif(file: BinaryIO) -> Image.Image:
    """Open the primary image, without registering the plugin in the caller's Pillow."""
    try:
        from pillow_heif import HeifImageFile
    except ImportError as error:
        raise ValueError(
            'HEIC/HEIF needs pillow-heif. Install it with: pip install "gramian[heic]"'
        ) from error
    return HeifImageFile(file)  # type: ignore[no-untyped-call]
