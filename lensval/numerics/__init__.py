"""Backend set-up, quadrature and interpolation."""
