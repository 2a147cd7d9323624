"""The pipeline of Li et al. 2026: a pixel source and a corrected PSF, fitted in stages."""
