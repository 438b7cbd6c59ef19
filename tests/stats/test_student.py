import numpy as np
import pytest
from scipy import stats

from skin_epi_assets.stats.student import two_sided_p


@pytest.mark.parametrize("df", [0.7, 3, 99.9, 100, 131.4, 612.25, 7_400, 1e5, 6e8, np.inf])
def test_p_values_equal_scipy_from_the_centre_to_the_far_tail(df):
    t = np.concatenate([np.geomspace(1e-9, 1, 200), np.linspace(1, 37, 4000)])
    t[::2] *= -1
    np.testing.assert_allclose(two_sided_p(t, np.full_like(t, df)), 2 * stats.t.sf(abs(t), df), rtol=2e-12)


def test_the_ends_and_missing_values():
    t, df = np.array([0, np.inf, 1e200, 90, np.nan, 1]), np.array([500, 500, 500, 1e5, 500, np.nan])
    np.testing.assert_array_equal(two_sided_p(t, df), [1, 0, 0, 0, np.nan, np.nan])
