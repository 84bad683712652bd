"""Every old name of an operator or argument. Each still works, with a warning that gives the new one."""

# Old name under `fn`: (old name under `ops`, the operator today). A row counts once its operator exists.
OLD_OPERATORS = {
    "caffe_reader": ("CaffeReader", "readers.caffe"),
    "caffe2_reader": ("Caffe2Reader", "readers.caffe2"),
    "coco_reader": ("COCOReader", "readers.coco"),
    "file_reader": ("FileReader", "readers.file"),
    "mxnet_reader": ("MXNetReader", "readers.mxnet"),
    "numpy_reader": ("NumpyReader", "readers.numpy"),
    "sequence_reader": ("SequenceReader", "readers.sequence"),
    "tfrecord_reader": ("TFRecordReader", "readers.tfrecord"),
    "video_reader": ("VideoReader", "readers.video"),
    "video_reader_resize": ("VideoReaderResize", "readers.video_resize"),
    "experimental.decoders.video": ("experimental.decoders.Video", "decoders.video"),
    "image_decoder": ("ImageDecoder", "decoders.image"),
    "image_decoder_crop": ("ImageDecoderCrop", "decoders.image_crop"),
    "image_decoder_random_crop": ("ImageDecoderRandomCrop", "decoders.image_random_crop"),
    "image_decoder_slice": ("ImageDecoderSlice", "decoders.image_slice"),
    "host_decoder": ("HostDecoder", "decoders.image"),
    "host_decoder_crop": ("HostDecoderCrop", "decoders.image_crop"),
    "host_decoder_random_crop": ("HostDecoderRandomCrop", "decoders.image_random_crop"),
    "host_decoder_slice": ("HostDecoderSlice", "decoders.image_slice"),
    "nvjpeg_decoder": ("nvJPEGDecoder", "decoders.image"),
    "nvjpeg_decoder_crop": ("nvJPEGDecoderCrop", "decoders.image_crop"),
    "nvjpeg_decoder_random_crop": ("nvJPEGDecoderRandomCrop", "decoders.image_random_crop"),
    "nvjpeg_decoder_slice": ("nvJPEGDecoderSlice", "decoders.image_slice"),
    "experimental.decoders.image": ("experimental.decoders.Image", "decoders.image"),
    "experimental.decoders.image_crop": ("experimental.decoders.ImageCrop", "decoders.image_crop"),
    "experimental.decoders.image_random_crop": (
        "experimental.decoders.ImageRandomCrop",
        "decoders.image_random_crop",
    ),
    "experimental.decoders.image_slice": ("experimental.decoders.ImageSlice", "decoders.image_slice"),
    "experimental.peek_image_shape": ("experimental.PeekImageShape", "peek_image_shape"),
    "crop_cast_permute": ("CropCastPermute", "crop_mirror_normalize"),
    "normalize_permute": ("NormalizePermute", "crop_mirror_normalize"),
    "fast_resize_crop_mirror": ("FastResizeCropMirror", "resize_crop_mirror"),
    "audio_decoder": ("AudioDecoder", "decoders.audio"),
    "nemo_asr_reader": ("NemoAsrReader", "readers.nemo_asr"),
    "experimental.audio_resample": ("experimental.AudioResample", "audio_resample"),
    "transform_translation": ("TransformTranslation", "transforms.translation"),
    "experimental.tensor_resize": ("experimental.TensorResize", "tensor_resize"),
    "experimental.equalize": ("experimental.Equalize", "equalize"),
    "experimental.filter": ("experimental.Filter", "filter"),
    "experimental.debayer": ("experimental.Debayer", "debayer"),
    "experimental.inflate": ("experimental.Inflate", "decoders.inflate"),
    "coin_flip": ("CoinFlip", "random.coin_flip"),
    "normal_distribution": ("NormalDistribution", "random.normal"),
    "uniform": ("Uniform", "random.uniform"),
}

_DECODERS = ("decoders.image", "decoders.image_crop", "decoders.image_random_crop", "decoders.image_slice")
_CROPPERS = ("crop", "crop_mirror_normalize", "slice")
_RESIZERS = ("resize", "random_resized_crop", "resize_crop_mirror", "experimental.resize")
_COCO = ("readers.coco",)

# Old argument: (its name today, or None if it never had an effect; the operators that had it)
OLD_ARGUMENTS: dict[str, tuple[str | None, tuple[str, ...]]] = {
    "output_dtype": ("dtype", (*_CROPPERS, "rotate", "warp_affine", "lookup_table")),
    "image_type": (None, (*_CROPPERS, *_RESIZERS)),
    "height": (None, ("crop_mirror_normalize",)),  # NormalizePermute had to be told its input's size
    "width": (None, ("crop_mirror_normalize",)),
    "type": ("dtype", ("peek_image_shape", "shapes")),
    "output_format": ("output_grid", ("optical_flow",)),
    "split_stages": (None, _DECODERS),
    "use_batched_decode": (None, _DECODERS),
    "use_chunk_allocator": (None, _DECODERS),
    "memory_stats": (None, _DECODERS),
    "normalize_text": (None, ("readers.nemo_asr",)),
    "save_img_ids": ("image_ids", _COCO),
    "meta_files_path": ("preprocessed_annotations", _COCO),
    "dump_meta_files": ("save_preprocessed_annotations", _COCO),
    "dump_meta_files_path": ("save_preprocessed_annotations_dir", _COCO),
}
