"""Absorbed factors, whose effects are estimated but not tabled. Start at `estimate.py`."""
