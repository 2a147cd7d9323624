"""Images as they really come. Each must give the clean files' pixels, or a message."""

import gzip

import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS
from scipy.stats import norm

from lensval.imaging import Grid
from lensval.io import InputError
from lensval.models.data_files import DataFiles, Kinematics
from lensval.models.quasars import check_labels, find_quasars
from lensval.models.reading import read_observation
from lensval.models.spectra import read_spectra

SCALE, CENTER = 0.05, (308.4254, -47.3956)
IMAGE = np.arange(20 * 30).reshape(20, 30) % 37 * 2.0
SIGMA = 1 + np.arange(20 * 30).reshape(20, 30) % 4.0


def gaussian(side, step=1.0, sigma=1.3, shift=0.0):
    shares = np.diff(norm.cdf((np.arange(side + 1) - side / 2 - shift) * step, scale=sigma))
    return np.outer(shares, shares)


def header(shape, matrix=((-1, 0), (0, 1))):
    wcs = WCS(naxis=2)
    wcs.wcs.ctype, wcs.wcs.crval = ["RA---TAN", "DEC--TAN"], CENTER
    wcs.wcs.crpix, wcs.wcs.cd = (np.array(shape[::-1]) + 1) / 2, np.array(matrix) * SCALE / 3600
    return wcs.to_header()


@pytest.fixture
def read(tmp_path):
    for name, array in {"image": IMAGE, "noise": SIGMA, "psf": gaussian(15)}.items():
        fits.writeto(tmp_path / f"{name}.fits", array)

    def read(files=None, **changes):
        for name, content in (files or {}).items():
            if isinstance(content, str | bytes):
                (tmp_path / name).write_bytes(
                    content.encode() if isinstance(content, str) else content
                )
            elif isinstance(content, list):
                fits.HDUList([fits.PrimaryHDU(), *content]).writeto(tmp_path / name, overwrite=True)
            else:
                fits.writeto(
                    tmp_path / name,
                    *(content if isinstance(content, tuple) else [content]),
                    overwrite=True,
                )
        clean = {
            "image": "image.fits",
            "noise": "noise.fits",
            "psf": "psf.fits",
            "pixel_scale": SCALE,
        }
        return read_observation(DataFiles(**clean | changes), tmp_path)

    return read


def extensions(**arrays):
    return [fits.ImageHDU(array, name=name) for name, array in arrays.items()]


@pytest.mark.parametrize(
    ("files", "changes"),
    [
        ({"image.fits": IMAGE.astype("<f4")}, {}),
        ({"image.fits": IMAGE.astype("uint16")}, {}),
        ({"image.fits": IMAGE[None]}, {}),
        ({"a.fits.gz": IMAGE}, {"image": "a.fits.gz"}),
        ({"image.fits": [fits.CompImageHDU(IMAGE.astype("int32"))]}, {}),
        ({"image.fits": extensions(WHT=SIGMA, SCI=IMAGE, ERR=SIGMA)}, {"noise": None}),
        (
            {"image.fits": extensions(SCI=IMAGE, WHT=SIGMA**-2)},
            {"noise": None, "weight": "image.fits"},
        ),
        (
            {"image.fits": extensions(A=SIGMA, B=IMAGE)},
            {"image": "image.fits[2]", "noise": "image.fits[a]"},
        ),
        ({"v.fits": SIGMA**2}, {"noise": None, "variance": "v.fits"}),
        ({"image.fits": (IMAGE, header(IMAGE.shape))}, {"pixel_scale": None}),
        ({"psf.fits": 40 * gaussian(15)}, {}),
        ({"psf.fits": gaussian(15)[1:, 1:]}, {}),
        ({"psf.fits": gaussian(45, 1 / 3)}, {"psf_oversampling": 3}),
        ({"psf.fits": (gaussian(64, 0.24), fits.Header({"PIXELSCL": 0.24 * SCALE}))}, {}),
    ],
)
def test_each_form_gives_the_clean_observation(read, files, changes):
    clean, found = read(), read(files, **changes)
    np.testing.assert_array_equal(found.image, IMAGE)
    np.testing.assert_allclose(found.sigma, SIGMA)
    np.testing.assert_allclose(found.psf, clean.psf, atol=1e-6)
    assert found.grid == Grid((20, 30), SCALE)


