"""Choosing checks by name."""

from collections.abc import Iterable
from difflib import get_close_matches
from fnmatch import fnmatchcase

from lensval.checks.check import CATALOGUE, Check
from lensval.io import InputError


def matches(pattern: str, name: str, profile: str) -> bool:
    """A pattern is a check, a group of checks or a glob, with an optional "[profile]"."""
    names, _, profiles = pattern.removesuffix("]").partition("[")
    return fnmatchcase(profile, profiles or "*") and (
        fnmatchcase(name, names or "*") or name.startswith(f"{names}.")
    )


def every_check() -> list[tuple[Check, str]]:
    """By group in alphabetical order, and within a group in the order of definition."""
    checks = sorted(CATALOGUE.values(), key=lambda check: check.name.partition(".")[0])
    return [(check, profile) for check in checks for profile in check.profiles]


def select(patterns: Iterable[str] = (), with_peer: bool = False) -> list[tuple[Check, str]]:
    """The checks and profiles that match any pattern, or all of them."""
    everything = every_check()
    possible = [pair for pair in everything if with_peer or not pair[0].needs_peer]
    patterns = list(patterns) or ["*"]
    for pattern in patterns:
        if any(matches(pattern, check.name, profile) for check, profile in possible):
            continue
        if any(matches(pattern, check.name, profile) for check, profile in everything):
            raise InputError(f"{pattern!r} needs a second code to compare with: pass --against.")
        labels = [*CATALOGUE, *(f"{check.name}[{profile}]" for check, profile in everything)]
        nearest = get_close_matches(pattern, labels, n=1, cutoff=0)[0]
        raise InputError(f"No check matches {pattern!r}. The nearest is {nearest!r}; see --list.")
    return [(c, p) for c, p in possible if any(matches(pattern, c.name, p) for pattern in patterns)]
