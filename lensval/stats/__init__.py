"""Judging many recoveries: ranks, coverage, scores and a gate. Nothing here knows lensing."""

CENTRAL_68 = [0.158655, 0.5, 0.841345]  # the quantiles at -1, 0 and 1 sigma of a normal
