"""The `kernel` decorator, and `Lanes`: a numba type for a SIMD register of `LANES` float32 values.

numba cannot auto-vectorise recursive filters or running minima. Written with Lanes, they have the form of
scalar code and process `LANES` channels or frames at once. LLVM selects the processor's instructions.

Lanes support + - * < > >= & | (with Lanes or a scalar), max and min. The intrinsics can be called only inside
kernels, and do not check bounds.
"""

import ctypes
import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import njit, types
from numba.core import cgutils, config
from numba.extending import intrinsic, models, overload, register_model
from numpy.typing import ArrayLike, NDArray

from sidlab._runtime.kernel_cache import enable_disk_cache

type Emitter = Callable[..., Any]  # emits LLVM instructions

_CPU_FEATURES = config.CPU_FEATURES
if _CPU_FEATURES is None:
    _CPU_FEATURES = binding.get_host_cpu_features().flatten()
LANES = 16 if "+avx512f" in _CPU_FEATURES else 8
FLUSH_INTERVAL = 32  # counted from the start of the signal, so results do not depend on block size


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` with numba, cache it on disk, and release the GIL while it runs.

    `parallel=True` is not used, because concurrent calls can abort the process. Pass plain tuples: numba
    infers the type of a named tuple on every call, while holding the GIL. Import the globals of a kernel
    eagerly, because numba cannot resolve a `lazy` import.
    """
    return enable_disk_cache(njit(nogil=True, error_model="numpy")(function))


def inline[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` for inlining into the kernels that call it."""
    return njit(forceinline=True, error_model="numpy")(function)


class _Register(types.Type):
    def __init__(self, name: str, element: ir.Type) -> None:
        super().__init__(name)
        self.element = element


@register_model(_Register)
class _RegisterModel(models.PrimitiveModel):
    def __init__(self, manager: Any, register: _Register) -> None:
        super().__init__(manager, register, ir.VectorType(register.element, LANES))


_LANES_TYPE, _MASK_TYPE = _Register("Lanes", ir.FloatType()), _Register("Mask", ir.IntType(1))
_FLOATS, _INT, _LONG = ir.VectorType(ir.FloatType(), LANES), ir.IntType(32), ir.IntType(64)
_INDICES, _PACKED_MASK = ir.VectorType(_INT, LANES), ir.IntType(LANES)


def _emit_fma(builder: Any, *values: Any) -> Any:
    signature, name = ir.FunctionType(_FLOATS, [_FLOATS] * 3), f"llvm.fmuladd.v{LANES}f32"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def _convert_to_lanes(context: Any, builder: Any, value: Any, value_type: Any) -> Any:
    if isinstance(value_type, _Register):
        return value
    scalar = context.cast(builder, value, value_type, types.float32)
    vector = builder.insert_element(_FLOATS(None), scalar, _INT(0))
    return builder.shuffle_vector(vector, vector, _INDICES(None))


def _define_lanewise(return_type: Any, emit: Emitter, *arg_types: Any) -> tuple[Any, Emitter]:
    """Return the signature and code generator of an operation that broadcasts scalar arguments."""

    def generate_code(context: Any, builder: Any, _: Any, values: Any) -> Any:
        operands = map(partial(_convert_to_lanes, context, builder), values, arg_types, strict=True)
        return emit(builder, *operands)

    return return_type(*arg_types), generate_code


def _define_operator(function: Callable[..., Any], return_type: Any, emit: Emitter) -> None:
    apply_operator = intrinsic(lambda _, a, b: _define_lanewise(return_type, emit, a, b))

    @overload(function, jit_options={"forceinline": True})
    def _(a, b):  # type: ignore[no-untyped-def]  # numba requires the lambda's exact signature
        has_register = isinstance(a, _Register) or isinstance(b, _Register)
        return (lambda a, b: apply_operator(a, b)) if has_register else None


def _emit_min(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


_define_operator(operator.add, _LANES_TYPE, ir.IRBuilder.fadd)
_define_operator(operator.sub, _LANES_TYPE, ir.IRBuilder.fsub)
_define_operator(operator.mul, _LANES_TYPE, ir.IRBuilder.fmul)
_define_operator(operator.and_, _MASK_TYPE, ir.IRBuilder.and_)
_define_operator(operator.or_, _MASK_TYPE, ir.IRBuilder.or_)
_define_operator(operator.lt, _MASK_TYPE, lambda ops, a, b: ops.fcmp_ordered("<", a, b))
_define_operator(operator.gt, _MASK_TYPE, lambda ops, a, b: ops.fcmp_ordered(">", a, b))
_define_operator(operator.ge, _MASK_TYPE, lambda ops, a, b: ops.fcmp_ordered(">=", a, b))
_define_operator(max, _LANES_TYPE, lambda ops, a, b: ops.select(ops.fcmp_ordered(">", a, b), a, b))
_define_operator(min, _LANES_TYPE, _emit_min)


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """Broadcast the scalar `value` to every lane."""
    return _define_lanewise(_LANES_TYPE, lambda _, lanes: lanes, value)


@intrinsic
def create_ramp(_: Any, start: Any) -> Any:
    """Return the lanes `start`, `start + 1`, ..., `start + LANES - 1`."""
    offsets = _FLOATS(list(map(float, range(LANES))))
    return _define_lanewise(_LANES_TYPE, lambda ops, lanes: ops.fadd(lanes, offsets), start)


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """Compute `a * b + c`, as a fused multiply-add if the processor has one."""
    return _define_lanewise(_LANES_TYPE, _emit_fma, a, b, c)


@intrinsic
def where(_: Any, mask: Any, if_true: Any, if_false: Any) -> Any:
    """Select lanes from `if_true` where `mask` is set, and from `if_false` elsewhere."""
    return _define_lanewise(_LANES_TYPE, ir.IRBuilder.select, mask, if_true, if_false)


@intrinsic
def pack_mask(_: Any, mask: Any) -> Any:
    """Pack `mask` into an integer, with lane 0 in the least significant bit."""
    return _define_lanewise(types.int64, lambda ops, x: ops.zext(ops.bitcast(x, _PACKED_MASK), _LONG), mask)


def _build_reduction(combine: Emitter) -> Emitter:
    """Return an emitter that reduces all lanes to a scalar by pairwise application of `combine`."""

    def emit_reduction(builder: Any, value: Any) -> Any:
        for shift in (LANES >> step for step in range(1, LANES.bit_length())):
            rotation = _INDICES([(lane + shift) % LANES for lane in range(LANES)])
            value = combine(builder, value, builder.shuffle_vector(value, value, rotation))
        return builder.extract_element(value, _INT(0))

    return emit_reduction


@intrinsic
def reduce_sum(_: Any, lanes: Any) -> Any:
    """Return the sum of `lanes`."""
    return _define_lanewise(types.float32, _build_reduction(ir.IRBuilder.fadd), lanes)


@intrinsic
def reduce_min(_: Any, lanes: Any) -> Any:
    """Return the minimum of `lanes`."""
    return _define_lanewise(types.float32, _build_reduction(_emit_min), lanes)


@intrinsic
def disable_unrolling(_: Any) -> Any:
    """Prevent LLVM from unrolling the enclosing loop; unrolling a short loop only adds branches."""

    def generate_code(_context: Any, builder: Any, *_: Any) -> None:
        empty_asm = ir.InlineAsm(ir.FunctionType(ir.VoidType(), []), "", "", side_effect=True)
        builder.call(empty_asm, [], attrs=["convergent"])

    return types.void(), generate_code


def _emit_address(context: Any, builder: Any, arg_types: Any, values: Any) -> Any:
    """Emit the address of `array[index]`, where these are the intrinsic's first two arguments."""
    array_type, index_type = arg_types[:2]
    array = context.make_array(array_type)(context, builder, values[0])
    parts = zip(cgutils.unpack_tuple(builder, values[1]), index_type, strict=True)
    index = [context.cast(builder, value, value_type, types.intp) for value, value_type in parts]
    pointer = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(pointer, _FLOATS.as_pointer())


