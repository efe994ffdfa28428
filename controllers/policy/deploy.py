"""The table `deploy`, which takes the settings from a deploy.yaml of Unitree's unitree_rl_lab."""

from pathlib import Path
from typing import Annotated, Any

import msgspec

import rtsim

from ..base import Number

Table = dict[str, Any]

MAX_BYTES = 1 << 20
UNBOUNDED = 1e9  # the largest number that a config takes
TERMS = {
    "base_lin_vel": "base_velocity",
    "base_ang_vel": "gyro",
    "projected_gravity": "gravity",
    "velocity_commands": "velocity",
    "joint_pos_rel": "q",
    "joint_vel_rel": "dq",
    "last_action": "actions",
    "gait_phase": "phase",
    "height_scan": "height_scan",
}
SCAN_OFFSET = 0.5  # m: what Isaac Lab subtracts from a scan unless it is told otherwise


class Deploy(msgspec.Struct, forbid_unknown_fields=True):
    file: str
    motors: list[str]  # the joints' names, in the order of the vendor's SDK
    terms: dict[str, Table] = {}  # by the file's name for an observation: keys to add to its term


class _Action(msgspec.Struct, forbid_unknown_fields=True):
    scale: list[Number]
    offset: list[Number]
    clip: list[tuple[float, float]] | None = None
    joint_names: list[str] | str | None = None
    joint_ids: list[int] | None = None


class _Observed(msgspec.Struct, forbid_unknown_fields=True):
    params: Table = {}
    clip: tuple[float, float] | None = None
    scale: list[Number] | None = None
    history_length: Annotated[int, msgspec.Meta(ge=0)] = 1


class _Ranges(msgspec.Struct):
    lin_vel_x: tuple[float, float]
    lin_vel_y: tuple[float, float]
    ang_vel_z: tuple[float, float]


class _Command(msgspec.Struct):
    ranges: _Ranges


class _Commands(msgspec.Struct):
    base_velocity: _Command | None = None


class _File(msgspec.Struct, forbid_unknown_fields=True):
    """The gains are in the order of the motors, and all other lists in the policy's."""

    joint_ids_map: list[Annotated[int, msgspec.Meta(ge=0)]]  # the motor of each of the policy's joints
    step_dt: float
    stiffness: list[Number]
    damping: list[Number]
    default_joint_pos: list[Number]
    actions: dict[str, _Action]
    observations: dict[str, _Observed | bool]
    commands: _Commands | None = None


def expand(keys: Table, folder: Path) -> Table:
    """A config file's keys, with `deploy` replaced by those that it stands for."""
    if "deploy" not in keys:
        return keys
    try:
        deploy = msgspec.convert(keys["deploy"], Deploy)
    except msgspec.ValidationError as error:
        raise rtsim.Error(f"`deploy` must be a table with `file` and `motors`: {error}") from None
    path = folder / deploy.file
    try:
        given = _settings(msgspec.convert(_read_yaml(path), _File), deploy)
    except ValueError as error:
        raise rtsim.Error(f"{path}: {error}") from None
    if twice := [key for key in given if key in keys]:
        raise rtsim.Error(f"{path} already gives {', '.join(twice)}; remove that from the config file")
    return {key: value for key, value in keys.items() if key != "deploy"} | given


def _read_yaml(path: Path) -> object:
    try:
        import yaml
    except ImportError:
        raise rtsim.Error("`deploy` needs PyYAML: pip install 'rtsim[policy]'") from None

    class Loader(yaml.SafeLoader):  # type: ignore[misc]
        """The exporter leaves two of Python's own types in the file. No other is built."""

    def whole_slice(loader: Loader, node: Any) -> None:
        if any(part is not None for part in loader.construct_sequence(node)):
            raise ValueError("a slice of the joints cannot be read; list their numbers")

    Loader.add_constructor("tag:yaml.org,2002:python/object/apply:builtins.slice", whole_slice)
    Loader.add_constructor("tag:yaml.org,2002:python/tuple", Loader.construct_yaml_seq)
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError("larger than the limit of 1 MiB")
        with path.open("rb") as file:
            return yaml.load(file, Loader)
    except OSError as error:
        raise ValueError(f"cannot read it: {error.strerror}") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"not valid YAML: {' '.join(str(error).split())}") from None


