"""Frame-exact video decoding on PyAV, which is imported on first use."""
