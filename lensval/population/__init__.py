"""H0 from a population of round, doubly imaged lenses (Sonnenfeld 2021, A&A 656, A153).

Lengths are in kpc in the lens plane and masses in solar masses, both for H0 = 70, so that H0 only
rescales the delays. "log" is base 10, except in "log-likelihood".
"""
