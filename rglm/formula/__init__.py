"""From R's formula text and a data frame to variables, factor codes and named columns."""

from rglm.formula import bases, factors, functions  # noqa: F401  (they fill the function table)
