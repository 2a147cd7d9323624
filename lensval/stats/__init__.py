"""Judging many recoveries: ranks, coverage, scores and a gate. Nothing here knows lensing."""
