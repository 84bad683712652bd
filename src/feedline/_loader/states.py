"""The stored form of a Loader's state: plain data with a format version."""

from collections.abc import Mapping
from typing import Any

_FORMAT, _VERSION = "feedline loader", 1
_FIELDS: dict[str, Any] = {
    "epoch": int,
    "position": int,
    "seed": int,
    "order": Mapping,
    "sources": Mapping | None,
}


def make_state(**fields: Any) -> dict[str, Any]:
    return {"format": _FORMAT, "version": _VERSION, **fields}


def check_state(state: Any) -> None:
    if not isinstance(state, Mapping) or state.get("format") != _FORMAT:
        raise ValueError(f"this is not what Loader.state_dict() gave: {state!r:.80}")
    if state.get("version") != _VERSION:
        raise ValueError(f"this state has format version {state.get('version')}; upgrade feedline to read it")
    for name, kind in _FIELDS.items():
        if name not in state or not isinstance(state[name], kind) or (kind is int and state[name] < 0):
            raise ValueError(f"this state is damaged: its {name} is {state.get(name, 'missing')!r:.80}")
    match state.get("lanes", [1, 1]):
        case [int(batch_size), int(world_size)] if min(batch_size, world_size) > 0:
            pass
        case lanes:
            raise ValueError(f"this state is damaged: its lanes are {lanes!r:.80}")
    if state["sources"] is not None and not _are_whole(state["sources"]):
        raise ValueError(f"this state is damaged: its sources are {state['sources']!r:.200}")


def _are_whole(sources: Mapping[str, Any]) -> bool:
    match sources:
        case {
            "split": [int(), int()],
            "rewound_to": int() | None,
            "pipeline": {
                "iteration": int(),
                "feeds": [*_],
                "bad_samples": {"listed": [*_], "counts": [int(), int(), int()]},
            },
        }:
            return True
    return False


def resumed_position(state: Mapping[str, Any], order: Mapping[str, Any]) -> int:
    """Between epochs the data and its order may change. Within one, samples would be lost and repeated."""
    position, saved = state["position"], state["order"]
    if position and position == saved.get("samples_per_epoch"):
        return order["samples_per_epoch"] or position
    for name in (*order, "blocks"):
        if position and saved.get(name) != (value := order.get(name)):
            raise ValueError(
                f"this state is from the middle of an epoch with {name}={saved.get(name)}, and this Loader has "
                f"{name}={value}; to go on with the next epoch instead, call set_epoch({state['epoch'] + 1})"
            )
    if position > (order["samples_per_epoch"] or position):
        raise ValueError(f"this state is damaged: its position {position} is past the end of an epoch")
    return position
