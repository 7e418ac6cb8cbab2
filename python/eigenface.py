"""Keeps ``from eigenface import EigenFace`` working, and ``python -m eigenface`` too."""

from gramian import EigenFace

__all__ = ["EigenFace"]

if __name__ == "__main__":
    import os
    import sys

    from gramian.cli import main

    # Like the original script, it shows the faces in the current folder. Without them, digits.
    faces = ["att_faces.npy"] if os.path.exists("att_faces.npy") else []
    raise SystemExit(main(["eigenfaces", *(sys.argv[1:] or faces)]))
