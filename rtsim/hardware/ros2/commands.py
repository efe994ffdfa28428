"""A JointState of commands, as rows of tau, q, dq, kp and kd."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from rtsim.base.arrays import Array
from rtsim.hardware.ros2.cdr import JointState
from rtsim.hardware.ros2.settings import INTERFACES
from rtsim.scene.models import SceneModel

_TAU, _Q, _DQ, _KP, _KD = range(5)
# Of one interface: which of its numbers are for driven joints, their columns, and which do not take it.
_Layout = tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.bool_]]


class RejectedError(Exception):
    def __init__(self, cause: str, detail: str = "") -> None:
        self.cause, self.detail = cause, detail


class Commands:
    """Each joint's last command. A message may name any of the joints, and several nodes may send them.

    `declared` lists the joints of each interface, if that is known.
    """

    def __init__(self, model: SceneModel, declared: Mapping[str, Sequence[str]] | None) -> None:
        count = model.visible
        self.names = tuple(joint.name for joint in model.joints[:count])
        self._columns = {name: column for column, name in enumerate(self.names)}
        self._known = {joint.name for joint in model.joints} | {
            link.joint.name for link in model.mechanism.links if link.joint
        }
        self._declared = [None if declared is None else set(declared.get(key, ())) for key in INTERFACES]
        self._kp, self._kd, self._safe_kp, self._safe_kd = (
            model.by_joint(key)[:count] for key in ("hold_kp", "hold_kd", "safe_kp", "safe_kd")
        )
        self.rows = np.zeros((5, count))
        self._ages = np.full(count, np.nan)  # of each joint's command, while it has one
        self._claimed = np.zeros((len(INTERFACES), count), bool)
        self._layout: tuple[object, list[_Layout]] = None, []

    def hold(self, q: Array) -> None:
        """Forget all commands, and hold each joint there until it gets one."""
        self.rows[:] = 0.0
        self.rows[_Q], self.rows[_KP], self.rows[_KD] = q, self._kp, self._kd
        self._ages[:] = np.nan

    def unclaim(self) -> None:
        """The next node may leave other interfaces unused."""
        self._claimed[:] = False

    def _owners(self, names: Sequence[str], interface: int, length: int) -> list[str]:
        """The joint of each number. ros2_control names every joint, but fills only their own interfaces."""
        declared = self._declared[interface]
        if length in (0, len(names)):
            return list(names[:length])
        owners = [name for name in names if name in (self._columns if declared is None else declared)]
        if len(owners) != length:
            raise RejectedError("length", f"{length} of {INTERFACES[interface]} for {len(names)} names")
        return owners

    def _lay_out(self, message: JointState) -> list[_Layout]:
        key = message.names, [len(array) for array in message.arrays]
        if key != self._layout[0]:
            if unknown := [name for name in message.names if name not in self._known]:
                raise RejectedError("name", f"it has no joint {unknown[0][:100]!r}")
            if len(set(message.names)) != len(message.names):
                raise RejectedError("name", "a joint is named twice")
            layout: list[_Layout] = []
            for interface, (length, declared) in enumerate(zip(key[1], self._declared, strict=True)):
                owners = self._owners(message.names, interface, length)
                used = [index for index, name in enumerate(owners) if name in self._columns]
                columns = [self._columns[owners[index]] for index in used]
                is_spare = [declared is not None and owners[index] not in declared for index in used]
                layout.append((np.array(used, np.intp), np.array(columns, np.intp), np.array(is_spare, bool)))
            self._layout = key, layout
        return self._layout[1]

    def take(self, message: JointState) -> set[str]:
        """Change `rows`, or raise and change nothing. Return the causes for which numbers were left out."""
        targets, oddities = np.full(self._claimed.shape, np.nan), set[str]()
        for row, claimed, array, (used, columns, is_spare) in zip(
            targets, self._claimed, message.arrays, self._lay_out(message), strict=True
        ):
            row[columns] = values = array[used]
            if not np.isfinite(values).all():
                # ros2_control sends NaN for an interface that no controller has claimed.
                is_nan = np.isnan(values)
                is_unclaimed = (is_spare | is_nan.all()) & ~claimed[columns]
                if np.isinf(values).any() or (is_nan & ~is_unclaimed).any():
                    raise RejectedError("invalid" if np.isinf(values).any() else "nan")
                if not is_spare[is_nan].all():
                    oddities.add("unclaimed")
            if is_spare.any():
                if np.nan_to_num(values[is_spare]).any():  # a node may fill an array up with zeros
                    oddities.add("spare")
                row[columns[is_spare]] = np.nan
        given = ~np.isnan(targets)
        named = given.any(axis=0)
        if not named.any():
            raise RejectedError("interface" if "spare" in oddities else "empty")
        q, dq, tau = np.where(given, targets, 0.0)
        np.copyto(self.rows, (tau, q, dq, self._kp * given[0], self._kd * (given[0] | given[1])), where=named)
        self._claimed |= given
        self._ages[named] = 0.0
        return oddities

    def age(self, seconds: float) -> None:
        self._ages += seconds

    def stop_forgotten(self, watchdog: float, q: Array) -> list[str]:
        """Give the safe gains to joints whose node fell silent while another one fed the watchdog.

        A position, such as a gripper's, may stand. Return the names of the others.
        """
        if not (is_old := self._ages > watchdog).any():
            return []
        stands = (self.rows[_KP] > 0) & (self.rows[_TAU] == 0) & (self.rows[_DQ] == 0)
        forgotten = np.flatnonzero(is_old & ~stands)
        self.rows[:, forgotten] = np.array([0 * q, q, 0 * q, self._safe_kp, self._safe_kd])[:, forgotten]
        self._ages[is_old] = np.nan
        return [self.names[column] for column in forgotten]
