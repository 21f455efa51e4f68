"""From R's formula text and a data frame to variables, factor codes and named columns."""

# Importing these fills the table of functions.
from rglm.formula import bases, factors, functions, strings, summaries, times, vectors  # noqa: F401
