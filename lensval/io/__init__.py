"""Files and records."""


class InputError(ValueError):
    """Bad input. The message names the file, the key or row, and the mend."""
