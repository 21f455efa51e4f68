"""The everyday verbs: coefficients, covariances, predictions, residuals and update."""
