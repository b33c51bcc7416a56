"""Forecast every sensor of a network."""