def test_stpsfs_file_gives_its_distorted_oversampled_kernel(read):
    fine, native = fits.Header({"PIXELSCL": SCALE / 4}), fits.Header({"PIXELSCL": SCALE})
    kernels = {
        "OVERSAMP": (gaussian(60, 0.25, 1.0), fine),
        "DET_SAMP": (gaussian(15, 1, 1.0), native),
        "OVERDIST": (gaussian(60, 0.25), fine),
        "DET_DIST": (gaussian(15), native),
    }
    hdus = [fits.ImageHDU(*content, name=name) for name, content in kernels.items()]
    np.testing.assert_allclose(read({"psf.fits": hdus}).psf, gaussian(15), atol=1e-6)


def test_sky_noise_and_exposure_time_add_shot_noise(read):
    found = read(noise=None, sky_rms=0.5, exposure_time=100)
    np.testing.assert_allclose(found.sigma**2, 0.25 + IMAGE / 100)


def test_nan_and_zero_weight_are_masked(read):
    image, weight = IMAGE.copy(), SIGMA**-2
    image[0, 1], weight[2, 3], weight[4, 5] = np.nan, 0, np.nan
    found = read({"image.fits": image, "w.fits": weight}, noise=None, weight="w.fits")
    assert np.argwhere(~found.used).tolist() == [[0, 1], [2, 3], [4, 5]]


@pytest.mark.parametrize("matrix", [((0, 1), (1, 0)), ((1, 0), (0, 1)), ((-0.8, 0.6), (0.6, 0.8))])
def test_each_pixel_lies_where_the_wcs_puts_it(read, matrix):
    found = read({"image.fits": (IMAGE, header(IMAGE.shape, matrix))})
    ra, dec = WCS(header(IMAGE.shape, matrix)).pixel_to_world_values(*np.indices(IMAGE.shape)[::-1])
    west, north = -3600 * (ra - CENTER[0]) * np.cos(np.radians(dec)), 3600 * (dec - CENTER[1])
    np.testing.assert_allclose(found.grid.coordinates(), [west, north], atol=1e-4)
    (_, _), (across, up) = found.grid.orientation
    stated = {
        "north": np.degrees(np.arctan2(-across, up)),
        "mirrored": bool(np.linalg.det(matrix) > 0),
    }
    assert read(**stated).grid == found.grid
    np.testing.assert_allclose(
        read({"image.fits": IMAGE}, **stated).grid.orientation, found.grid.orientation, atol=1e-8
    )


@pytest.mark.parametrize(
    "center",
    [CENTER, "20:33:42.096 -47:23:44.16", "308.4254, -47.3956", "20 33 42.096 -47 23 44.16"],
)
def test_a_cutout_of_a_mosaic_is_centred_on_its_position(read, center):
    mosaic = np.add.outer(np.arange(1201), 2000 * np.arange(1101)).astype("int32")
    hdus = [
        fits.ImageHDU(mosaic, header(mosaic.shape), "SCI"),
        fits.ImageHDU(mosaic + 1, name="ERR"),
    ]
    found = read({"image.fits": hdus}, noise=None, center=center, size=21 * SCALE)
    np.testing.assert_array_equal([found.image, found.sigma - 1], [mosaic[590:611, 540:561]] * 2)
    with pytest.raises(InputError, match=r"over the limit.*data.center"):
        read(noise=None)


@pytest.mark.parametrize(
    "region",
    [
        "image\ncircle(15.5,10.5,5)\n",
        f'\ufeff# Region file format: DS9\r\nicrs\r\ncircle({CENTER[0]},{CENTER[1]},0.25")\r\n',
    ],
)
def test_regions_and_fits_masks_keep_or_exclude_the_same_pixels(read, region):
    disc = np.hypot(*Grid(IMAGE.shape, 1.0).coordinates()) < 5
    files = {
        "image.fits": (IMAGE, header(IMAGE.shape)),
        "m.reg": region,
        "m.fits": disc.astype("uint8"),
    }
    for name in ("m.reg", "m.fits"):
        np.testing.assert_array_equal(read(files, mask=name).used, disc)
        np.testing.assert_array_equal(read(exclude=name).used, ~disc)
    np.testing.assert_array_equal(
        read({"m.reg": region.replace("circle", "-circle")}, mask="m.reg").used, ~disc
    )


