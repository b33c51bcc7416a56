"""Estimates of what was not measured: in a sensor's gaps, and at places with no sensor.

Arrays here are (sensor, time), since most of the work runs along one sensor's history.
"""
