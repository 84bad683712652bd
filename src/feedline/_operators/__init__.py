"""The catalogue. Every module below this package is found and imported on first use."""