@pytest.mark.parametrize(
    ("files", "changes", "message"),
    [
        ({"image.fits": (IMAGE, header(IMAGE.shape))}, {"pixel_scale": 0.04}, "says 0.05"),
        ({"image.fits": (IMAGE, header(IMAGE.shape))}, {"north": 90}, "data.north is 90"),
        ({"image.fits": (IMAGE, header(IMAGE.shape, ((-1, 0), (0, 1.1))))}, {}, "square pixels"),
        (
            {"image.fits": (IMAGE, header(IMAGE.shape))},
            {"center": (10, 10), "size": 0.5},
            "data.center",
        ),
        ({}, {"pixel_scale": None}, "no celestial WCS; give data.pixel_scale"),
        ({"image.fits": extensions(A=IMAGE, B=SIGMA)}, {}, r"1 \(A\), 2 \(B\); choose one"),
        ({"image.fits": extensions(SCI=IMAGE, WHT=SIGMA)}, {"noise": None}, "no ERR extension"),
        ({"noise.fits": -SIGMA}, {}, "row 0, column 0 is negative"),
        ({"noise.fits": SIGMA.T}, {}, r"noise.fits has shape \(30, 20\)"),
        ({"image.fits": "not FITS"}, {}, "not a FITS file"),
        ({"m.reg": "physical\ncircle(3,3,2)\n"}, {"mask": "m.reg"}, "image, fk5 or icrs"),
        ({"m.reg": 'fk5\ncircle(3,3,2")\n'}, {"mask": "m.reg"}, "has no WCS"),
        ({"image.fits": extensions(SCI=IMAGE)}, {"noise": "image.fits"}, "the image itself"),
        ({"image.fits": extensions(SCI=IMAGE, ERR=SIGMA[1:])}, {"noise": None}, "ERR. has shape"),
        ({"v.fits": -gaussian(15)}, {"psf_variance": "v.fits"}, "no negative value"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(read, files, changes, message):
    with pytest.raises(InputError, match=message):
        read(files, **changes)


@pytest.mark.parametrize("name", ["cut.fits", "cut.fits.gz"])
def test_a_truncated_file_is_refused(read, tmp_path, name):
    whole = (tmp_path / "image.fits").read_bytes()
    cut = gzip.compress(whole)[:-120] if name.endswith("gz") else whole[:4000]
    with pytest.raises(InputError, match=f"{name}.*cut short"):
        read({name: cut}, image=name)


def test_quasars_are_found_and_a_label_with_none_is_refused(read):
    image = np.zeros((61, 61))
    for row, column, flux in (
        (30, 30, 900),
        (10, 32, 500),
        (45, 50, 800),
        (40, 12, 300),
        (50, 30, 20),
    ):
        image[row - 7 : row + 8, column - 7 : column + 8] += flux * gaussian(15)
    seen = read({"image.fits": image, "noise.fits": np.full(image.shape, 0.05)})
    assert find_quasars(seen, []) == {"A": (1.0, 0.75), "B": (0.1, -1.0), "C": (-0.9, 0.5)}
    assert find_quasars(seen, list("wxyz"))["z"] == (0.0, 1.0)
    with pytest.raises(InputError, match=r"images.A.*no point source"):
        check_labels(seen, {"A": (-1.0, -0.75)})
    image[45, 50] = np.nan
    with pytest.raises(InputError, match="masked pixels in its core"):
        find_quasars(read({"image.fits": image}), list("ABC"))


def test_a_table_of_spaxels_gives_one_measurement_for_each_bin(tmp_path):
    rows = "Bin;X;Y;Vrms;Error\r\n7;0,1;0;210;9\r\n2;0;0;250;5\r\n7;-0,1;0;210;9\r\n"
    (tmp_path / "k.csv").write_text(rows)
    settings = Kinematics(seeing=0.5, table="k.csv", spaxel=0.1, shared_error=0.1)
    spectra = read_spectra(settings, tmp_path)
    assert spectra.bins.weights.sum(axis=1).tolist() == [4, 8]
    assert (spectra.vrms.tolist(), spectra.error.tolist()) == ([250, 210], [5, 9])
    (tmp_path / "k.csv").write_text(rows + "2;0;0,1;251;5\r\n")
    with pytest.raises(InputError, match="line 5: a bin's rows must share"):
        read_spectra(settings, tmp_path)
