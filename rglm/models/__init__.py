"""From a call to an unfitted model, to a fit, and to all that a verb may ask of a fit."""
