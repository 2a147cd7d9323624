"""Self-contained HTML: templates, and figures embedded in them."""

from base64 import b64encode
from io import BytesIO
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

_TEMPLATES = Environment(
    loader=PackageLoader("lensval.reporting"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["number"] = lambda value, spec=".4g": "-" if value is None else f"{value:{spec}}"


def render(template: str, **context: Any) -> str:
    return _TEMPLATES.get_template(template).render(**context)


def embed(figure: Figure, dpi: int = 100) -> str:
    """The figure as a data URI, for the `src` of an image."""
    png = BytesIO()
    figure.savefig(png, format="png", dpi=dpi)
    return "data:image/png;base64," + b64encode(png.getvalue()).decode()
