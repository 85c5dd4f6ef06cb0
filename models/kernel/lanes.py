"""A SIMD number for Numba: `WIDTH` floats that arithmetic treats as one.

Kernels written with it are vectorised by construction, for any number of columns, and compile
once. LLVM maps a `Lanes` value onto whatever registers the processor has.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.extending import intrinsic, lower_builtin, models, register_model
from numba.extending import type_callable as typing_of

from grbmix.models.kernel.numba_internals import (
    get_or_insert_function,
    is_negative,
    make_struct,
    unpack_tuple,
)


def _register_width() -> int:
    """How many float64 one vector register holds on the processor that Numba targets."""
    features = config.CPU_FEATURES
    if features is None:
        features = binding.get_host_cpu_features().flatten()
    enabled = features.split(",")
    return 8 if "+avx512f" in enabled and config.ENABLE_AVX else 4 if "+avx" in enabled else 2


REGISTER = _register_width()
WIDTH = 4 * REGISTER  # Four independent chains hide the latency of a polynomial.
CHECKED = bool(config.BOUNDSCHECK)
"""With NUMBA_BOUNDSCHECK=1, `Rows` are checked as Numba then checks arrays."""

type Lanes = Any
"""In annotations: `WIDTH` floats. A float is accepted wherever one is expected."""
type Rows = Any
"""In annotations: a pointer into an array; `rows[i]` is its i-th run of `WIDTH` floats."""

_DOUBLE, _INT32 = ir.DoubleType(), ir.IntType(32)
_FLOATS = ir.VectorType(_DOUBLE, WIDTH)
_BITS = ir.VectorType(ir.IntType(64), WIDTH)
_REGISTER = ir.VectorType(_DOUBLE, REGISTER)
_POINTER = ir.LiteralStructType([_DOUBLE.as_pointer(), ir.IntType(64)])
"""Where `Rows` begin, and how many floats of their array are left."""
_FUSE = ("contract",)


def _new_type(name: str, machine_type: ir.Type) -> Any:
    kind = type(name, (types.Type,), {"__module__": __name__})
    globals()[name] = kind  # Numba's cache pickles types by their module and name.
    register_model(kind)(lambda manager, new: models.PrimitiveModel(manager, new, machine_type))
    return kind(name)


_lanes = _new_type("_LanesType", _FLOATS)
_mask = _new_type("_MaskType", ir.VectorType(ir.IntType(1), WIDTH))
_rows = _new_type("_RowsType", _POINTER)


def _pick(builder: Any, vector: Any, lanes: Any) -> Any:
    order = ir.Constant(ir.VectorType(_INT32, len(lanes)), list(lanes))
    return builder.shuffle_vector(vector, vector, order)


def _widen(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if not isinstance(kind, types.Number):
        return value
    number = context.cast(builder, value, kind, types.float64)
    return _pick(builder, builder.insert_element(_FLOATS(None), number, _INT32(0)), [0] * WIDTH)


def _call(builder: Any, name: str, returns: ir.Type, *values: Any, **options: Any) -> Any:
    kind = ir.FunctionType(returns, [value.type for value in values])
    function = get_or_insert_function(builder.module, kind, name)
    return builder.call(function, values, **options)


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(signature.args, values, strict=True)
        return emit(builder, *(_widen(context, builder, *pair) for pair in pairs))

    return lower


def _binary(functions: list[Any], emit: Callable[..., Any], returns: Any = _lanes) -> None:
    def typer(left: Any, right: Any) -> Any:
        return returns if _lanes in (left, right) else None

    for function in functions:
        typing_of(function)(lambda context: typer)
        for pair in (_lanes, _lanes), (_lanes, types.Number), (types.Number, _lanes):
            lower_builtin(function, *pair)(_lowering(emit))


_binary([operator.add, operator.iadd], lambda b, x, y: b.fadd(x, y, flags=_FUSE))
_binary([operator.sub, operator.isub], lambda b, x, y: b.fsub(x, y, flags=_FUSE))
_binary([operator.mul, operator.imul], lambda b, x, y: b.fmul(x, y, flags=_FUSE))
_binary([operator.truediv], lambda b, x, y: b.fdiv(x, y))
_binary([operator.lt], lambda b, x, y: b.fcmp_ordered("<", x, y), _mask)


def _primitive(signature: Any, emit: Callable[..., Any]) -> Any:
    """A function for compiled code that emits instructions; float arguments are widened."""

    def typer(context: Any, *arguments: Any) -> Any:
        packed = types.StarArgTuple.from_types(arguments)

        def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
            parts = unpack_tuple(builder, values[0])
            return _lowering(emit)(context, builder, signature(*arguments), parts)

        return signature(packed), lower

    return intrinsic(typer)


def _on_bits(emit: Callable[..., Any]) -> Any:
    def on_floats(builder: Any, *values: Any) -> Any:
        return builder.bitcast(emit(builder, *(builder.bitcast(v, _BITS) for v in values)), _FLOATS)

    return _primitive(_lanes, on_floats)


def _add_up(builder: Any, vector: Any) -> Any:
    name = f"llvm.vector.reduce.fadd.v{vector.type.count}f64"
    return _call(builder, name, _DOUBLE, _DOUBLE(0), vector, fastmath=("reassoc",))


splat = _primitive(_lanes, lambda b, x: x)
lane_numbers = _primitive(_lanes, lambda b, first: b.fadd(first, _FLOATS(list(range(WIDTH)))))
where = _primitive(_lanes, lambda b, mask, x, y: b.select(mask, x, y))
maximum = _primitive(_lanes, lambda b, x, y: b.select(b.fcmp_ordered(">", y, x), y, x))
sqrt = _primitive(_lanes, lambda b, x: _call(b, f"llvm.sqrt.v{WIDTH}f64", _FLOATS, x))
absolute = _primitive(_lanes, lambda b, x: _call(b, f"llvm.fabs.v{WIDTH}f64", _FLOATS, x))
total = _primitive(types.float64, _add_up)
bitwise_and = _on_bits(lambda b, x, y: b.and_(x, y))
add_to_exponent = _on_bits(lambda b, x, y: b.add(x, b.shl(y, _BITS([52] * WIDTH))))
exponent_bits_or = _on_bits(lambda b, x, y: b.or_(b.lshr(x, _BITS([52] * WIDTH)), y))


@intrinsic
def rows_of(context: Any, array: Any, first: Any) -> Any:
    """The rows of a contiguous array from row `first` on. The caller keeps the array alive."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole = context.make_array(array)(context, builder, values[0])
        skipped = builder.mul(values[1], values[1].type(WIDTH))
        fields = builder.gep(whole.data, [skipped]), builder.sub(whole.nitems, skipped)
        return make_struct(builder, fields, _POINTER)

    return _rows(array, types.intp), lower


