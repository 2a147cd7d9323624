"""What a fit's configuration may say."""

from collections.abc import Mapping
from math import hypot
from statistics import fmean
from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, PositiveFloat, Tag, model_validator

from lensval.imaging.camera import Binning, Shift
from lensval.inference.diagnostics import MIN_ESS
from lensval.inference.priors import Marginal
from lensval.io.config import Table, refuse_unknown
from lensval.models.data_files import DataFiles, Kinematics

MAX_QUASAR_IMAGES = 8
MAX_ESS = 5000
MAX_SOURCE_PIXELS = 256
MAX_SUPERSAMPLING = 10

PriorEntry = Annotated[
    Annotated[Marginal, Tag("prior")] | Annotated[float, Tag("value")],
    Discriminator(lambda entry: "prior" if isinstance(entry, dict | Marginal) else "value"),
]
# Labels become part of variables' names in netCDF, which keeps "/" for its groups.
Label = Annotated[str, Field(pattern="^[^/]+$")]
Band = tuple[PositiveFloat, PositiveFloat, PositiveFloat]  # least, median and greatest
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
    halo: Literal["exact", "20-gaussians"] = "exact"
    lens_light: Literal["mge", "sersic"] = "mge"
    gaussians: int = Field(default=5, ge=1, le=20)
    hold_inner_widths: bool = True
    perturbers: dict[Label, Perturber] = Field(default={})
    common_source: bool = True
    astrometric_error: PositiveFloat = 0.001
    supersampling: int | None = Field(default=None, ge=1, le=MAX_SUPERSAMPLING)
    binning: Binning = "sinc"
    quasar_shift: Shift = "sinc"

    source: Literal["sersic", "pixels"] = "sersic"
    source_pixels: int | None = Field(default=None, ge=8, le=MAX_SOURCE_PIXELS)
    source_refinement: float = Field(default=1, ge=0.25, le=4)
    source_link: Literal["exp", "softplus"] = "exp"
    source_interpolation: Literal["quadratic", "bilinear"] = "quadratic"
    psf_correction: bool = True
    freeze_light: bool = False

    def revised(self, **changes: Any) -> ModelSettings:
        return ModelSettings(**self.model_dump() | changes)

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
    """Sampling goes on until the ESS is `ess`, or a pixel source's chain has run for `minutes`.

    With a Sersic host, `nuts` runs four chains of `draws` each. `paper_effort` scales the SVI steps
    and the warm-up of `paper`. `float32` is for a Sersic host's importance weights.
    """

    method: Literal["fast", "nuts", "paper"] = "fast"
    minutes: PositiveFloat = 120
    paper_effort: float = Field(default=1, ge=0.001, le=10)
    ess: int = Field(default=500, ge=MIN_ESS, le=MAX_ESS)
    draws: int = Field(default=500, ge=10, le=100_000)
    fall_back: bool = True
    float32: bool = False


class Published(Table):
    """Results to be shown beside ours: each is [median, error below, error above]."""

    source: str
    values: dict[str, tuple[float, PositiveFloat, PositiveFloat]]


class Analysis(Table):
    """What a configuration and a scenario share."""

    model: ModelSettings
    cosmology: Cosmology = "free"
    priors: dict[str, PriorEntry] = Field(default={})
    sampler: Sampler = Sampler()
    mass_to_flux: Literal["wfi2033-f115w"] | dict[str, Band] | None = None
    published: Published | None = None

    @model_validator(mode="after")
    def _has_one_cosmological_prior(self) -> Self:
        if self.cosmology != "free" and self.priors.keys() & {"H0", "Omega_m"}:
            raise ValueError(
                f'a prior on H0 or Omega_m needs cosmology = "free", not "{self.cosmology}"'
            )
        return self


def check_delays(delays: list[Any], labels: list[str]) -> None:
    for delay in delays:
        refuse_unknown(delay.pair, labels, "image in delays")
        if delay.pair[0] == delay.pair[1]:
            raise ValueError(f"the delay {list(delay.pair)} needs two different images")
    if len({frozenset(delay.pair) for delay in delays}) < len(delays):
        raise ValueError("delays: a pair of images is listed twice; keep one")


class FitConfig(Analysis):
    """`images` gives each quasar image's label and its rough (x, y), good to about two pixels."""

    data: DataFiles
    images: dict[Label, tuple[float, float]] = Field(min_length=2, max_length=MAX_QUASAR_IMAGES)
    delays: list[Delay] = Field(default=[])
    kinematics: Kinematics | None = None

    @property
    def ring(self) -> float:
        """The labels' mean distance from the array's centre, in arcsec."""
        return fmean(hypot(*position) for position in self.images.values())

    def holding(self, values: Mapping[str, float], **model: Any) -> Self:
        """With these parameters fixed, and these settings of the model changed."""
        changes = {"priors": {**self.priors, **values}, "model": self.model.revised(**model)}
        return self.model_copy(update=changes)

    @model_validator(mode="after")
    def _delays_are_between_images(self) -> Self:
        check_delays(self.delays, list(self.images))
        if self.kinematics and self.model.lens_light != "mge":
            raise ValueError('kinematics need model.lens_light = "mge"')
        if self.sampler.float32 and (self.sampler.method, self.model.source) != ("fast", "sersic"):
            raise ValueError('sampler.float32 needs method = "fast" and model.source = "sersic"')
        if self.sampler.float32 and (self.kinematics or self.model.halo != "exact"):
            raise ValueError("sampler.float32 cannot expand the halo in Gaussians; leave it out")
        if self.sampler.method == "paper" and self.model.source != "pixels":
            raise ValueError('sampler.method = "paper" needs model.source = "pixels"')
        return self
