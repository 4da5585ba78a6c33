import numpy as np
import pytest

from camera.simulator.patches import draw_patch
from inspection.appearance import learn_limits
from tests.inspection.appearance.scenes import PLATE, on_conveyor, plate_image


@pytest.fixture(scope="package")
def limits():
    rng = np.random.default_rng(7)
    patches = (draw_patch((400, 400), 0, rng)[0] for _ in range(150))
    return learn_limits((patch[..., None], np.zeros(patch.shape, bool)) for patch in patches)


@pytest.fixture(scope="package")
def clean_plate():
    return plate_image((PLATE.width, PLATE.height))


@pytest.fixture
def plate(clean_plate):
    """An image that is all plate."""
    return clean_plate.copy()


@pytest.fixture
def frame(clean_plate):
    """The plate at `PLATE`, on a dark conveyor."""
    return on_conveyor(clean_plate)
