"""A SIMD number for Numba: a run of floats that arithmetic treats as one.

Kernels written with it are vectorised by construction, for any number of columns, and compile
once. LLVM maps a `Lanes` value onto whatever registers the processor has.

A run is `WIDTH` doubles, or twice as many singles. Each operation has the precision of its `Lanes`
or `Rows` arguments, and is in double if it has none. So one kernel serves both.
"""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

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
_CHAINS = 4  # Four independent chains hide the latency of a polynomial.
WIDTH = _CHAINS * REGISTER
CHECKED = bool(config.BOUNDSCHECK)
"""With NUMBA_BOUNDSCHECK=1, `Rows` are checked as Numba then checks arrays."""

type Lanes = Any
"""In annotations: a run of floats. A float is accepted wherever one is expected."""
type Rows = Any
"""In annotations: a pointer into an array; `rows[i]` is its i-th run."""

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)
_POINTER = ir.LiteralStructType([ir.IntType(8).as_pointer(), _INT64])
"""Where `Rows` begin, and how many bytes of their array are left."""
_RUN_BYTES = 8 * WIDTH
_FUSE = ("contract",)


def _new_type(name: str, machine_type: ir.Type) -> Any:
    kind = type(name, (types.Type,), {"__module__": __name__})
    globals()[name] = kind  # Numba's cache pickles types by their module and name.
    register_model(kind)(lambda manager, new: models.PrimitiveModel(manager, new, machine_type))
    return kind(name)


