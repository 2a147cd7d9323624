"""What a configuration may say about its files and measurements."""

from typing import Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from lensval.io.config import Table


class DataFiles(Table):
    """The image and all that goes with it. docs/your-data.md describes each key."""

    image: str
    psf: str
    noise: str | None = None
    variance: str | None = None
    weight: str | None = None
    sky_rms: PositiveFloat | None = None
    exposure_time: PositiveFloat | None = None

    center: tuple[float, float] | str | None = None
    size: PositiveFloat | None = None
    pixel_scale: PositiveFloat | None = None
    north: float | None = None
    mirrored: bool | None = None
    axes: Literal["sky", "array"] = "sky"
    zero_point: float | None = None

    mask: str | None = None
    exclude: str | None = None
    radius: PositiveFloat | None = None
    arc_mask: str | None = None

    psf_oversampling: PositiveFloat | None = None
    psf_variance: str | None = None
    fit_psf_error: bool = True

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if [self.noise, self.variance, self.weight, self.sky_rms].count(None) < 3:
            raise ValueError("give only one of noise, variance, weight and sky_rms")
        if (self.sky_rms is None) != (self.exposure_time is None):
            raise ValueError("sky_rms and exposure_time go together: give both or neither")
        if (self.center is None) != (self.size is None):
            raise ValueError("center and size go together: give both or neither")
        return self


class Spectrograph(Table):
    """`seeing` is a FWHM in arcsec. `shared_error` is a fraction by which all bins err together."""

    seeing: float = Field(ge=0, le=10)
    inclination: float = Field(default=90, gt=0, le=90)
    shared_error: float = Field(default=0, ge=0, le=1)


class Kinematics(Spectrograph):
    """V_rms in km/s within the radius `aperture`, or in the bins of a `table` of spaxels.

    An aperture with no `vrms` is only predicted.
    """

    aperture: PositiveFloat | None = None
    vrms: PositiveFloat | None = None
    error: PositiveFloat | None = None
    table: str | None = None
    spaxel: PositiveFloat | None = None

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        given = {k for k in ("aperture", "vrms", "error", "table", "spaxel") if getattr(self, k)}
        if given not in ({"aperture"}, {"aperture", "vrms", "error"}, {"table", "spaxel"}):
            raise ValueError(
                "give aperture, vrms and error; or table and spaxel; or aperture alone"
            )
        return self
