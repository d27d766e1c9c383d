import shutil

import pytest

from tests.support.exports import save_adapter


@pytest.fixture(scope="session")
def finished_run(tmp_path_factory, tiny_llama):
    folder = tmp_path_factory.mktemp("finished")
    save_adapter(tiny_llama, folder)
    return folder


@pytest.fixture
def run(finished_run, tmp_path):
    """A run on a tiny llama, to change at will."""
    return shutil.copytree(finished_run, tmp_path / "run")
