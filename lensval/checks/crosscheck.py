"""One code against another, from the profiles to the likelihood.

The ranges are those in which lenstronomy is itself accurate, so that it can be the peer.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lensval.checks import scenes, systems
from lensval.checks.cases import Range, fixed
from lensval.checks.check import Tolerance, check
from lensval.checks.comparison import Comparison
from lensval.checks.likelihoods import LOG_LIKELIHOOD, above_perfect_fit
from lensval.checks.oracle import lenses
from lensval.checks.rendering import PIXELS, pixels
from lensval.checks.symmetries import TWICE
from lensval.checks.systems import COSMOLOGY, SOURCE, TYPICAL_LENS
from lensval.checks.trial import Trial, Unsupported, evaluate

AGREE = Tolerance(1e-5, 1e-2, "Two codes' errors in the deflection, magnified by the lens.")


def peer(trial: Trial) -> Trial:
    if trial.peer is None:
        raise Unsupported
    return replace(trial, code=trial.peer)


def both_profiles(trial: Trial, quantities: tuple[str, ...]) -> Iterator[Comparison]:
    ours, theirs = trial.profile(), peer(trial).profile()
    points = trial.points(radii=(0.03, 10.0))
    strength = trial.strength(points)
    for quantity in quantities:
        got, expected = evaluate(ours, quantity, points), evaluate(theirs, quantity, points)
        yield trial.compare("against the peer", quantity, got, expected, points, strength)


@check(
    "crosscheck.profile",
    ("epl", "sis", "shear", "sheet", "gaussian", "stellarmge"),
    TWICE,
    space={"sigma": Range(0.1, 3, 1, log=True)},
    needs_peer=True,
)
def profile(trial: Trial) -> Iterator[Comparison]:
    """Potential, deflection, convergence and Hessian."""
    return both_profiles(trial, ("potential", "deflection", "convergence", "hessian"))


@check(
    "crosscheck.round",
    ("sersic", "gnfw"),
    Tolerance(
        2e-5,
        2e-3,
        "At one point in 1e5, the adaptive quadrature of lenstronomy's gNFW stops 4e-6 short.",
    ),
    space={"q": fixed(1.0)},
    needs_peer=True,
)
def round_profile(trial: Trial) -> Iterator[Comparison]:
    """The deflection of the round profiles."""
    return both_profiles(trial, ("deflection",))


@check("crosscheck.images", ("solver",), AGREE, extra={**TYPICAL_LENS, **SOURCE}, needs_peer=True)
def images(trial: Trial) -> Iterator[Comparison]:
    """The position of each bright image that the peer finds, in arcsec."""
    parts, beta = systems.components(trial.case), systems.source(trial)
    ours, theirs = (systems.images(side.lens(parts), beta) for side in (trial, peer(trial)))
    # The peer's own solver is on trial in images.*, so only its true images count here.
    gaps = lenses.separations(theirs, systems.true_images(trial, beta))
    theirs = theirs[:, (gaps < 0.01).any(axis=1)]
    if not theirs.size:
        raise Unsupported
    yield Comparison("image, against the peer's", systems.nearest(ours, theirs), theirs)


@check(
    "crosscheck.delays",
    ("lens",),
    AGREE,
    extra={**TYPICAL_LENS, **SOURCE, **COSMOLOGY},
    needs_peer=True,
)
def delays(trial: Trial) -> Iterator[Comparison]:
    """The delays in days, relative to the longest."""
    parts, beta = systems.components(trial.case), systems.source(trial)
    points, cosmology = systems.true_images(trial, beta), systems.cosmology(trial.case)
    ours, theirs = (
        systems.delays(side.lens(parts), points, beta, **cosmology) for side in (trial, peer(trial))
    )
    yield Comparison("delay, against the peer's", ours, theirs, np.ptp(theirs), points)


@check("crosscheck.image", ("image",), PIXELS, extra=scenes.RING, needs_peer=True)
def image(trial: Trial) -> Iterator[Comparison]:
    """A rendered image of a lensed host, with a PSF and quasars."""
    parts, scene = systems.components(trial.case), scenes.ring(trial)
    ours, theirs = (scenes.render(side.lens(parts), scene) for side in (trial, peer(trial)))
    yield pixels("pixel, against the peer's,", ours, theirs, scene)


@check("crosscheck.likelihood", ("image",), LOG_LIKELIHOOD, extra=scenes.RING, needs_peer=True)
def likelihood(trial: Trial) -> Iterator[Comparison]:
    """The log-likelihood of one noisy, masked image, up to its constant."""
    parts, scene = systems.components(trial.case), scenes.ring(trial)
    both = [side.lens(parts) for side in (trial, peer(trial))]
    data = scenes.observation(trial, scenes.render(both[1], scene))
    ours, theirs = (above_perfect_fit(lens, scene, *data) for lens in both)
    yield Comparison("-chi^2 / 2, against the peer's", ours, theirs)
