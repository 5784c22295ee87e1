"""Vector registers and cache hints for numba.

numba does not keep an array's row in registers across a loop. These intrinsics do, through
LLVM's portable vector type, which lowers to AVX-512, AVX2 or NEON. Nothing checks bounds.
"""

from collections.abc import Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LINE = 16
_INT32 = ir.IntType(32)
_FLOATS, _INTEGERS = ir.VectorType(ir.FloatType(), LINE), ir.VectorType(_INT32, LINE)
_FUSED = ["contract"]


class Lanes(types.Type):
    """Some lines of `LINE` float32 values, held in registers."""

    def __init__(self, width: int) -> None:
        self.lines = width // LINE
        super().__init__(name=f"Lanes({width})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    """One long vector would be taken apart into scalars, unless its length is a power of two."""

    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.ArrayType(_FLOATS, lanes.lines))


def _lines(builder: Any, lanes: Any) -> list[Any]:
    return [builder.extract_value(lanes, at) for at in range(lanes.type.count)]


def _lanes(builder: Any, lines: Iterable[Any]) -> Any:
    return cgutils.pack_array(builder, list(lines))


def _address(context: Any, builder: Any, signature: Any, args: Any, pointee: Any) -> Any:
    """Point at element `args[1]` of the contiguous array `args[0]`."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    offset = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [offset]), pointee.as_pointer())


@intrinsic(prefer_literal=True)
def load(_typing: Any, array: Any, offset: Any, width: Any) -> Any:
    """Read `width` float32 values, a constant multiple of `LINE`, from a flat offset."""
    if not isinstance(width, types.IntegerLiteral):
        return None
    lanes = Lanes(width.literal_value)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = _address(context, builder, signature, args, _FLOATS)
        places = (builder.gep(first, [_INT32(at)]) for at in range(lanes.lines))
        return _lanes(builder, (builder.load(place, align=4) for place in places))

    return lanes(array, offset, width), generate


@intrinsic(prefer_literal=True)
def with_low_halves(_typing: Any, lanes: Any, width: Any) -> Any:
    """Extend lanes to a constant `width` by their low 16 bits, each as a float's leading ones."""
    if not isinstance(width, types.IntegerLiteral):
        return None
    wider = Lanes(width.literal_value)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lines = _lines(builder, args[0])
        bits = (builder.bitcast(own, _INTEGERS) for own in lines[: wider.lines - lanes.lines])
        low = [builder.bitcast(builder.shl(own, _INTEGERS([16] * LINE)), _FLOATS) for own in bits]
        return _lanes(builder, lines + low)

    return wider(lanes, width), generate


@intrinsic
def store(_typing: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """Write lanes at a flat offset."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        first = _address(context, builder, signature, args, _FLOATS)
        for at, line in enumerate(_lines(builder, args[2])):
            builder.store(line, builder.gep(first, [_INT32(at)]), align=4)

    return types.void(array, offset, lanes), generate


@intrinsic
def multiply_add(_typing: Any, factor: Any, lanes: Any, total: Any) -> Any:
    """Return `factor * lanes + total`, fused where possible. The factor is a float or lanes."""
    kind = factor if isinstance(factor, Lanes) else types.float32

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if kind == types.float32:
            first = builder.insert_element(_FLOATS(ir.Undefined), args[0], _INT32(0))
            factors = [builder.shuffle_vector(first, first, _INTEGERS(None))] * lanes.lines
        else:
            factors = _lines(builder, args[0])
        terms = zip(factors, _lines(builder, args[1]), _lines(builder, args[2]), strict=True)
        return _lanes(builder, (_fused(builder, *own) for own in terms))

    return lanes(kind, lanes, total), generate


def _fused(builder: Any, first: Any, second: Any, total: Any) -> Any:
    return builder.fadd(builder.fmul(first, second, flags=_FUSED), total, flags=_FUSED)


@intrinsic
def line_products(_typing: Any, first: Any, second: Any) -> Any:
    """Return one line whose sum is the inner product."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        head, *rest = zip(*(_lines(builder, own) for own in args), strict=True)
        total = builder.fmul(*head)
        for one, other in rest:
            total = _fused(builder, one, other, total)
        return _lanes(builder, [total])

    return Lanes(LINE)(first, second), generate


@intrinsic
def lane_sum(_typing: Any, line: Any) -> Any:
    """Return the sum of one line."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        single, name = ir.FloatType(), f"llvm.vector.reduce.fadd.v{LINE}f32"
        prototype = ir.FunctionType(single, [single, _FLOATS])
        reduce = cgutils.get_or_insert_function(builder.module, prototype, name)
        return builder.call(
            reduce, [single(-0.0), *_lines(builder, args[0])], fastmath=("reassoc",)
        )

    return types.float32(line), generate


@intrinsic
def line_sums(_typing: Any, square: Any) -> Any:
    """Return the sums of `LINE` lines, as one line."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lines = _lines(builder, args[0])
        halves = [_INTEGERS(list(range(start, 2 * LINE, 2))) for start in (0, 1)]
        while len(lines) > 1:
            lines = [
                builder.fadd(*(builder.shuffle_vector(*pair, half) for half in halves))
                for pair in zip(lines[::2], lines[1::2], strict=True)
            ]
        return _lanes(builder, lines)

    return Lanes(LINE)(square), generate


@intrinsic
def load_word(_typing: Any, array: Any, offset: Any) -> Any:
    """Read eight bytes from any offset as one integer."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, ir.IntType(64)), align=1)

    return types.uint64(array, offset), generate


@intrinsic
def prefetch(_typing: Any, array: Any, offset: Any) -> Any:
    """Ask for the cache line at a flat offset. An offset outside the array is harmless."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, ir.IntType(8))
        prototype = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
        hint = cgutils.get_or_insert_function(builder.module, prototype, "llvm.prefetch.p0")
        builder.call(hint, [address, _INT32(0), _INT32(3), _INT32(1)])

    return types.void(array, offset), generate


@intrinsic
def prefer_whole_lines(_typing: Any) -> Any:
    """Let the calling kernel's own loops fill AVX-512's registers, of which LLVM would use half."""

    def generate(_context: Any, builder: Any, *_: Any) -> None:
        # llvmlite's own `add` takes no attribute with a value.
        set.add(builder.function.attributes, '"prefer-vector-width"="512"')

    return types.void(), generate


@intrinsic
def lowest_bit(_typing: Any, bits: Any) -> Any:
    """Return the position of the lowest set bit of a non-zero 64-bit integer."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(1))

    return types.int64(types.uint64), generate
