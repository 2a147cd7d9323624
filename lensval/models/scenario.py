"""What a mock's scenario may say."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from math import prod
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from lensval.imaging.pupil import Telescope
from lensval.io.config import Table, find_scenario, parse, read_toml, refuse_unknown
from lensval.io.images import MAX_SIDE
from lensval.models import parameters
from lensval.models.data_files import Spectrograph
from lensval.models.settings import (
    MAX_QUASAR_IMAGES,
    MAX_SUPERSAMPLING,
    Analysis,
    DelayError,
    Label,
    ModelSettings,
    check_delays,
)

ZERO_BY_DEFAULT = (
    "kappa_ext",
    "host_offset_x",
    "host_offset_y",
    *parameters.BACKGROUND,
    *parameters.ANISOTROPY,
)


class Instrument(Table):
    """See `imaging.telescope_psf` and `imaging.Noise` for the units.

    `given_blur` is that of the PSF which the fit is given, if it is not the true one.
    """

    telescope: Telescope = "jwst"
    pixels: int = Field(ge=16, le=MAX_SIDE)
    pixel_scale: PositiveFloat
    psf_pixels: int = Field(ge=3, le=MAX_SIDE)
    wavelength: PositiveFloat
    blur: float = Field(ge=0)
    given_blur: float | None = Field(default=None, ge=0)
    sky_noise: PositiveFloat
    flux_per_count: float = Field(ge=0)
    zero_point: float | None = None
    supersampling: int | None = Field(default=None, ge=1, le=MAX_SUPERSAMPLING)


class MockKinematics(Spectrograph):
    """Spectra within the radius `aperture`, each with an `error` in km/s.

    With several `rings`, the aperture is split among spaxels, and each outer ring into four bins.
    """

    aperture: PositiveFloat
    error: PositiveFloat | None = None
    rings: int = Field(default=1, ge=1, le=20)
    spaxel: PositiveFloat = 0.1

    @model_validator(mode="after")
    def _bins_are_measured(self) -> Self:
        if self.rings > 1 and not (self.error and 1 <= self.aperture / self.spaxel <= 40):
            raise ValueError("several rings need an error, and an aperture of 1 to 40 spaxels")
        return self


class HostStructure(Table):
    """The contrast of two spiral arms, and a number of bright knots."""

    arms: float = Field(default=0, ge=0, le=1)
    knots: int = Field(default=0, ge=0, le=50)


class Scenario(Analysis):
    """A mock lens. docs/mocks.md describes each key."""

    kind: Literal["lens"] = "lens"
    description: str = ""
    instrument: Instrument
    images: list[Label] = Field(min_length=2, max_length=MAX_QUASAR_IMAGES)
    delays: list[DelayError] = Field(default=[])
    kinematics: MockKinematics | None = None
    quasar_flux: PositiveFloat
    host_structure: HostStructure = HostStructure()
    renderer: Literal["lensval", "lenstronomy"] = "lensval"
    delay_factor: PositiveFloat = 1.0

    truth: dict[str, float]
    grid: dict[str, Annotated[list[float], Field(min_length=1)]] = Field(default={})
    draw: list[str] = Field(default=[])
    einstein_radius: tuple[PositiveFloat, PositiveFloat] | None = None

    known: list[str] = Field(default=[])
    fitted: dict[str, Any] = Field(default={})
    fit_psf_error: bool = False

    @property
    def fitted_model(self) -> ModelSettings:
        return self.model.revised(**self.fitted)

    @property
    def names(self) -> tuple[str, ...]:
        """The parameters that have a truth."""
        return parameters.scene_names(self.model, self.kinematics is not None)

    @property
    def period(self) -> int:
        """The number of points of the grid."""
        return prod(map(len, self.grid.values()))

    def matching(self, patterns: Iterable[str]) -> list[str]:
        return [name for name in self.names if any(fnmatchcase(name, p) for p in patterns)]

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if len(set(self.images)) < len(self.images):
            raise ValueError("images: every label must differ")
        check_delays(self.delays, self.images)
        if self.model.source == "pixels":
            raise ValueError('a mock has no pixel source; put source = "pixels" under [fitted]')
        fitted = parse(ModelSettings, self.model.model_dump() | self.fitted, "fitted")
        unmatched = [p for p in (*self.draw, *self.known) if not self.matching([p])]
        refuse_unknown([*self.grid, *unmatched], list(self.names), "parameter")
        # A scenario may inherit the truths of the other mass model.
        other = [name for radial in parameters.RADIAL.values() for name in radial]
        refuse_unknown(self.truth, [*self.names, *other], "parameter")
        either = {*self.names, *parameters.configurable_names(fitted, self.images, True)}
        refuse_unknown(self.priors, sorted(either), "parameter")
        given = {*self.truth, *self.grid, *self.matching(self.draw), *ZERO_BY_DEFAULT}
        if missing := [name for name in self.names if name not in given]:
            raise ValueError(f"truth needs a value for {', '.join(missing)}")
        if self.cosmology != "free" and set(self.matching(self.known)) & set(parameters.COSMOLOGY):
            raise ValueError('known: H0 or Omega_m needs cosmology = "free"')
        if both := set(self.grid) & set(self.matching(self.draw)):
            raise ValueError(f"{min(both)} is both on the grid and drawn; keep one")
        return self


def read_scenario(name: str | Path) -> Scenario:
    """A scenario from a file or by its built-in name. Of a study, it is the part common to all."""
    path = find_scenario(name)
    table = read_toml(path)
    table.pop("variants", None)
    return parse(Scenario, table, path)
