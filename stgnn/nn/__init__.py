"""Spatial and temporal blocks."""
