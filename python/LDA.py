"""Keeps ``from LDA import LDA`` working."""

from gramian import LDA

__all__ = ["LDA"]
