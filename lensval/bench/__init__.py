"""Timed workloads, each checked before it is timed, and a gate on their regressions."""
