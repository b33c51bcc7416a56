"""Fitted models: forecasts, backtests, scores and the model folder."""
