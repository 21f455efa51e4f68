"""Influence, collinearity, dispersion, and a report on all of them."""
