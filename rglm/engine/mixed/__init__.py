"""Models with random effects b = Λu, where u is standard normal. Start at `estimate.py`."""
