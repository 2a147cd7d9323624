"""What a fit's configuration and a mock's scenario may say."""

from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, PositiveFloat, Tag, model_validator

from lensval.imaging.camera import Binning
from lensval.inference.diagnostics import MIN_ESS
from lensval.inference.priors import Marginal
from lensval.io.config import Table, refuse_unknown

MAX_SIDE = 1000

PriorEntry = Annotated[
    Annotated[Marginal, Tag("prior")] | Annotated[float, Tag("value")],
    Discriminator(lambda entry: "prior" if isinstance(entry, dict | Marginal) else "value"),
]
# Labels become part of variables' names in netCDF, which keeps "/" for its groups.
Label = Annotated[str, Field(pattern="^[^/]+$")]
Cosmology = Literal["free", "planck+desi", "pantheon+sh0es"]


class Perturber(Table):
    """An SIS in the lens plane. Its Einstein radius is free, or `ratio` times another's."""

    x: float
    y: float
    follows: str | None = None
    ratio: PositiveFloat = 1.0

    @model_validator(mode="after")
    def _ratio_is_to_another(self) -> Self:
        if self.ratio != 1 and not self.follows:
            raise ValueError("ratio needs follows, the name of the perturber that it scales")
        return self


class ModelSettings(Table):
    """The form of the model: all that decides which parameters it has and how it is computed."""

    z_lens: PositiveFloat
    z_source: PositiveFloat
    mass: Literal["composite", "epl"] = "composite"
    lens_light: Literal["mge", "sersic"] = "mge"
    gaussians: int = Field(default=5, ge=1, le=20)
    hold_inner_widths: bool = True
    perturbers: dict[Label, Perturber] = Field(default={})
    astrometric_error: PositiveFloat = 0.001
    supersampling: int = Field(default=2, ge=1, le=10)
    binning: Binning = "sinc"

    def __hash__(self) -> int:
        return hash(self.model_dump_json())

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.z_source <= self.z_lens:
            raise ValueError("z_source must exceed z_lens: the source lies behind the lens")
        if self.mass == "composite" and self.lens_light != "mge":
            raise ValueError('the stars of mass = "composite" need lens_light = "mge"')
        leaders = [name for name, perturber in self.perturbers.items() if not perturber.follows]
        refuse_unknown(
            filter(None, (p.follows for p in self.perturbers.values())), leaders, "free perturber"
        )
        return self


class DelayError(Table):
    """A delay t(pair[0]) - t(pair[1]). `error` is in days: one width, or [lower, upper]."""

    pair: tuple[str, str]
    error: PositiveFloat | tuple[PositiveFloat, PositiveFloat]

    @property
    def widths(self) -> tuple[float, float]:
        return self.error if isinstance(self.error, tuple) else (self.error, self.error)


class Delay(DelayError):
    days: float


class Sampler(Table):
    """`fast` draws until the weights' ESS is `ess`. `nuts` runs four chains of `draws` each."""

    method: Literal["fast", "nuts"] = "fast"
    ess: int = Field(default=500, ge=MIN_ESS, le=5000)
    draws: int = Field(default=500, ge=10, le=100_000)
    fall_back: bool = True


class Analysis(Table):
    """What a configuration and a scenario share."""

    model: ModelSettings
    cosmology: Cosmology = "free"
    priors: dict[str, PriorEntry] = Field(default={})
    sampler: Sampler = Sampler()

    @model_validator(mode="after")
    def _has_one_cosmological_prior(self) -> Self:
        if self.cosmology != "free" and self.priors.keys() & {"H0", "Omega_m"}:
            raise ValueError(
                f'a prior on H0 or Omega_m needs cosmology = "free", not "{self.cosmology}"'
            )
        return self


def _check_delays(delays: list[Any], labels: list[str]) -> None:
    for delay in delays:
        refuse_unknown(delay.pair, labels, "image in delays")
        if delay.pair[0] == delay.pair[1]:
            raise ValueError(f"the delay {list(delay.pair)} needs two different images")
    if len({frozenset(delay.pair) for delay in delays}) < len(delays):
        raise ValueError("delays: a pair of images is listed twice; keep one")


class DataFiles(Table):
    """FITS files, and the pixel scale in arcsec. Pixels where `mask` is 0 are left out."""

    image: str
    noise: str
    psf: str
    pixel_scale: PositiveFloat
    mask: str | None = None
    fit_psf_error: bool = True


class FitConfig(Analysis):
    """`images` gives each quasar image's label and its rough (x, y), good to about two pixels."""

    data: DataFiles
    images: dict[Label, tuple[float, float]] = Field(min_length=2)
    delays: list[Delay] = Field(default=[])

    @model_validator(mode="after")
    def _delays_are_between_images(self) -> Self:
        _check_delays(self.delays, list(self.images))
        return self


class Instrument(Table):
    """A JWST-like camera. See `imaging.segmented_psf` and `imaging.Noise` for the units."""

    pixels: int = Field(ge=16, le=MAX_SIDE)
    pixel_scale: PositiveFloat
    psf_pixels: int = Field(ge=3, le=MAX_SIDE)
    wavelength: PositiveFloat
    blur: float = Field(ge=0)
    sky_noise: PositiveFloat
    flux_per_count: float = Field(ge=0)
    supersampling: int = Field(default=5, ge=1, le=10)


class Scenario(Analysis):
    """A mock lens. `images` labels the bright images in order of arrival."""

    kind: Literal["lens"] = "lens"
    instrument: Instrument
    images: list[Label] = Field(min_length=2)
    delays: list[DelayError] = Field(default=[])
    quasar_flux: PositiveFloat
    truth: dict[str, float]

    @model_validator(mode="after")
    def _delays_are_between_images(self) -> Self:
        if len(set(self.images)) < len(self.images):
            raise ValueError("images: every label must differ")
        _check_delays(self.delays, self.images)
        return self
