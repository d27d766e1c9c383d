import pytest

from tests.support.suites import SUITE
from training.cases import write_files


@pytest.fixture
def suite(tmp_path):
    write_files(tmp_path, {"project/a.py": "LIMIT = 3\nOTHER = 1\n", "suite.toml": SUITE})
    return tmp_path / "suite.toml"