def _address(context: Any, builder: Any, rows: Any, index: Any, kind: ir.VectorType) -> Any:
    """Where vector number `index` of this kind lies."""
    if CHECKED:
        room = builder.sdiv(builder.extract_value(rows, 1), index.type(kind.count))
        beyond = builder.icmp_signed(">=", index, room)
        with builder.if_then(builder.or_(beyond, is_negative(builder, index))):
            context.call_conv.return_user_exc(builder, IndexError, ("row is out of bounds",))
    return builder.gep(builder.bitcast(builder.extract_value(rows, 0), kind.as_pointer()), [index])


@typing_of(operator.getitem)
def _type_load(context: Any) -> Any:
    return lambda rows, index: _lanes if rows == _rows else None


@lower_builtin(operator.getitem, _rows, types.Integer)
def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_address(context, builder, values[0], values[1], _FLOATS), align=8)


@typing_of(operator.setitem)
def _type_store(context: Any) -> Any:
    return lambda rows, index, value: types.none if rows == _rows else None


@lower_builtin(operator.setitem, _rows, types.Integer, types.Any)
def _store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    value = _widen(context, builder, signature.args[2], values[2])
    builder.store(value, _address(context, builder, values[0], values[1], _FLOATS), align=8)
    return context.get_dummy_value()


@intrinsic
def add_product(context: Any, sums: Any, index: Any, left: Any, right: Any) -> Any:
    """Add `left * right` to running sum number `index`, which takes one register of `sums`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        slot = _address(context, builder, values[0], values[1], _REGISTER)
        factors = values[2], _widen(context, builder, right, values[3])
        running = builder.load(slot, align=8)
        for first in range(0, WIDTH, REGISTER):
            x, y = (_pick(builder, v, range(first, first + REGISTER)) for v in factors)
            running = builder.fadd(running, builder.fmul(x, y, flags=_FUSE), flags=_FUSE)
        builder.store(running, slot, align=8)
        return context.get_dummy_value()

    return types.none(sums, types.intp, left, right), lower


@intrinsic
def take_sum(context: Any, sums: Any, index: Any) -> Any:
    """The value of running sum number `index`, which starts again from zero."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        slot = _address(context, builder, values[0], values[1], _REGISTER)
        running = builder.load(slot, align=8)
        builder.store(_REGISTER(None), slot, align=8)
        return _add_up(builder, running)

    return types.float64(sums, types.intp), lower
