import pytest

from tests.support.sessions import Collector


@pytest.fixture
def collect(tmp_path, capsys):
    return Collector(tmp_path / "out" / "traces.jsonl", capsys)


@pytest.fixture
def logs(tmp_path):
    (tmp_path / "logs").mkdir()
    return tmp_path / "logs"
