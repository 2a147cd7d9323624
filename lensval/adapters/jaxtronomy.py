"""JAXtronomy, which has lenstronomy's interface and conventions."""

from functools import cache, partial
from importlib.metadata import version
from typing import Any

from jaxtronomy.LensModel.lens_model import LensModel

from .autodiff import JaxCode
from .imaging_model import ImagingModel
from .keyword_model import KeywordModel, is_round, nfw_keywords, without

NAMES = {"epl": "EPL", "sis": "SIS", "shear": "SHEAR", "sheet": "CONVERGENCE"}


@cache
def lens_model(*names: str) -> LensModel:
    return LensModel(list(names))


def single(name: str, **values: Any) -> KeywordModel:
    if name.startswith("NFW"):
        values = nfw_keywords(**values)
    if name == "GAUSSIAN":
        values["amp"] = values.pop("mass")
    return KeywordModel(lens_model(name), [values])


@cache
def builder(name: str) -> Any:
    lens_model(name)  # made here, and not under a trace
    return partial(single, name)


class JAXtronomy(JaxCode):
    name = "jaxtronomy"
    version = f"{version('jaxtronomy')} (JAX {version('jax')})"

    def translate(self, kind: str, parameters: dict[str, Any]) -> Any:
        if kind in ("nfw", "gaussian") and is_round(parameters):
            return builder(kind.upper()), without(parameters, "e1", "e2")
        names = {**NAMES, "nfw": "NFW_ELLIPSE_CSE"}
        return (builder(names[kind]), parameters) if kind in names else None

    def lens(self, components: list[tuple[str, dict[str, Any]]]) -> Any:
        if any(kind not in NAMES for kind, _ in components):
            return None
        model = lens_model(*(NAMES[kind] for kind, _ in components))
        return Lens(model, [values for _, values in components])


class Lens(ImagingModel):
    package = "jaxtronomy"