def _is_loadable(array: Any, index: Any) -> bool:
    return array.dtype == types.float32 and array.layout == "C" and array.ndim == len(index)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Load `LANES` consecutive values at the tuple `index` of the C-contiguous float32 `array`."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_emit_address(context, builder, signature.args, values), typ=_FLOATS, align=4)

    return (_LANES_TYPE(array, index), generate_code) if _is_loadable(array, index) else None


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Store `lanes` as consecutive values at the tuple `index` of the C-contiguous float32 `array`."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _emit_address(context, builder, signature.args, values), align=4)

    is_valid = _is_loadable(array, index) and lanes == _LANES_TYPE
    return (types.void(array, index, lanes), generate_code) if is_valid else None


@intrinsic
def _transpose_tile(_: Any, source: Any, origin: Any, target: Any, offset: Any) -> Any:
    """Transpose the `LANES` x `LANES` tile at `origin` in `source` to `offset` in `target`."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def emit_row_pointers(arg_index: int) -> list[Any]:
            array = context.make_array(signature.args[arg_index])(context, builder, values[arg_index])
            stride = builder.extract_value(array.strides, 0)
            corner = _emit_address(context, builder, signature.args[arg_index:], values[arg_index:])
            offsets = (builder.mul(stride, stride.type(i)) for i in range(LANES))
            return [cgutils.pointer_add(builder, corner, offset) for offset in offsets]

        tile, n_pairs = [builder.load(row, typ=_FLOATS, align=4) for row in emit_row_pointers(0)], LANES // 2
        masks = [_INDICES([start + i // 2 + i % 2 * LANES for i in range(LANES)]) for start in (0, n_pairs)]
        for _round in range(1, LANES.bit_length()):
            pairs = zip(tile[:n_pairs], tile[n_pairs:], strict=True)
            tile = [builder.shuffle_vector(*pair, mask) for pair in pairs for mask in masks]
        for value, row in zip(tile, emit_row_pointers(2), strict=True):
            builder.store(value, row, align=4)

    is_valid = _is_loadable(source, origin) and _is_loadable(target, offset)
    return (types.void(source, origin, target, offset), generate_code) if is_valid else None


@inline
def transpose_block(source: Any, origin: Any, shape: Any, target: Any, offset: Any) -> None:
    """Transpose the block of `shape` at `origin` in `source` to `offset` in `target`."""
    n_rows, n_columns = shape
    for row in range(0, n_rows, LANES):
        n_tiled = n_columns // LANES * LANES if row + LANES <= n_rows else 0
        for column in range(0, n_tiled, LANES):
            source_index = origin[0] + row, origin[1] + column
            _transpose_tile(source, source_index, target, (offset[0] + column, offset[1] + row))
        for column in range(n_tiled, n_columns):
            for i in range(row, min(row + LANES, n_rows)):
                target[offset[0] + column, offset[1] + i] = source[origin[0] + i, origin[1] + column]


@inline
def flush_denormals(lanes: Any) -> Any:
    """Zero the `lanes` below 1e-24 in magnitude, because denormals are slow on some processors."""
    return where((lanes > 1e-24) | (lanes < -1e-24), lanes, 0.0)


def round_up_to_lanes(n_values: int) -> int:
    """Round `n_values` up to a multiple of `LANES`."""
    return -(-n_values // LANES) * LANES


def pad_last_axis(values: ArrayLike) -> NDArray[np.float32]:
    """Return `values` as C-contiguous float32, with the last axis zero-padded to a multiple of `LANES`."""
    array = np.asarray(values)
    *outer_shape, n_values = array.shape
    if n_values == round_up_to_lanes(n_values):
        return np.ascontiguousarray(array, np.float32)
    padded_array = allocate_aligned(*outer_shape, round_up_to_lanes(n_values))
    padded_array[..., :n_values], padded_array[..., n_values:] = array, 0
    return padded_array


def allocate_aligned(*shape: int, fill: ArrayLike | None = None) -> NDArray[np.float32]:
    """Allocate a float32 array of `shape` on a 64-byte boundary, so loads do not span cache lines."""
    size = math.prod(shape)
    buffer = np.empty(size + 16, np.float32)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(buffer.data)) % 64 // 4  # faster than ndarray.ctypes
    array = buffer[start : start + size].reshape(shape)
    if fill is not None:
        array[...] = fill
    return array
