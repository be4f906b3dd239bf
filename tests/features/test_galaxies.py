import numpy as np
import pytest
from scipy.spatial import KDTree

from skyjury.features.photometry import choose_photometry
from skyjury.simulate.galaxies import galaxies


def test_the_survey_is_seeded_and_says_that_it_is_simulated():
    table = galaxies(50, seed=3)
    assert table.equals(galaxies(50, seed=3)) and not table.equals(galaxies(50, seed=4))
    assert b"simulated" in table.schema.metadata


@pytest.mark.parametrize("bands", [5, 9, 30])
def test_every_band_is_recognised(bands):
    photometry = choose_photometry(galaxies(200, bands=bands))
    assert len(photometry.bands) == bands and all(band.error for band in photometry.bands)


def test_colours_tell_the_redshift_but_some_densities_have_two_peaks():
    table = galaxies(30_000)
    magnitude = choose_photometry(table).measure(table).magnitude
    features = np.c_[np.diff(magnitude), 0.2 * magnitude[:, 3]]
    z = table["redshift"].to_numpy()[KDTree(features).query(features[:1000], 30)[1]]
    assert np.median(np.abs(np.median(z[:, 1:], axis=1) - z[:, 0]) / (1 + z[:, 0])) < 0.03
    low, between, high = ((z > a) & (z < b) for a, b in [(0, 0.8), (0.8, 1.6), (1.6, 4)])
    two_peaks = (low.sum(axis=1) >= 5) & (high.sum(axis=1) >= 5) & (between.sum(axis=1) <= 2)
    assert two_peaks.mean() > 0.02
