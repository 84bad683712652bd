"""Decoding and resampling of audio."""
