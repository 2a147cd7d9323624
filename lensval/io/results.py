"""Output folders: atomic files and summary.json."""

import json
import os
import platform
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from lensval.io import InputError

FORMAT = 1
SUMMARY, REPORT, _CLAIM = "summary.json", "report.html", ".claim.json"
_USUAL = REPORT, "posterior.nc", "maps.fits", "mocks.csv"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which replaces `path` only once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, record: Mapping[str, Any]) -> None:
    """Write strict JSON: arrays become lists, and NaN and infinities become null."""
    text = to_json(record, indent=2, inf_nan_mode="null", fallback=lambda array: array.tolist())
    write_text(path, text.decode() + "\n")


def claim_folder(
    folder: Path,
    kind: str,
    configuration: Mapping[str, Any],
    force: bool,
    writes: Iterable[str] = (),
) -> None:
    """Make an output folder. Unless forced, refuse one with another run's results or files.

    `writes` names the run's files beyond the usual ones. The claim is stored at once, so that it
    also guards a run that is killed.
    """
    claim = json.loads(to_json({"format": FORMAT, "kind": kind, "configuration": configuration}))
    stored = None if force else _stored_claim(folder)
    if stored and stored != claim:
        raise InputError(
            f"{folder} holds the results of another run ({stored['kind']}). "
            "Choose another --out, or pass --force to replace them."
        )
    taken = [name for name in (*_USUAL, *writes) if (folder / name).exists()]
    if taken and not (force or stored):
        raise InputError(
            f"{folder / taken[0]} exists, and is no result of this run. "
            "Choose another --out, or pass --force to replace it."
        )
    try:
        # An old verdict must not stand beside new results.
        for name in (SUMMARY, REPORT) if force else ():
            (folder / name).unlink(missing_ok=True)
        write_json(folder / _CLAIM, claim)
    except OSError as error:
        raise InputError(f"{folder}: cannot make the output folder: {error.strerror}") from error


def _stored_claim(folder: Path) -> dict[str, Any] | None:
    if (folder / SUMMARY).exists():
        summary = read_summary(folder)
        return {
            "format": FORMAT,
            "kind": summary["kind"],
            "configuration": summary["provenance"]["configuration"],
        }
    return _read_record(folder / _CLAIM) if (folder / _CLAIM).exists() else None


@cache
def fitting_versions() -> dict[str, str]:
    """Work that other versions of these did is not resumed, or it would pass for theirs.

    Installs from a git URL share a version number, so lensval's is a digest of its source.
    """
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    digest = sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]
    return {"lensval": digest} | {package: version(package) for package in ("jax", "numpyro")}


def provenance(seed: int | None, configuration: Mapping[str, Any]) -> dict[str, Any]:
    """Versions, device, seed and configuration: what it takes to repeat a run."""
    packages = ("lensval", "jax", "jaxlib", "numpyro", "numpy", "scipy")
    jax = sys.modules.get("jax")
    return {
        "versions": {"python": platform.python_version()} | {p: version(p) for p in packages},
        "device": jax.devices()[0].device_kind if jax else "cpu",
        "seed": seed,
        "configuration": configuration,
    }


def write_summary(
    folder: Path,
    kind: str,
    *,
    passed: bool,
    seconds: float,
    seed: int | None,
    configuration: Mapping[str, Any],
    **results: Any,
) -> None:
    """Write summary.json. `kind` names the command, and picks the page that reports on it."""
    header = {"format": FORMAT, "kind": kind, "passed": bool(passed), "seconds": seconds}
    write_json(folder / SUMMARY, header | results | {"provenance": provenance(seed, configuration)})


def read_summary(folder: Path) -> dict[str, Any]:
    return _read_record(folder / SUMMARY)


def _read_record(path: Path) -> dict[str, Any]:
    try:
        summary: dict[str, Any] = json.loads(path.read_bytes())
        stored_format, _ = summary["format"], summary["kind"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not the summary of a lensval run: {error}") from error
    refuse_newer(path, stored_format)
    return summary


def refuse_newer(path: Path, stored_format: int) -> None:
    if stored_format > FORMAT:
        raise InputError(
            f"{path} has format {stored_format}, and this lensval reads up to {FORMAT}. Upgrade it."
        )
