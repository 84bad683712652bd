"""Pipeline-wide settings that operators obey. Each field is a keyword of `Pipeline`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    max_pixels: int = 1 << 28  # of one image
    max_record_bytes: int = 1 << 31  # of one file or record
    max_nesting: int = 32  # of lists, tuples and dicts in one sample
    jpeg_decoder: str = "auto"  # or "library"
    jpeg_index_budget: int | None = None  # bytes; 0 turns the seek index off; None suits the machine
    jpeg_index_file: str | None = None
    jpeg_index_shared: bool = True  # among the processes of one machine
    jpeg_scaled_decoding: bool = False  # before a resize; it changes pixels
    pin_memory: bool = False  # outputs on the host come in page-locked memory, which starts CUDA

    def __post_init__(self) -> None:
        if self.jpeg_decoder not in ("auto", "library"):
            raise ValueError(f"jpeg_decoder must be 'auto' or 'library', not {self.jpeg_decoder!r}")
        for name in ("max_pixels", "max_record_bytes", "max_nesting", "jpeg_index_budget"):
            value = getattr(self, name)
            if (not isinstance(value, int) or value < 0) and (name, value) != ("jpeg_index_budget", None):
                raise ValueError(f"{name} must be an integer of at least 0, not {value!r}")
