"""Parts of the tick that are compiled on their own, and called by address. A scene compiles what it uses."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic


def _emit_call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    records = list(signature.args[1:])
    kind = context.call_conv.get_function_type(types.none, records)
    function = builder.inttoptr(values[0], ir.PointerType(kind))
    status, _ = context.call_conv.call_function(builder, function, types.none, records, values[1:])
    with builder.if_then(status.is_error, likely=False):
        context.call_conv.return_status_propagate(builder, status)
    return context.get_dummy_value()


def _run_stage(typing: Any, address: Any, record: Any) -> Any:
    return types.none(types.int64, record), _emit_call


def _run_on_two(typing: Any, address: Any, first: Any, second: Any) -> Any:
    """A record is passed by address, so a contact model may see the workspace as its own subclass."""
    return types.none(types.int64, first, second), _emit_call


run_stage: Callable[[int, object], None] = intrinsic(_run_stage)
run_contact_model: Callable[[int, object, object], None] = intrinsic(_run_on_two)
run_sensor: Callable[[int, object, object], None] = intrinsic(_run_on_two)
