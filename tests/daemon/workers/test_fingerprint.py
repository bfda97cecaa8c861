import numpy as np
import pytest

from textond.daemon.workers.fingerprint import fingerprint


@pytest.mark.parametrize("height, width", [(40, 41), (480, 640), (1080, 1920)])
def test_an_object_that_moves_changes_it_and_a_clock_does_not(height, width):
    def scene(top, left, clock=0):
        picture = np.full((height, width, 3), 120, np.uint8)
        picture[top : top + 8, left : left + 8] = 200
        picture[0, :8] = clock
        return picture

    places = [(height // 4 + down, across) for down in (0, 1, 8) for across in (0, 1, 8, 16)]
    assert len({fingerprint(scene(*place)) for place in places}) == len(places)
    assert fingerprint(scene(*places[0])) == fingerprint(scene(*places[0], clock=9))


def test_only_a_dark_and_flat_picture_has_none():
    black = np.full((480, 640, 3), 16, np.uint8)
    black[200:210, 300:400] = 255  # a caption
    assert fingerprint(black) is None
    assert fingerprint(np.zeros((1, 1, 3), np.uint8)) is None
    assert fingerprint(np.random.default_rng(0).integers(0, 24, black.shape, np.uint8)) is not None
    assert fingerprint(np.full_like(black, 128)) is not None  # as from a decoder that is stuck
