"""Deviance tables, model selection, intervals, hypotheses and margins."""
