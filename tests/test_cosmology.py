import pytest
from astropy.cosmology import FlatLambdaCDM

from lensval.cosmology import CONSTRAINTS, FlatLCDM


@pytest.mark.parametrize(
    ("name", "distance", "density"),
    [("planck+desi", 5007.4, 1.181e11), ("pantheon+sh0es", 4634.5, 1.093e11)],
)
def test_wfi2033_at_the_means_of_the_priors(name, distance, density):
    cosmology = FlatLCDM(*CONSTRAINTS[name].mean)
    assert cosmology.time_delay_distance(0.6575, 1.662) == pytest.approx(distance, abs=0.05)
    assert cosmology.critical_surface_density(0.6575, 1.662) == pytest.approx(density, rel=5e-4)


@pytest.mark.parametrize("z", [0.01, 1.0, 12.0])
def test_against_astropy(z):
    ours, theirs = FlatLCDM(70.0, 0.05), FlatLambdaCDM(70.0, 0.05)
    assert ours.kpc_per_arcsec(z) == pytest.approx(
        theirs.kpc_proper_per_arcmin(z).value / 60, rel=1e-10
    )
    assert ours.critical_density(z) == pytest.approx(
        theirs.critical_density(z).to_value("Msun/kpc3"), rel=1e-10
    )
