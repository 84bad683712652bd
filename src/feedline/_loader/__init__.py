"""The parts of `feedline.Loader`."""
