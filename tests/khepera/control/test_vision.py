import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter1d

from khepera.control.vision import find_post

EDGE = math.tan(math.radians(18))


def pinhole(slope, width, blur_pixels=0.0):
    """A line of 64 pixels with a post of contrast 0.8. Both arguments are over the post's distance."""
    slopes = np.linspace(EDGE, -EDGE, 6400)
    fine = np.where(abs(slopes - slope) < width / 2, 40.0, 200.0)
    fine = gaussian_filter1d(fine, 100 * blur_pixels) if blur_pixels else fine
    return fine.reshape(64, 100).mean(axis=1).round().astype(int)


@given(st.floats(-0.15, 0.15), st.floats(0.06, 0.16), st.sampled_from([0, 1.5]))
def test_a_posts_direction_and_width_are_found_however_blurred(slope, width, blur_pixels):
    post = find_post(pinhole(slope, width, blur_pixels))
    assert post.slope == pytest.approx(slope, abs=0.012)
    assert post.shade / 0.8 == pytest.approx(width, abs=0.022)


@pytest.mark.parametrize(
    "image", [np.full(64, 200), pinhole(EDGE, 0.2), np.linspace(30, 220, 64).astype(int), np.zeros(64, int)]
)
def test_a_blank_wall_a_dark_edge_and_a_shadow_are_no_post(image):
    assert find_post(image).contrast == 0
