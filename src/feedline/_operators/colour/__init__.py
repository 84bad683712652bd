"""Operators that change colours and intensities, or mask pixels."""
