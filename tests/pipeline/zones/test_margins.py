import numpy as np
import pytest
from matplotlib.path import Path

from textond.pipeline.zones.margins import zone_margins


def test_a_zone_has_the_mean_of_its_own_cells_up_to_one():
    margins = np.full((40, 60), 0.02, np.float32)
    margins[:, 30:] = 1.5
    zones = {
        "all": ((0, 0), (1, 0), (1, 1), (0, 1)),
        "sure": ((0, 0), (0.4, 0), (0.4, 1)),
        "lost": ((0.6, 0), (1, 0), (1, 1)),
        "dot": ((0, 0.999), (0.001, 1), (0, 1)),
    }
    assert zone_margins(margins, zones) == pytest.approx({"all": 0.76, "sure": 0.02, "lost": 1, "dot": 0.02})


@pytest.mark.parametrize("seed", range(10))
def test_against_testing_each_cell_centre(seed):
    corners = np.array([(0, 0), (0.6, 0), (0.6, 0.6), (0, 0.6)]) + 0.4 * np.random.default_rng(seed).random(
        (4, 2)
    )
    rows, columns = np.indices((90, 120))
    margins = (0.002 * rows + 0.001 * columns).astype(np.float32)
    inside = Path(corners).contains_points(np.c_[(columns.ravel() + 0.5) / 120, (rows.ravel() + 0.5) / 90])
    found = zone_margins(margins, {"zone": tuple(map(tuple, corners))})["zone"]
    assert found == pytest.approx(margins.ravel()[inside].mean(), abs=0.002)
