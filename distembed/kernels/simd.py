"""Vector registers and cache hints for numba.

numba does not keep an array's row in registers across a loop. These intrinsics do, through
LLVM's portable vector type, which lowers to AVX-512, AVX2 or NEON. Nothing checks bounds.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

_INT32 = ir.IntType(32)


class Lanes(types.Type):
    """A fixed number of float32 values held in registers."""

    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(name=f"Lanes({width})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(ir.FloatType(), lanes.width))


def _address(context: Any, builder: Any, signature: Any, args: Any, pointee: Any) -> Any:
    """Point at element `args[1]` of the contiguous array `args[0]`."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    offset = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [offset]), pointee.as_pointer())


@intrinsic(prefer_literal=True)
def load(_typing: Any, array: Any, offset: Any, width: Any) -> Any:
    """Read `width` floats, a compile-time constant, from a flat offset."""
    if not isinstance(width, types.IntegerLiteral):
        return None
    lanes = Lanes(width.literal_value)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = context.get_value_type(lanes)
        return builder.load(_address(context, builder, signature, args, vector), align=4)

    return lanes(array, offset, width), generate


@intrinsic
def store(_typing: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """Write lanes at a flat offset."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, args[2].type), align=4)

    return types.void(array, offset, lanes), generate


@intrinsic
def multiply_add(_typing: Any, factor: Any, lanes: Any, total: Any) -> Any:
    """Return `factor * lanes + total`, fused where possible. The factor is a float or lanes."""
    kind = factor if isinstance(factor, Lanes) else types.float32

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, spread = args[1].type, args[0]
        if kind == types.float32:
            first = builder.insert_element(vector(ir.Undefined), args[0], _INT32(0))
            spread = builder.shuffle_vector(first, first, ir.VectorType(_INT32, vector.count)(None))
        product = builder.fmul(spread, args[1], flags=["contract"])
        return builder.fadd(product, args[2], flags=["contract"])

    return lanes(kind, lanes, total), generate


@intrinsic
def lane_sum(_typing: Any, lanes: Any) -> Any:
    """Return the sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        single, vector = ir.FloatType(), args[0].type
        name = f"llvm.vector.reduce.fadd.v{vector.count}f32"
        prototype = ir.FunctionType(single, [single, vector])
        reduce = cgutils.get_or_insert_function(builder.module, prototype, name)
        return builder.call(reduce, [single(-0.0), args[0]], fastmath=("reassoc",))

    return types.float32(lanes), generate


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
def lowest_bit(_typing: Any, bits: Any) -> Any:
    """Return the position of the lowest set bit of a non-zero 64-bit integer."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(1))

    return types.int64(types.uint64), generate
