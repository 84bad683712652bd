"""Crops, flips and resizing."""
