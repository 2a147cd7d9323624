"""One verdict on the calibration of several quantities, with a known rate of false alarms."""

from collections.abc import Mapping
from typing import NamedTuple

from lensval.stats.ranks import Array, coverage_p_value, ecdf_p_value

FALSE_ALARM_RATE = 0.01
COVERAGE_LEVELS = {"coverage_68": 0.68, "coverage_95": 0.95}


class Gate(NamedTuple):
    passed: bool
    false_alarm_rate: float
    threshold: float  # a test fails if its p-value is no greater
    p_values: dict[str, dict[str, float]]  # by quantity and test


def gate(ranks: Mapping[str, Array], false_alarm_rate: float = FALSE_ALARM_RATE) -> Gate:
    """Test each quantity's rank ECDF, and its 68 % and 95 % coverage.

    The tests are exact and share the rate equally. So right posteriors fail the gate with at most
    that probability, however the quantities are correlated.
    """
    p_values = {
        name: {"ranks": ecdf_p_value(values)}
        | {test: coverage_p_value(values, level) for test, level in COVERAGE_LEVELS.items()}
        for name, values in ranks.items()
    }
    every = [p_value for tests in p_values.values() for p_value in tests.values()]
    threshold = false_alarm_rate / len(every)
    return Gate(min(every) > threshold, false_alarm_rate, threshold, p_values)