def _settings(file: _File, deploy: Deploy) -> Table:
    motors, count = file.joint_ids_map, len(file.stiffness)
    if len(deploy.motors) != count:
        raise ValueError(f"it has gains for {count} motors, but `motors` has {len(deploy.motors)} names")
    if len(file.damping) != count or max(motors, default=0) >= count:
        raise ValueError("`stiffness` and `damping` must each cover the motors of `joint_ids_map`")
    action = file.actions.get("JointPositionAction")
    if action is None or len(file.actions) > 1:
        raise ValueError(f"the one action must be JointPositionAction, not {', '.join(file.actions)}")
    if action.joint_ids not in (None, list(range(len(motors)))) or len(action.scale) != len(motors):
        raise ValueError(
            "the action must drive all joints in order; write this policy's config without `deploy`"
        )
    keys = {
        "joints": [deploy.motors[motor] for motor in motors],
        "kp": [file.stiffness[motor] for motor in motors],
        "kd": [file.damping[motor] for motor in motors],
        "rest": file.default_joint_pos,
        "period": file.step_dt,
        "action_scale": action.scale,
        "action_offset": action.offset,
    }
    if action.clip is not None:
        keys["clip_targets"] = _bounds(action.clip)
    if file.commands is not None and (command := file.commands.base_velocity) is not None:
        keys["clip_velocity"] = _bounds(list(msgspec.structs.astuple(command.ranges)))
    return keys | _observation(file.observations, deploy.terms)


def _finite(pair: tuple[float, float]) -> list[float]:
    return [min(max(value, -UNBOUNDED), UNBOUNDED) for value in pair]


def _bounds(pairs: list[tuple[float, float]]) -> Table:
    return {"min": [_finite(pair)[0] for pair in pairs], "max": [_finite(pair)[1] for pair in pairs]}


def _observation(entries: dict[str, _Observed | bool], additions: dict[str, Table]) -> Table:
    if stray := [name for name in additions if name not in entries]:
        raise ValueError(
            f"no observation {', '.join(stray)}, which `terms` names; it has {', '.join(entries)}"
        )
    # Each switch stands among the terms. `scale_first` holds for those after it.
    switches = {"scale_first": False, "use_gym_history": False}
    terms = []
    for name, entry in entries.items():
        if isinstance(entry, bool):
            if name not in switches:
                raise ValueError(f"unknown switch {name} among the observations")
            switches[name] = entry
            continue
        added = additions.get(name, {})
        term = {} if "term" in added else _term(name, entry.params)
        term |= {"history": max(entry.history_length, 1), "scale_first": switches["scale_first"]}
        if entry.scale is not None:
            term["scale"] = entry.scale
        if entry.clip is not None:
            term["clip"] = _finite(entry.clip)
        terms.append(term | added)
    by = "frame" if switches["use_gym_history"] else "term"
    return {"observation": terms, "history": {"by": by, "length": terms[0]["history"] if terms else 1}}


def _term(name: str, params: Table) -> Table:
    """The term that an observation of Isaac Lab is. A parameter that might change its values is refused."""
    advice = f"say which `term` it is, in `deploy.terms.{name}`"
    if name not in TERMS:
        raise ValueError(f"the observation {name} is none of {', '.join(TERMS)}; {advice}")
    term: Table = {"term": TERMS[name]}
    if name == "height_scan":
        term["offset"] = SCAN_OFFSET
    for key, value in params.items():
        match TERMS[name], key, value:
            case ("phase", "period", _) | ("height_scan", "offset", _):
                term[key] = value
            case "q" | "dq", "asset_cfg", {"joint_ids": list(joints)}:
                term["pick"] = joints
            case "q" | "dq", "asset_cfg", dict() if not value.get("joint_ids") and not value.get(
                "joint_names"
            ):
                pass
            case ("velocity", "command_name", "base_velocity") | ("height_scan", "sensor_cfg", _):
                pass
            case _:
                raise ValueError(f"the parameter {key} of the observation {name} is not understood; {advice}")
    return term
