"""The published method: eight chains of SVI for each stage, and then NUTS within Gibbs."""

from collections.abc import Mapping
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array

from lensval.inference.gibbs import Block, Gibbs, Sites, value_and_gradient
from lensval.inference.priors import Prior
from lensval.inference.variational import variational_median
from lensval.inference.whitening import potential
from lensval.models import parameters
from lensval.models.model import LensModel, numpyro_model
from lensval.models.pixels.chains import BATCH, Sampled, Task, run_chains
from lensval.models.pixels.model import Latents, PixelModel
from lensval.numerics.threads import stack_map

CHAINS, _WARMUP, _MAX_DEPTH = 8, 2000, 10
# SVI's steps, and those in which its rate falls by 1 %. None is the two-stage schedule.
_SCHEDULES = {"parametric": (10_000, None), "pixel": (10_000, None), "composite": (20_000, 300)}
_LATER = (20_000, 200)


class _Target(eqx.Module):
    """The model, with its normals in the groups of the paper's Table 2."""

    model: PixelModel

    @property
    def groups(self) -> dict[str, list[int]]:
        scene = self.model.lens.scene
        kinds = dict.fromkeys(scene.direct_light_names, "light")
        kinds |= dict.fromkeys(parameters.quasar_names(scene.labels), "quasars")
        kinds |= dict.fromkeys(parameters.MATERN, "matern")
        groups: dict[str, list[int]] = {}
        for i, name in enumerate(self.model.names):
            groups.setdefault(kinds.get(name, "mass"), []).append(i)
        return groups

    def sites(self, latents: Latents) -> Sites:
        psf = {"psf": latents.correction} if self.model.corrects_psf else {}
        normals = {group: latents.normals[np.array(at)] for group, at in self.groups.items()}
        return normals | {"source": latents.white} | psf

    def latents(self, sites: Mapping[str, Any]) -> Latents:
        order = np.argsort(np.concatenate(list(self.groups.values())))
        normals = jnp.concatenate([sites[group] for group in self.groups])[order]
        return Latents(normals, sites["source"], sites.get("psf", np.zeros((0, 0))))

    def __call__(self, sites: Sites) -> Array:
        return potential(self.model, self.latents(sites))


def _numpyro_model(target: _Target, like: Sites) -> None:
    flat = {
        name: dist.Normal().expand(site.shape).to_event().mask(False) for name, site in like.items()
    }
    numpyro.factor(
        "posterior", -target({name: numpyro.sample(name, d) for name, d in flat.items()})
    )


def _keys(rng: np.random.Generator) -> list[Array]:
    return list(jax.random.split(jax.random.PRNGKey(rng.integers(2**31)), CHAINS))


def optimise_parametric(
    model: LensModel,
    prior: Prior,
    values: Mapping[str, float],
    effort: float,
    rng: np.random.Generator,
) -> list[dict[str, float]]:
    """Each chain's median under a low-rank guide, from `values`."""
    margin = 1e-6 * (prior.high - prior.low)
    inside = np.clip(
        [values[name] for name in prior.names], prior.low + margin, prior.high - margin
    )
    joint, steps = (
        eqx.Partial(numpyro_model, model, prior),
        round(effort * _SCHEDULES["parametric"][0]),
    )
    medians = stack_map(
        lambda key: variational_median(joint, prior.named(inside), key, steps, low_rank=True),
        _keys(rng),
    )
    return [{**values, **{name: float(v[i]) for name, v in medians.items()}} for i in range(CHAINS)]


def optimise(
    model: PixelModel, starts: list[Latents], stage: str, effort: float, rng: np.random.Generator
) -> list[Latents]:
    """Each chain's median under a diagonal guide."""
    target, (steps, decay) = _Target(model), _SCHEDULES.get(stage.split("-")[0], _LATER)

    def one(job: tuple[Latents, Array]) -> Latents:
        sites = target.sites(job[0])
        joint = eqx.Partial(_numpyro_model, target, sites)
        return target.latents(
            variational_median(joint, sites, job[1], round(effort * steps), decay)
        )

    return list(map(Latents, *stack_map(one, zip(starts, _keys(rng), strict=True)), strict=True))


def sample(
    model: PixelModel, starts: list[Latents], task: Task, rng: np.random.Generator
) -> Sampled:
    target = _Target(model)
    lens = (*target.groups, "source")
    main = Block(lens, 0.95 if model.corrects_psf else 0.96, tuple(target.groups))
    blocks = (main, Block(("psf",), 0.9)) if model.corrects_psf else (main,)
    warmup = BATCH * max(1, round(task.sampler.paper_effort * _WARMUP / BATCH))
    gibbs = Gibbs(target, blocks, warmup, _MAX_DEPTH, adapt_metric=True)
    states = [
        gibbs.start(sites, *value_and_gradient(target, sites), np.asarray(1e-3), key)
        for sites, key in zip(map(target.sites, starts), _keys(rng), strict=True)
    ]
    return run_chains(model, gibbs, jax.device_get(states), target.latents, task)
