"""Summaries, tidy tables, plots and saved models."""
