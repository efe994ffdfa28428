"""What compiled code needs of the machine: raw memory, C functions, and ordering between threads."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_WORD, _BYTE = ir.IntType(64), ir.IntType(8)


def _pointer(builder: Any, address: Any, kind: Any) -> Any:
    return builder.inttoptr(address, ir.PointerType(kind))


def _accessors(kind: Any, stored: Any) -> tuple[Any, Any]:
    """A load and a store of this type, at any alignment. Integers come and go as 64 bits."""
    wide = types.float64 if kind == types.float64 else types.int64

    def load(typing: Any, address: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            value = builder.load(_pointer(builder, values[0], stored), align=1)
            return context.cast(builder, value, kind, wide)

        return wide(types.int64), emit

    def store(typing: Any, address: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            narrow = context.cast(builder, values[1], wide, kind)
            builder.store(narrow, _pointer(builder, values[0], stored), align=1)
            return context.get_dummy_value()

        return types.none(types.int64, wide), emit

    return intrinsic(load), intrinsic(store)


load_byte: Callable[[int], int]
store_byte: Callable[[int, int], None]
load_word: Callable[[int], int]
store_word: Callable[[int, int], None]
load_float: Callable[[int], float]
store_float: Callable[[int, float], None]
load_byte, store_byte = _accessors(types.uint8, _BYTE)
load_word, store_word = _accessors(types.int64, _WORD)
load_float, store_float = _accessors(types.float64, ir.DoubleType())


def _acquire(typing: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load_atomic(_pointer(builder, values[0], _WORD), "acquire", 8, typ=_WORD)

    return types.int64(types.int64), emit


def _release(typing: Any, address: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store_atomic(values[1], _pointer(builder, values[0], _WORD), "release", 8)
        return context.get_dummy_value()

    return types.none(types.int64, types.int64), emit


def _fence(typing: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.fence("seq_cst")
        return context.get_dummy_value()

    return types.none(), emit


def _copy(typing: Any, target: Any, source: Any, size: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        places = [_pointer(builder, value, _BYTE) for value in values[:2]]
        cgutils.raw_memcpy(builder, *places, values[2], 1)
        return context.get_dummy_value()

    return types.none(types.int64, types.int64, types.int64), emit


def _address_of(typing: Any, thing: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if isinstance(thing, types.Array):
            return builder.ptrtoint(context.make_array(thing)(context, builder, values[0]).data, _WORD)
        return builder.ptrtoint(values[0], _WORD)

    return types.int64(thing), emit


def _call(typing: Any, address: Any, arguments: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = zip(cgutils.unpack_tuple(builder, values[1]), arguments, strict=True)
        words = [context.cast(builder, value, kind, types.int64) for value, kind in given]
        function = _pointer(builder, values[0], ir.FunctionType(ir.IntType(32), [_WORD] * len(words)))
        return builder.sext(builder.call(function, words), _WORD)

    return types.int64(types.int64, arguments), emit


def _call_for_word(typing: Any, address: Any, argument: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.call(_pointer(builder, values[0], ir.FunctionType(_WORD, [_WORD])), values[1:])

    return types.int64(types.int64, types.int64), emit


acquire: Callable[[int], int] = intrinsic(_acquire)  # a load that no later access overtakes
release: Callable[[int, int], None] = intrinsic(_release)  # a store that overtakes no earlier access
fence: Callable[[], None] = intrinsic(_fence)
copy: Callable[[int, int, int], None] = intrinsic(_copy)  # target, source, bytes
address_of: Callable[[object], int] = intrinsic(_address_of)  # a record, or an array's data
# C functions whose arguments are integers or pointers: one that returns an int, and one that returns 64 bits
call: Callable[[int, tuple[int, ...]], int] = intrinsic(_call)
call_for_word: Callable[[int, int], int] = intrinsic(_call_for_word)
