"""The container of a model file: an .npz of arrays, with all other fields in a JSON header."""

import errno
import json
import math
import os
import shutil
import stat
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from .._data.record import Record
from .._native.memory import require_memory
from .._native.types import Array
from .temporary import create_temporary_path

FORMAT = "gramian"


def write_archive(path: Path, fields: Record, private: bool = False) -> None:
    """Write beside `path` and then rename, so that it is always a complete file, old or new.

    A `private` file is its owner's alone, unless it replaces one that was shared with a group only.
    """
    arrays: dict[str, Any] = {n: v for n, v in fields.items() if isinstance(v, np.ndarray)}
    scalars = {name: value for name, value in fields.items() if name not in arrays}
    header = json.dumps({"format": FORMAT} | scalars, default=_encode_scalar)
    target = path.resolve()  # a link stays a link
    if target.exists() and not target.is_file():
        raise ValueError(f"cannot save to {path}: not a regular file")
    # A rename checks only the directory's permissions, and the superuser may write to anything.
    if target.exists() and not (os.access(target, os.W_OK) and target.stat().st_mode & 0o222):
        raise PermissionError(errno.EACCES, "the file is read-only", str(path))
    try:
        with create_temporary_path(target, private) as temporary:
            with open(temporary, "xb") as file:
                if target.exists() and not (private and target.stat().st_mode & stat.S_IROTH):
                    shutil.copymode(target, temporary)
                elif private:
                    temporary.chmod(0o600)
                np.savez(file, header=np.array(header.encode()), **arrays)
                file.flush()
                os.fsync(file.fileno())
            os.replace(temporary, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error


def read_archive(path: Path) -> Record:
    """Return the fields. A ValueError says what is wrong with the file, without naming it."""
    if path.exists() and not path.is_file():  # opening a pipe would block forever
        raise ValueError("not a regular file")
    with open(path, "rb") as file:
        if file.read(2) != b"PK":
            raise ValueError("not a gramian model file")
        try:
            with zipfile.ZipFile(file) as archive:
                members = {m.filename.removesuffix(".npy"): m for m in archive.infolist()}
                require_memory(sum(m.file_size for m in members.values()), f"loading {path}")
                header = members.pop("header", None)
                fields = header and json.loads(_read_array(archive, header, path).tobytes())
                is_gramian = isinstance(fields, dict) and fields.get("format") == FORMAT
                arrays = {
                    n: _read_array(archive, m, path) for n, m in members.items() if is_gramian
                }
        except MemoryError:
            raise
        except Exception as error:  # zipfile and NumPy report damage with many types of exception
            raise ValueError(f"the file is truncated or damaged ({error})") from error
    if not (is_gramian and fields):
        raise ValueError("not a gramian model file")
    return {**fields, **arrays}


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo, path: Path) -> Array:
    with archive.open(member) as file:
        np.lib.format.read_magic(file)
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        size = math.prod(shape) * dtype.itemsize
        require_memory(size, f"loading {path}")
        if dtype.hasobject:
            raise ValueError(f"{member.filename} holds a pickle")
        if size != member.file_size - file.tell() or not dtype.itemsize:
            raise ValueError(f"{member.filename} does not hold the {size} bytes that it claims")
        file.seek(0)
        array: Array = np.lib.format.read_array(file)  # to the end, where the checksum is tested
    return array.astype(dtype.newbyteorder("="), copy=False)


def _encode_scalar(value: Any) -> Any:
    if isinstance(value, np.number | np.bool_):
        return value.item()
    raise TypeError(
        f"{value!r} cannot be saved without pickle: use text, numbers or tuples of them as labels"
    )
