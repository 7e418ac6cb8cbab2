"""Face recognition."""

from .gallery import Matches
from .recognizer import FaceRecognizer

__all__ = ["FaceRecognizer", "Matches"]
