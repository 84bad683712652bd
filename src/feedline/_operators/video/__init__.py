"""Reading and decoding videos."""
