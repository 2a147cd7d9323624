"""Optimisers, samplers and diagnostics that know nothing of lensing."""
