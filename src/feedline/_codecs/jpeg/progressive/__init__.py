"""Progressive files, whose scans each give a band of coefficients, or one more bit of them, for all blocks.

`scans` reads all their headers first. `rows` then takes every scan through one row of MCUs before the next
row, so that coefficients never leave the cache. `entropy` has the inner loops, and `codes` their tables.
"""
