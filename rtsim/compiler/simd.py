"""Two value types for kernels, held in vector registers: 3-vectors and spatial vectors.

A Vec3 is four lanes, the last one zero. A Spatial is two of them: angular part, then linear.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any, Protocol, Self

from llvmlite import ir
from numba import types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_builtin,
    lower_getattr_generic,
    models,
    register_model,
    type_callable,
)


class _Vector(Protocol):
    def __add__(self, other: Self) -> Self: ...
    def __sub__(self, other: Self) -> Self: ...
    def __mul__(self, factor: float) -> Self: ...
    def __neg__(self) -> Self: ...


class Vec3(_Vector, Protocol):
    x: float
    y: float
    z: float


class Spatial(_Vector, Protocol):
    """A twist or a wrench."""

    angular: Vec3
    linear: Vec3


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"Lanes{count}")


VEC3, SPATIAL = Lanes(4), Lanes(8)


def _llvm_type(count: int) -> Any:
    return ir.VectorType(ir.DoubleType(), count)


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, _llvm_type(lanes.count))


def _index(lane: int) -> Any:
    return ir.Constant(ir.IntType(32), lane)


def _shuffle(builder: Any, first: Any, lanes: Sequence[int], second: Any = None) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), [_index(lane) for lane in lanes])
    return builder.shuffle_vector(first, first if second is None else second, mask)


def _from_scalars(builder: Any, scalars: Sequence[Any]) -> Any:
    vector = ir.Constant(_llvm_type(4), None)
    for lane, scalar in enumerate(scalars):
        vector = builder.insert_element(vector, scalar, _index(lane))
    return vector


@infer_getattr
class _Parts(AttributeTemplate):  # type: ignore[misc]
    key = Lanes

    def generic_resolve(self, lanes: Lanes, name: str) -> Any:
        if lanes == VEC3:
            return types.float64 if name in ("x", "y", "z") else None
        return VEC3 if name in ("angular", "linear") else None


def _lower_part(context: Any, builder: Any, lanes: Lanes, value: Any, name: str) -> Any:
    if lanes == VEC3:
        return builder.extract_element(value, _index("xyz".index(name)))
    return _shuffle(builder, value, range(4) if name == "angular" else range(4, 8))


def _define_sum(operation: Any, instruction: str) -> None:
    type_callable(operation)(lambda _: lambda a, b: a if isinstance(a, Lanes) and a == b else None)
    lower_builtin(operation, Lanes, Lanes)(
        lambda context, builder, signature, values: getattr(builder, instruction)(*values)
    )


def _lower_scaling(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    factor = _shuffle(builder, _from_scalars(builder, values[1:]), [0] * signature.return_type.count)
    return builder.fmul(values[0], factor)


def _define_operators() -> None:
    lower_getattr_generic(Lanes)(_lower_part)
    for operation in (operator.add, operator.iadd):
        _define_sum(operation, "fadd")
    for operation in (operator.sub, operator.isub):
        _define_sum(operation, "fsub")
    type_callable(operator.mul)(
        lambda _: lambda a, b: a if isinstance(a, Lanes) and b == types.float64 else None
    )
    lower_builtin(operator.mul, Lanes, types.float64)(_lower_scaling)
    type_callable(operator.neg)(lambda _: lambda a: a if isinstance(a, Lanes) else None)
    lower_builtin(operator.neg, Lanes)(lambda context, builder, signature, values: builder.fneg(values[0]))


def _vec3(typing: Any, x: Any, y: Any, z: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _from_scalars(builder, values)

    return VEC3(types.float64, types.float64, types.float64), emit


def _spatial(typing: Any, angular: Any, linear: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _shuffle(builder, values[0], range(8), values[1])

    return SPATIAL(VEC3, VEC3), emit


def _dot(typing: Any, a: Any, b: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        product = builder.fmul(*values)
        if a == SPATIAL:
            product = builder.fadd(*(_shuffle(builder, product, half) for half in (range(4), range(4, 8))))
        x, y, z = (builder.extract_element(product, _index(lane)) for lane in range(3))
        return builder.fadd(builder.fadd(x, y), z)

    return types.float64(a, a), emit


def _cross(typing: Any, a: Any, b: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def turned(vector: Any) -> Any:
            return _shuffle(builder, vector, (1, 2, 0, 3))

        u, v = values
        return turned(builder.fsub(builder.fmul(u, turned(v)), builder.fmul(turned(u), v)))

    return VEC3(VEC3, VEC3), emit


class _Dot(Protocol):
    def __call__(self, a: _Vector, b: _Vector, /) -> float: ...


_define_operators()
vec3: Callable[[float, float, float], Vec3] = intrinsic(_vec3)
spatial: Callable[[Vec3, Vec3], Spatial] = intrinsic(_spatial)
dot: _Dot = intrinsic(_dot)
cross: Callable[[Vec3, Vec3], Vec3] = intrinsic(_cross)

# Matrices are tuples of columns.
Mat3 = tuple[Vec3, Vec3, Vec3]
Mat6 = tuple[Spatial, Spatial, Spatial, Spatial, Spatial, Spatial]
