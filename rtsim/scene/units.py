"""The unit of each signal."""

from rtsim.protocol.sensors import ERROR
from rtsim.scene.models import Scene
from rtsim.scene.signals import ANGLES, Signal, select_signals

_UNITS = {
    "m": ("position", "height", "distance", "framepos"),
    "m/s": ("velocity", "framelinvel", "velocimeter"),
    "m/s²": ("accel", "accelerometer"),
    "rad": ("angle", *ANGLES),
    "rad/s": ("angular_velocity", "gyro", "frameangvel"),
    "N": ("force", "contact_force"),
    "N m": ("torque",),
    "s": ("lateness", "step", "round_trip"),
    "count": ("contacts", "overruns"),
    "ratio": ("command_success", "real_time_factor", "framequat", "framexaxis", "frameyaxis", "framezaxis"),
}
_OF_QUANTITY = {quantity: unit for unit, quantities in _UNITS.items() for quantity in quantities}
_OF_JOINTS = {"q": ("rad", "m"), "dq": ("rad/s", "m/s"), "tau": ("N m", "N"), "temperature": ("°C", "°C")}
_JOINT_GAUGES = {"jointpos": "q", "jointvel": "dq", "jointactuatorfrc": "tau"}


class Units:
    """Only a scene tells a joint that turns from one that slides. Without one, a joint has both units."""

    def __init__(self, scene: Scene | None) -> None:
        self._scene = scene
        models = scene.models if scene else ()
        self._slides = {
            (model.spec.name, link.joint.name): link.joint.kind == "prismatic"
            for model in models
            for link in model.mechanism.links
            if link.joint
        }
        self._gauges = {
            (model.spec.name, gauge.name): gauge
            for model in models
            for gauge in getattr(model.spec, "gauge", ())
        }

    def of_joint(self, owner: str, quantity: str, joint: str) -> str:
        """`quantity` is q, dq, tau or temperature."""
        units, slides = _OF_JOINTS[quantity], self._slides.get((owner, joint))
        return " or ".join(dict.fromkeys(units)) if slides is None else units[slides]

    def of(self, signal: Signal) -> str:
        """Empty for what only its device knows the unit of, such as an input."""
        if signal.group == ERROR:
            return "code"
        if signal.group in _OF_JOINTS:
            return self.of_joint(signal.owner, signal.group, signal.item)
        gauge = self._gauges.get((signal.owner, signal.item))
        if gauge is None or (signal.group, signal.quantity) != ("gauge", "value"):
            return _OF_QUANTITY.get(signal.quantity, "")
        if gauge.quantity in _JOINT_GAUGES:
            return self.of_joint(signal.owner, _JOINT_GAUGES[gauge.quantity], gauge.of)
        return _OF_QUANTITY[gauge.quantity]

    def of_checks(self) -> dict[str, str]:
        """By the name of each signal that a check watches, and by each check's own pattern."""
        found: dict[str, str] = {}
        for spec, signals in select_signals(self._scene) if self._scene else ():
            units = {signal.name: self.of(signal) for signal in signals}
            found |= {spec.signal: " or ".join(dict.fromkeys(units.values()))} | units
        return found


def labelled(name: str, unit: str) -> str:
    """As an axis or a column is named."""
    return f"{name}, {unit}" if unit else name
