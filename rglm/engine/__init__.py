"""From a design and a family to estimates: arrays in, arrays out. Start at `estimate.py`."""
