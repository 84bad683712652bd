"""Every old name of an operator or argument. Each still works, with a warning that gives the new one."""

# Old name under `fn`: (old name under `ops`, the operator today)
OLD_OPERATORS = {
    "file_reader": ("FileReader", "readers.file"),
    "image_decoder": ("ImageDecoder", "decoders.image"),
    "image_decoder_crop": ("ImageDecoderCrop", "decoders.image_crop"),
    "image_decoder_random_crop": ("ImageDecoderRandomCrop", "decoders.image_random_crop"),
    "image_decoder_slice": ("ImageDecoderSlice", "decoders.image_slice"),
    "coin_flip": ("CoinFlip", "random.coin_flip"),
    "normal_distribution": ("NormalDistribution", "random.normal"),
    "uniform": ("Uniform", "random.uniform"),
}

_DECODERS = ("decoders.image", "decoders.image_crop", "decoders.image_random_crop", "decoders.image_slice")
_RESIZERS = ("resize", "random_resized_crop", "resize_crop_mirror")

# Old argument: (its name today, or None if it never had an effect; the operators that had it)
OLD_ARGUMENTS: dict[str, tuple[str | None, tuple[str, ...]]] = {
    "output_dtype": ("dtype", ("crop", "crop_mirror_normalize", "slice")),
    "image_type": (None, ("crop", "crop_mirror_normalize", "slice", *_RESIZERS)),
    "type": ("dtype", ("peek_image_shape", "shapes")),
    "split_stages": (None, _DECODERS),
    "use_chunk_allocator": (None, _DECODERS),
    "memory_stats": (None, _DECODERS),
}
