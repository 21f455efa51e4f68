"""Models with smooth terms, whose coefficients have a penalty. Start at `estimate.py`."""
