"""A lock for each model, kept outside it so that its attributes can be copied and pickled."""

import os
import threading
import weakref

_LOCKS: dict[tuple[int, int], threading.RLock] = {}


def get_lock(model: object) -> threading.RLock:
    # A forked child must not wait for a thread of its parent, so each process has its own.
    key = os.getpid(), id(model)
    if key not in _LOCKS and _LOCKS.setdefault(key, new_lock := threading.RLock()) is new_lock:
        weakref.finalize(model, _LOCKS.pop, key)
    return _LOCKS[key]
