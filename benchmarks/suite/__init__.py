"""The asv suite. Its workloads are those of `lensval.bench`."""