class _Precision(NamedTuple):
    """Numba's types of one precision, and then LLVM's."""

    number: Any
    lanes: Any
    mask: Any
    rows: Any
    floats: ir.VectorType
    register: ir.VectorType
    bits: ir.VectorType
    mantissa: int

    @classmethod
    def of(cls, number: Any, machine_type: ir.Type, mantissa: int) -> "_Precision":
        size = number.bitwidth
        floats = ir.VectorType(machine_type, 8 * _RUN_BYTES // size)
        return cls(
            number,
            _new_type(f"_Lanes{size}", floats),
            _new_type(f"_Mask{size}", ir.VectorType(ir.IntType(1), floats.count)),
            _new_type(f"_Rows{size}", _POINTER),
            floats,
            ir.VectorType(machine_type, floats.count // _CHAINS),
            ir.VectorType(ir.IntType(size), floats.count),
            mantissa,
        )


_DOUBLE = _Precision.of(types.float64, ir.DoubleType(), 52)
_SINGLE = _Precision.of(types.float32, ir.FloatType(), 23)
_BOTH = _DOUBLE, _SINGLE


def _precision(*kinds: Any) -> _Precision:
    singles = _SINGLE.lanes, _SINGLE.mask, _SINGLE.rows, types.float32[::1]
    return _SINGLE if any(kind in singles for kind in kinds) else _DOUBLE


def _pick(builder: Any, vector: Any, lanes: Any) -> Any:
    order = ir.Constant(ir.VectorType(_INT32, len(lanes)), list(lanes))
    return builder.shuffle_vector(vector, vector, order)


def _widen(context: Any, builder: Any, p: _Precision, kind: Any, value: Any) -> Any:
    if not isinstance(kind, types.Number):
        return value
    number = context.cast(builder, value, kind, p.number)
    first = builder.insert_element(p.floats(None), number, _INT32(0))
    return _pick(builder, first, [0] * p.floats.count)


def _on_vector(builder: Any, name: str, returns: ir.Type, *values: Any, **options: Any) -> Any:
    """Call an LLVM intrinsic whose last argument is a vector."""
    vector, kind = values[-1].type, ir.FunctionType(returns, [value.type for value in values])
    name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
    return builder.call(get_or_insert_function(builder.module, kind, name), values, **options)


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        p, pairs = _precision(*signature.args), zip(signature.args, values, strict=True)
        return emit(builder, p, *(_widen(context, builder, p, *pair) for pair in pairs))

    return lower


def _binary(functions: list[Any], emit: Callable[..., Any], returns: str = "lanes") -> None:
    def typer(left: Any, right: Any) -> Any:
        p = _precision(left, right)
        return getattr(p, returns) if p.lanes in (left, right) else None

    for function in functions:
        typing_of(function)(lambda context: typer)
        for lanes in (p.lanes for p in _BOTH):
            for pair in (lanes, lanes), (lanes, types.Number), (types.Number, lanes):
                lower_builtin(function, *pair)(_lowering(emit))


_binary([operator.add, operator.iadd], lambda b, _, x, y: b.fadd(x, y, flags=_FUSE))
_binary([operator.sub, operator.isub], lambda b, _, x, y: b.fsub(x, y, flags=_FUSE))
_binary([operator.mul, operator.imul], lambda b, _, x, y: b.fmul(x, y, flags=_FUSE))
_binary([operator.truediv], lambda b, _, x, y: b.fdiv(x, y))
_binary([operator.lt], lambda b, _, x, y: b.fcmp_ordered("<", x, y), "mask")


def _primitive(emit: Callable[..., Any], returns: Any = None) -> Any:
    """A function for compiled code that emits instructions; float arguments are widened."""

    def typer(context: Any, *arguments: Any) -> Any:
        result = returns or _precision(*arguments).lanes

        def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
            parts = unpack_tuple(builder, values[0])
            return _lowering(emit)(context, builder, result(*arguments), parts)

        return result(types.StarArgTuple.from_types(arguments)), lower

    return intrinsic(typer)


def _on_bits(emit: Callable[..., Any]) -> Any:
    """`emit` also gets the length of the mantissa."""

    def on_floats(builder: Any, p: _Precision, *values: Any) -> Any:
        bits = [builder.bitcast(value, p.bits) for value in values]
        return builder.bitcast(emit(builder, p.bits(p.mantissa), *bits), p.floats)

    return _primitive(on_floats)


def _add_up(builder: Any, vector: Any) -> Any:
    """In double precision."""
    double = ir.DoubleType()
    wide = builder.fpext(vector, ir.VectorType(double, vector.type.count))
    return _on_vector(builder, "vector.reduce.fadd", double, double(0), wide, fastmath=("reassoc",))


def _row_numbers(builder: Any, p: _Precision, block: Any, _: Any) -> Any:
    count = p.floats.count
    return builder.fadd(builder.fmul(block, p.floats(float(count))), p.floats(list(range(count))))


splat = _primitive(lambda b, p, x, like=None: x)
"""splat(x, like): x in every lane, with the precision of `like`."""
row_numbers = _primitive(_row_numbers)
"""row_numbers(block, like): the number of the row in each lane of a block."""
is_single = _primitive(lambda b, p, like: ir.IntType(1)(p is _SINGLE), types.boolean)
where = _primitive(lambda b, p, mask, x, y: b.select(mask, x, y))
maximum = _primitive(lambda b, p, x, y: b.select(b.fcmp_ordered(">", y, x), y, x))
sqrt = _primitive(lambda b, p, x: _on_vector(b, "sqrt", p.floats, x))
absolute = _primitive(lambda b, p, x: _on_vector(b, "fabs", p.floats, x))
total = _primitive(lambda b, p, x: _add_up(b, x), types.float64)
bitwise_and = _on_bits(lambda b, _, x, y: b.and_(x, y))
add_to_exponent = _on_bits(lambda b, mantissa, x, y: b.add(x, b.shl(y, mantissa)))
exponent_bits_or = _on_bits(lambda b, mantissa, x, y: b.or_(b.lshr(x, mantissa), y))


@intrinsic
def rows_of(context: Any, array: Any, first: Any, like: Any = None) -> Any:
    """The rows of a contiguous array from row `first` on. The caller keeps the array alive.

    With `like`, the array is only memory, for numbers of that precision.
    """

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole = context.make_array(array)(context, builder, values[0])
        skipped = builder.mul(values[1], _INT64(_RUN_BYTES))
        start = builder.gep(builder.bitcast(whole.data, _POINTER.elements[0]), [skipped])
        left = builder.sub(builder.mul(whole.nitems, whole.itemsize), skipped)
        return make_struct(builder, (start, left), _POINTER)

    return _precision(array, like).rows(array, types.intp, like or types.none), lower


def _address(context: Any, builder: Any, rows: Any, index: Any, kind: ir.VectorType) -> Any:
    """Where vector number `index` of this kind lies."""
    if CHECKED:
        room = builder.sdiv(builder.extract_value(rows, 1), _INT64(context.get_abi_sizeof(kind)))
        beyond = builder.icmp_signed(">=", index, room)
        with builder.if_then(builder.or_(beyond, is_negative(builder, index))):
            context.call_conv.return_user_exc(builder, IndexError, ("row is out of bounds",))
    return builder.gep(builder.bitcast(builder.extract_value(rows, 0), kind.as_pointer()), [index])


@typing_of(operator.getitem)
def _type_load(context: Any) -> Any:
    return lambda rows, index: _precision(rows).lanes if rows == _precision(rows).rows else None


@lower_builtin(operator.getitem, _SINGLE.rows, types.Integer)
@lower_builtin(operator.getitem, _DOUBLE.rows, types.Integer)
def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    floats = _precision(*signature.args).floats
    return builder.load(_address(context, builder, values[0], values[1], floats), align=4)


@typing_of(operator.setitem)
def _type_store(context: Any) -> Any:
    return lambda rows, index, value: types.none if rows == _precision(rows).rows else None


@lower_builtin(operator.setitem, _SINGLE.rows, types.Integer, types.Any)
@lower_builtin(operator.setitem, _DOUBLE.rows, types.Integer, types.Any)
def _store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    p = _precision(signature.args[0])
    value = _widen(context, builder, p, signature.args[2], values[2])
    builder.store(value, _address(context, builder, values[0], values[1], p.floats), align=4)
    return context.get_dummy_value()


@intrinsic
def add_product(context: Any, sums: Any, index: Any, left: Any, right: Any) -> Any:
    """Add `left * right` to running sum number `index`, which takes one register of `sums`."""
    p = _precision(sums)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        slot = _address(context, builder, values[0], values[1], p.register)
        factors = values[2], _widen(context, builder, p, right, values[3])
        running, count = builder.load(slot, align=4), p.register.count
        for first in range(0, p.floats.count, count):
            x, y = (_pick(builder, v, range(first, first + count)) for v in factors)
            running = builder.fadd(running, builder.fmul(x, y, flags=_FUSE), flags=_FUSE)
        builder.store(running, slot, align=4)
        return context.get_dummy_value()

    return types.none(sums, types.intp, left, right), lower


@intrinsic
def take_sum(context: Any, sums: Any, index: Any) -> Any:
    """The value of running sum number `index`, which starts again from zero."""
    register = _precision(sums).register

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        slot = _address(context, builder, values[0], values[1], register)
        running = builder.load(slot, align=4)
        builder.store(register(None), slot, align=4)
        return _add_up(builder, running)

    return types.float64(sums, types.intp), lower
