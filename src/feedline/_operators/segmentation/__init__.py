"""Operators on segmentation masks."""
