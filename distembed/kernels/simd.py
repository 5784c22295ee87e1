"""Vector registers and cache hints for numba.

numba does not keep an array's row in registers across a loop. These intrinsics do, through
LLVM's portable vector type, which lowers to AVX-512, AVX2 or NEON. Nothing checks bounds.

numba calls an intrinsic with the types of its arguments. It returns its signature and a function
`generate`, which emits LLVM's instructions for the arguments' values.
"""

from collections.abc import Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

# A line is this many float32 values: one cache line, and one register of AVX-512.
LINE = 16
_INT32 = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), LINE)
_INTEGERS = ir.VectorType(_INT32, LINE)
# This flag lets LLVM fuse a product and a sum into one instruction.
_FUSED = ["contract"]


class Lanes(types.Type):
    """Some lines of `LINE` float32 values, held in registers."""

    def __init__(self, width: int) -> None:
        self.lines = width // LINE
        super().__init__(name=f"Lanes({width})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    """Lanes are an array of lines to LLVM.

    One long vector would be taken apart into scalars, unless its length is a power of two.
    """

    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.ArrayType(_FLOATS, lanes.lines))


def _lines(builder: Any, lanes: Any) -> list[Any]:
    """Take lanes apart into their lines."""
    return [builder.extract_value(lanes, index) for index in range(lanes.type.count)]


def _lanes(builder: Any, lines: Iterable[Any]) -> Any:
    """Put lines together as lanes."""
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
        return None  # numba then tries again, with the width as a literal.
    lanes = Lanes(width.literal_value)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = _address(context, builder, signature, args, _FLOATS)
        lines = []
        for index in range(lanes.lines):
            address = builder.gep(first, [_INT32(index)])
            lines.append(builder.load(address, align=4))
        return _lanes(builder, lines)

    return lanes(array, offset, width), generate


@intrinsic(prefer_literal=True)
def with_low_halves(_typing: Any, lanes: Any, width: Any) -> Any:
    """Extend lanes to a constant `width` by their low 16 bits, each as a float's leading ones."""
    if not isinstance(width, types.IntegerLiteral):
        return None
    wider = Lanes(width.literal_value)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lines = _lines(builder, args[0])
        added_lines = []
        for line in lines[: wider.lines - lanes.lines]:
            bits = builder.bitcast(line, _INTEGERS)
            shifted = builder.shl(bits, _INTEGERS([16] * LINE))
            added_lines.append(builder.bitcast(shifted, _FLOATS))
        return _lanes(builder, lines + added_lines)

    return wider(lanes, width), generate


@intrinsic
def store(_typing: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """Write lanes at a flat offset."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        first = _address(context, builder, signature, args, _FLOATS)
        for index, line in enumerate(_lines(builder, args[2])):
            builder.store(line, builder.gep(first, [_INT32(index)]), align=4)

    return types.void(array, offset, lanes), generate


@intrinsic
def multiply_add(_typing: Any, factor: Any, lanes: Any, total: Any) -> Any:
    """Return `factor * lanes + total`, fused where possible. The factor is a float or lanes."""
    factor_type = factor if isinstance(factor, Lanes) else types.float32

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if factor_type == types.float32:
            # Put the factor in a line's first element, and copy that to all the others.
            first = builder.insert_element(_FLOATS(ir.Undefined), args[0], _INT32(0))
            broadcast = builder.shuffle_vector(first, first, _INTEGERS(None))
            factors = [broadcast] * lanes.lines
        else:
            factors = _lines(builder, args[0])
        terms = zip(factors, _lines(builder, args[1]), _lines(builder, args[2]), strict=True)
        return _lanes(builder, [_fused(builder, *operands) for operands in terms])

    return lanes(factor_type, lanes, total), generate


def _fused(builder: Any, first: Any, second: Any, total: Any) -> Any:
    """Emit `first * second + total` for one line."""
    return builder.fadd(builder.fmul(first, second, flags=_FUSED), total, flags=_FUSED)


@intrinsic
def line_products(_typing: Any, first: Any, second: Any) -> Any:
    """Return one line whose sum is the inner product."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first_lines = _lines(builder, args[0])
        second_lines = _lines(builder, args[1])
        total = builder.fmul(first_lines[0], second_lines[0])
        for first_line, second_line in zip(first_lines[1:], second_lines[1:], strict=True):
            total = _fused(builder, first_line, second_line, total)
        return _lanes(builder, [total])

    return Lanes(LINE)(first, second), generate


@intrinsic
def lane_sum(_typing: Any, line: Any) -> Any:
    """Return the sum of one line."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        single = ir.FloatType()
        name = f"llvm.vector.reduce.fadd.v{LINE}f32"
        prototype = ir.FunctionType(single, [single, _FLOATS])
        reduce = cgutils.get_or_insert_function(builder.module, prototype, name)
        [values] = _lines(builder, args[0])
        # Adding to -0.0 changes nothing, and "reassoc" allows a tree of sums instead of a chain.
        return builder.call(reduce, [single(-0.0), values], fastmath=("reassoc",))

    return types.float32(line), generate


@intrinsic
def line_sums(_typing: Any, square: Any) -> Any:
    """Return the sums of `LINE` lines, as one line."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lines = _lines(builder, args[0])
        # Each round folds two lines in half, and so makes them one. The first line's sums go where
        # this bit of the position is clear. Such shuffles are the processor's cheapest.
        for bit in (8, 4, 2, 1):
            places = range(LINE)
            lower = _INTEGERS([LINE + place - bit if place & bit else place for place in places])
            upper = _INTEGERS([LINE + place if place & bit else place + bit for place in places])
            lines = [
                builder.fadd(
                    builder.shuffle_vector(first, second, lower),
                    builder.shuffle_vector(first, second, upper),
                )
                for first, second in zip(lines[:bit], lines[bit:], strict=True)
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
        # The numbers mean: for reading, into every level of cache, and as data.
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
        # The flag promises that the integer is not zero.
        return builder.cttz(args[0], ir.IntType(1)(1))

    return types.int64(types.uint64), generate
