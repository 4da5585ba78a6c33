import shutil

import pytest

from tests.camera.producer import Replay, build


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    if not shutil.which("cc"):
        pytest.skip("the test GenTL producer needs a C compiler named cc")
    return build(tmp_path_factory.mktemp("producer"))


@pytest.fixture
def replay(library, tmp_path):
    return Replay(library, tmp_path)
