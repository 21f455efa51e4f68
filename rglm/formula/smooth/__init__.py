"""Smooth terms: their syntax, their bases and their penalties (Wood, 2017, chapter 5)."""
