"""One module per image format. `feedline._codecs.images` chooses among them."""
