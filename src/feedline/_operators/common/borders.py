"""The names of what lies outside a sample."""

_SPELLINGS = {
    "reflect_101": ("reflect_101", "reflect101", "101"),
    "reflect_1001": ("reflect_1001", "reflect1001", "1001", "reflect"),
    "wrap": ("wrap",),
    "edge": ("clamp", "edge", "replicate"),
    "constant": ("constant", "const", "fill"),
}
BORDER_NAMES = {spelling: border for border, spellings in _SPELLINGS.items() for spelling in spellings}


def border_named(name: str, argument: str) -> str:
    """The name that kernels know a border by."""
    if (border := BORDER_NAMES.get(name.lower())) is None:
        known = ", ".join(repr(spellings[0]) for spellings in _SPELLINGS.values())
        raise ValueError(f"{argument} must be one of {known}, not {name!r}")
    return border
