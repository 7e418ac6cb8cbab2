"""The temporary directory of a save, and the removal of those that killed saves left.

A save locks a file in its directory. The system releases the lock when the process ends, so a
directory whose lock is free is stale. Only the holder of the lock removes a directory.
"""

import errno
import os
import stat
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

if sys.platform == "win32":
    import msvcrt

    _LockHeldError = PermissionError
else:
    import fcntl

    _LockHeldError = BlockingIOError

_LOCK_NAME, _MODEL_NAME = "lock", "model"
_MAX_ATTEMPTS = 100


@contextmanager
def create_temporary_path(target: Path, private: bool) -> Iterator[Path]:
    """An unused path in a new directory beside `target`, which is removed on exit."""
    # A checksum, since the name itself may already have the maximum length.
    prefix = f".gramian-{zlib.crc32(os.fsencode(os.path.normcase(target.name))):08x}-"
    _remove_stale_directories(target.parent, prefix)
    directory, lock = _create_locked_directory(target.parent, prefix, private)
    try:
        yield directory / _MODEL_NAME
    finally:
        _remove_directory(directory, lock)


def _create_locked_directory(parent: Path, prefix: str, private: bool) -> tuple[Path, BinaryIO]:
    for _ in range(_MAX_ATTEMPTS):  # another save may remove the directory before it is locked
        directory = parent / f"{prefix}{os.urandom(4).hex()}.tmp"
        # Windows ignores a file's mode, but files inherit the access that this gives a directory.
        directory.mkdir(0o700 if private else 0o777)
        try:
            if lock := _acquire_lock(directory, is_owner=True):
                return directory, lock
        finally:
            with suppress(OSError):
                directory.rmdir()  # only succeeds if there is no lock file
    raise OSError(errno.ENOLCK, "cannot create a lock file in a temporary directory")


def _remove_stale_directories(parent: Path, prefix: str) -> None:
    """Failure is ignored, since it does not affect the save."""
    with suppress(OSError):
        for directory in [parent / name for name in os.listdir(parent) if name.startswith(prefix)]:
            with suppress(OSError):
                status = directory.lstat()
                is_own = sys.platform == "win32" or status.st_uid == os.geteuid()
                if (
                    is_own
                    and stat.S_ISDIR(status.st_mode)
                    and (lock := _acquire_lock(directory, is_owner=False))
                ):
                    _remove_directory(directory, lock)


def _acquire_lock(directory: Path, is_owner: bool) -> BinaryIO | None:
    """The locked file, or None if another save holds the lock or has removed the directory."""
    path = directory / _LOCK_NAME
    try:
        lock = open(path, "xb" if is_owner else "ab")  # noqa: SIM115  (the caller closes it)
    except FileExistsError, FileNotFoundError:
        return None
    try:
        if sys.platform == "win32":
            msvcrt.locking(lock.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # The previous holder may have deleted the file since it was opened.
        is_acquired = os.path.samestat(os.fstat(lock.fileno()), path.stat())
    except _LockHeldError, FileNotFoundError:
        is_acquired = False
    except OSError:  # the file system has no locks, so no other save can take the directory
        is_acquired = is_owner
    if is_acquired:
        return lock
    lock.close()
    return None


def _remove_directory(directory: Path, lock: BinaryIO) -> None:
    with suppress(OSError):
        with lock:
            (directory / _MODEL_NAME).unlink(missing_ok=True)
            if sys.platform == "win32":  # which cannot delete a file that any process has open
                lock.close()
            (directory / _LOCK_NAME).unlink()
        directory.rmdir()
