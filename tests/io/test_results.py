import pytest

from lensval.io import InputError
from lensval.io.results import claim_folder, write_summary


def test_a_users_file_is_not_replaced_unasked(tmp_path):
    (tmp_path / "image.fits").write_text("mine")
    claim_folder(tmp_path, "fit", {}, False)
    (tmp_path / ".claim.json").unlink()
    with pytest.raises(InputError, match=r"image.fits exists.*--force"):
        claim_folder(tmp_path, "mock", {}, False, ["image.fits"])


def test_a_killed_run_keeps_its_folder_and_a_forced_one_leaves_no_old_verdict(tmp_path):
    claim_folder(tmp_path, "fit", {"seed": 0}, False)
    (tmp_path / "posterior.nc").write_text("half way")
    claim_folder(tmp_path, "fit", {"seed": 0}, False)
    with pytest.raises(InputError, match="another run"):
        claim_folder(tmp_path, "fit", {"seed": 1}, False)
    write_summary(tmp_path, "fit", passed=True, seconds=1, seed=0, configuration={"seed": 0})
    claim_folder(tmp_path, "fit", {"seed": 1}, True)
    assert not (tmp_path / "summary.json").exists()
    claim_folder(tmp_path, "fit", {"seed": 1}, False)
