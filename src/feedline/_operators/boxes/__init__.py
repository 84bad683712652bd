"""Bounding boxes and other coordinates."""
