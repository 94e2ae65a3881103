"""Convert learnt state between frozen dataclasses and the named arrays of galleries and caches."""

from dataclasses import Field, fields, is_dataclass
from itertools import count
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

type Arrays = dict[str, NDArray]


def dump_state(state: Any, prefix: str) -> Arrays:
    """Flatten nested dataclasses and tuples into arrays named `prefix/field/...`. None is omitted."""
    if is_dataclass(state):
        members = {field.name: getattr(state, field.name) for field in fields(state)}
    elif isinstance(state, tuple):
        members = {str(index): member for index, member in enumerate(state)}
    else:
        return {} if state is None else {prefix: np.asarray(state)}
    return {**dump_state(member, f"{prefix}/{name}") for name, member in members.items()}


def load_state[S](state_type: type[S], arrays: Arrays, prefix: str) -> S:
    """Reverse `dump_state` and pop the arrays used. A field whose default is None may be absent."""

    def pop_field(field: Field, key: str) -> Any:
        if field.default is None:
            member_type = get_args(field.type)[0]
            is_present = f"{key}/{fields(member_type)[0].name}" in arrays
            return load_state(member_type, arrays, key) if is_present else None
        length = next(index for index in count() if f"{key}/{index}" not in arrays)
        return tuple(arrays.pop(f"{key}/{index}") for index in range(length)) or arrays.pop(key)

    state_fields = fields(state_type)  # type: ignore[arg-type]
    return state_type(**{field.name: pop_field(field, f"{prefix}/{field.name}") for field in state_fields})
