"""A binary format for JSON that contains arrays. static/common.js has the decoder."""

import json
from typing import Any

import numpy as np
from numpy.typing import NDArray


def pack_arrays(value: Any) -> bytes:
    """Encode `value` as header length, JSON header and arrays (uint8 or float32), all 4-byte aligned."""
    parts: list[Any] = []

    def append_array(array: NDArray) -> dict[str, Any]:
        values = array.astype(np.uint8 if array.dtype == np.uint8 else np.float32, copy=False).ravel()
        offset = sum(map(len, parts))
        parts.extend([values.view(np.uint8), bytes(-values.nbytes % 4)])
        return {"dtype": values.dtype.name, "offset": offset, "size": values.size}

    header = json.dumps(value, default=append_array).encode()
    header += b" " * (-len(header) % 4)
    return b"".join([len(header).to_bytes(4, "little"), header, *parts])
