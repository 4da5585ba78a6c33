import pytest

from engines.model import load_model
from engines.pipeline import Inspector
from tests.engines.stand_ins import Tampered


@pytest.fixture(scope="session")
def _shared_inspector():
    with Inspector(load_model(), Tampered) as inspector:
        yield inspector


@pytest.fixture
def inspector(_shared_inspector):
    """The bundled model on the real back end, until a test sets `backend.output`."""
    _shared_inspector.backend.output = None
    return _shared_inspector
