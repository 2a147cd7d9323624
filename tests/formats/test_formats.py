"""Samples of every stored format, frozen when that format was current. Never remake them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray
from astropy.io import fits

from lensval.bench.compare import compare
from lensval.campaigns.outside import score_draws
from lensval.campaigns.store import Store
from lensval.io import InputError
from lensval.io.checkpoints import Checkpoints
from lensval.io.images import read_images
from lensval.io.posterior import read_posterior
from lensval.io.results import FORMAT, read_summary
from lensval.io.tables import write_table
from lensval.models.stored import read_stored_fit
from lensval.reporting import write_report


@pytest.fixture(params=range(1, FORMAT + 1))
def samples(request, tmp_path):
    return shutil.copytree(Path(__file__).parent / str(request.param), tmp_path / "samples")


def test_a_fit_opens_whole(samples):
    fit, posterior = (
        read_stored_fit(samples / "fit"),
        read_posterior(samples / "fit" / "posterior.nc"),
    )
    assert posterior.quantile("H0", 0.5) == pytest.approx(fit.summary["parameters"]["H0"]["median"])
    assert posterior.profiles["kappa_halo"].shape[-1] == len(posterior.radii)
    assert posterior.units["stellar_mass"] == "solMass"
    assert "Lens fit" in write_report(samples / "fit").read_text()


def test_a_campaign_opens_and_other_versions_do_not_add_to_it(samples):
    store = Store(samples / "campaign")
    with pytest.raises(InputError, match=r"other settings: versions[^;]*$"):
        store.claim(read_summary(store.folder)["provenance"]["configuration"], force=False)
    bias = read_summary(store.folder)["scores"]["H0"]["bias"]["value"]
    assert store.errors("H0", 2).mean() == pytest.approx(bias)
    assert "Campaign of 2 mocks" in write_report(store.folder).read_text()


def test_truths_a_checkpoint_and_a_benchmark_open(samples):
    write_table(samples / "draws.csv", {"mock": np.zeros(50), "H0": np.linspace(40, 120, 50)})
    assert (
        score_draws(samples / "draws.csv", samples / "truths.json", samples / "out", False)[
            "completed"
        ]
        == 1
    )
    assert Checkpoints(samples, key="sample").load("stage")["white"].shape == (1, 2, 2)
    assert {change.ratio for change in compare(samples / "bench", samples / "bench", 0.1)[0]} == {1}


def test_a_newer_format_is_refused_by_name(samples):
    def refused(name):
        return pytest.raises(InputError, match=f"{name} has format 99")

    for name in ("fit/summary.json", "campaign/campaign.json", "truths.json"):
        (samples / name).write_text(
            json.dumps(json.loads((samples / name).read_text()) | {"format": 99})
        )
    fits.setval(samples / "fit" / "maps.fits", "FORMAT", value=99)
    xarray.Dataset(attrs={"format": 99}).to_netcdf(samples / "posterior.nc", engine="h5netcdf")
    np.savez(samples / "stage.npz", format=99)
    with refused("summary.json"):
        read_summary(samples / "fit")
    with refused("campaign.json"):
        Store(samples / "campaign").claim({}, force=False)
    with refused("truths.json"):
        score_draws(samples / "draws.csv", samples / "truths.json", samples / "out", False)
    with refused("maps.fits"):
        read_images(samples / "fit" / "maps.fits")
    with refused("posterior.nc"):
        read_posterior(samples / "posterior.nc")
    with refused("stage.npz"):
        Checkpoints(samples).load("stage")
