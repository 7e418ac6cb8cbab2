import pytest

from gramian.cli import main


@pytest.fixture(autouse=True)
def use_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run_ok(capsys):
    def run(*argv):
        status = main(list(map(str, argv)))
        out, err = capsys.readouterr()
        assert (status, err) == (0, "")
        return out

    return run


@pytest.fixture
def run_failing(capsys):
    def run(*argv):
        assert main(argv) != 0
        out, err = capsys.readouterr()
        assert (out, err.count("\n")) == ("", 1)
        return err

    return run
