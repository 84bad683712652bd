"""The kinds of `external_source`."""
