"""Saves that are killed, or that run at the same time."""

import errno
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

import gramian

# Saves a scatter of 7 samples, and pauses before the rename until its input is closed.
PAUSED_SAVE = """
import os, sys
import numpy as np
import gramian

def pause(descriptor):
    print("paused", flush=True)
    sys.stdin.read()

os.fsync = pause
gramian.save(gramian.scatter(np.eye(7)), sys.argv[1])
"""


@contextmanager
def start_paused_save(path):
    command = [sys.executable, "-c", PAUSED_SAVE, str(path)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        assert child.stdout.readline().strip() == b"paused"
        yield child


def save_scatter(n_features, path):
    gramian.save(gramian.scatter(np.eye(n_features)), path)


def test_next_save_removes_directory_of_killed_save(tmp_path):
    save_scatter(2, path := tmp_path / "model.npz")
    with start_paused_save(path) as child:
        child.kill()
        child.wait()
    assert len(list(tmp_path.iterdir())) == 2
    assert gramian.load(path).n_features == 2
    save_scatter(3, path)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("file_names", [[], ["lock"], ["lock", "model"]])
def test_next_save_removes_stale_directory_in_any_state(tmp_path, monkeypatch, file_names):
    path, directories = tmp_path / "model.npz", []
    monkeypatch.setattr(os, "fsync", lambda _: directories.extend(tmp_path.glob(".gramian-*")))
    save_scatter(2, path)
    directories[0].mkdir()
    for name in file_names:
        (directories[0] / name).touch()
    save_scatter(3, path)
    assert list(tmp_path.iterdir()) == [path]


def test_save_keeps_directory_of_running_process(tmp_path):
    path, other_path = tmp_path / "model.npz", tmp_path / "other.npz"
    with start_paused_save(path) as child:
        save_scatter(2, path)
        save_scatter(3, other_path)
    assert child.returncode == 0
    assert gramian.load(path).n_features == 7
    assert set(tmp_path.iterdir()) == {path, other_path}


@pytest.mark.posix("concurrent renames onto one file")
def test_concurrent_saves_to_one_path_all_succeed(tmp_path):
    path = tmp_path / "model.npz"
    with ThreadPoolExecutor(8) as executor:
        list(executor.map(lambda _: save_scatter(2, path), range(200)))
    assert list(tmp_path.iterdir()) == [path]
    assert gramian.load(path).n_features == 2


@pytest.mark.posix("flock")
def test_save_on_file_system_without_locks(tmp_path, monkeypatch):
    def raise_no_locks(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("fcntl.flock", raise_no_locks)
    save_scatter(2, path := tmp_path / "model.npz")
    assert list(tmp_path.iterdir()) == [path]
