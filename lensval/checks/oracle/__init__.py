"""Expected values, from NumPy and SciPy by methods that share nothing with the reference."""

from lensval.checks.oracle.profiles import Fields, fields

__all__ = ["Fields", "fields"]
