"""Load image files and directories as 8-bit grayscale arrays."""

from .files import image_shape, read_image, read_images
from .folders import ImageSet, find_images, find_people, load_images
from .grayscale import to_grey

__all__ = [
    "ImageSet",
    "find_images",
    "find_people",
    "image_shape",
    "load_images",
    "read_image",
    "read_images",
    "to_grey",
]
