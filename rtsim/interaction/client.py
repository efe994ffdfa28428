"""A program's side of the interaction channel."""

import itertools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Self

import msgspec
from numpy.typing import ArrayLike

from rtsim.base.errors import UsageError
from rtsim.interaction import packets
from rtsim.interaction.decoding import WorldDecoder
from rtsim.interaction.frames import Frame, robot_frame
from rtsim.interaction.line import Line, find_channel
from rtsim.interaction.packets import Reaction
from rtsim.protocol.dealer import KeyFile, client_keys
from rtsim.protocol.endpoints import choose_endpoint
from rtsim.protocol.manifest import Manifest

if TYPE_CHECKING:
    from rtsim.base.embedded import Files


def attach(
    endpoint: str | None = None,
    *,
    timeout: float = 5.0,
    hold: float = 1.0,
    key: KeyFile = None,
    robot_key: KeyFile = None,
) -> "Attachment":
    """Attach to a run that is going on, to watch it and act on it.

    `endpoint` is a robot's, or that of the interaction channel itself. `timeout` is how many seconds any
    answer may take. After `hold` seconds without a call, the run lets go of this program's hands and of the
    remote. The default endpoint and the keys are as for `rtsim.connect`.
    """
    line = find_channel(choose_endpoint(endpoint), client_keys(key, robot_key), timeout)
    try:
        return Attachment(
            line, line.ask(packets.Welcome, packets.Hello, protocol=packets.PROTOCOL, timeout=hold)
        )
    except BaseException:
        line.close()
        raise


class Attachment:
    """A connection to a run's interaction channel. Make one with `attach`; any thread may use it.

    An action that the run refuses raises rtsim.UsageError. A run that is not interactive refuses all but
    `stop`. Once the run has ended, or does not answer, any call raises rtsim.Error, and `ended` tells which.
    """

    def __init__(self, line: Line, welcome: packets.Welcome) -> None:
        self._line, self._files = line, welcome.files
        self.endpoint = line.endpoint
        self.manifest = msgspec.convert(welcome.manifest, Manifest)  # dt, and the names of everything
        self._scene_path = welcome.scene  # on the run's machine; on hardware, that of --scene
        self.actions = frozenset(welcome.actions)  # the types of action that this run accepts
        self.gantries = welcome.gantries  # the robots that have one
        self._decoder = None if welcome.layout is None else WorldDecoder(welcome.layout, self.manifest)
        self._hands = itertools.count()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Disconnect, and let go of all hands and the remote. Faults, the speed and a pause stay."""
        self._line.close()

    @property
    def ended(self) -> bool:
        """Whether the run has said bye."""
        return self._line.ended

    def _fetch_files(self) -> "Files":
        """The files that the scene was loaded from, for the view."""
        from rtsim.base.embedded import Files

        answers, *contents = (self._line.fetch(index, size) for index, (_, size) in enumerate(self._files))
        paths = [path for path, _ in self._files[1:]]
        return Files(dict(zip(paths, contents, strict=True)), msgspec.json.decode(answers))

    def _history(self, since: int) -> packets.History:
        """For the view, which has had so many notes."""
        return self._line.ask(packets.History, packets.Recall, since=since)

    def frame(self) -> Frame:
        """Ask for the run's present state: its timing, its robots and, if simulated, its world."""
        raw = self._line.ask(packets.RawFrame, packets.Look)
        robots = zip(self.manifest.robots, raw.robots, strict=True)
        world = None if raw.world is None or self._decoder is None else self._decoder(raw.world)
        return Frame(raw.health, {r.name: robot_frame(state) for r, state in robots}, dict(raw.faults), world)

    def push(
        self,
        model: str,
        force: ArrayLike = packets.ZERO,
        *,
        torque: ArrayLike = packets.ZERO,
        link: str | None = None,
        position: ArrayLike | None = None,
        duration: float = 0.1,
    ) -> int:
        """Push a link of `model` for `duration` seconds, and return a number for `stop_fault`.

        `force` and `torque` are in world axes. `link` is the root by default. `position` is in the link's
        frame, and is its centre of mass by default.
        """
        keys = {"force": force, "torque": torque, "link": link, "position": position, "duration": duration}
        return self._act(packets.Push, model=model, **keys)

    def grab(
        self,
        model: str,
        *,
        link: str | None = None,
        position: ArrayLike | None = None,
        stiffness: float | None = None,
        damping: float | None = None,
        angular_stiffness: float | None = None,
        angular_damping: float | None = None,
        max_force: float | None = None,
        feel: bool = True,
    ) -> "Hand":
        """Tie a six-axis spring to `position` in the link's frame. The hand starts where that point is.

        The defaults follow the model's mass. Without `feel`, no reactions are sent.
        """
        spring = {"stiffness": stiffness, "damping": damping, "max_force": max_force}
        angular = {"angular_stiffness": angular_stiffness, "angular_damping": angular_damping}
        return self._hand(
            packets.Grab, model=model, link=link, position=position, feel=feel, **spring, **angular
        )

    def probe(
        self,
        position: ArrayLike,
        *,
        radius: float = 0.01,
        stiffness: float = 1000.0,
        max_force: float = 500.0,
        feel: bool = True,
    ) -> "Hand":
        """Put a smooth sphere at `position` in the world. It follows the hand, but enters no shape."""
        keys = {"radius": radius, "stiffness": stiffness, "max_force": max_force}
        return self._hand(packets.Probe, position=position, feel=feel, **keys)

    def gantry(self, lift: float, *, robot: str | None = None, duration: float = 1.0) -> None:
        """Move the gantry's hook to `lift` metres above where it began, and drop the scene's later moves."""
        self._act(packets.Gantry, lift=lift, robot=robot, duration=duration)

    def start_fault(self, /, kind: str, **keys: object) -> int:
        """Start a fault, and return its number. `keys` are those of a [[fault]] table, timed from now."""
        return self._act(packets.StartFault, fault={"kind": kind, **keys})

    def stop_fault(self, number: int) -> None:
        """End a fault or a push for good. The scene's own faults are numbered from 0."""
        self._act(packets.StopFault, number=number)

    def remote(
        self,
        axes: Mapping[str, float] | None = None,
        buttons: Sequence[str] = (),
        *,
        robot: str | None = None,
    ) -> None:
        """Hold these sticks and buttons of the remote, and let go of all others."""
        self._act(packets.Remote, axes=dict(axes or {}), buttons=buttons, robot=robot)

    def pause(self) -> None:
        """Stop simulated time until `resume` or `step`. No watchdog runs meanwhile."""
        self._act(packets.Pause)

    def resume(self) -> None:
        """End a pause."""
        self._act(packets.Resume)

    def step(self, ticks: int = 1) -> None:
        """Run this many ticks and then pause. It returns at once."""
        self._act(packets.Step, ticks=ticks)

    def set_speed(self, speed: float) -> None:
        """Run this many simulated seconds in each second of the wall clock, from 0.01 to 100."""
        self._act(packets.Speed, speed=speed)

    def reset(self) -> None:
        """Begin a new episode from the scene's start. All hands let go."""
        self._act(packets.Reset)

    def stop(self, robot: str | None = None) -> None:
        """Latch a robot in safe mode, as an operator does. By default it stops every robot."""
        self._act(packets.Stop, robot=robot)

    def rearm(self, robot: str | None = None) -> None:
        """Release a latched safe mode, so that a controller can take over. By default, for every robot."""
        self._act(packets.Rearm, robot=robot)

    def _act(self, kind: type[packets.Request], /, **keys: object) -> int:
        return self._line.ask(packets.Done, kind, **keys).number or 0

    def _hand(self, kind: type[packets.Request], /, **keys: object) -> "Hand":
        number = next(self._hands)
        self._line.take_hold(number, kind, keys)
        return Hand(self._line, number, feels=bool(keys["feel"]))


class Hand:
    """A point that this program moves, made by `grab` or `probe`.

    As a context manager, it lets go at the end.
    """

    def __init__(self, line: Line, number: int, *, feels: bool) -> None:
        self._line, self._number, self._feels = line, number, feels

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    @property
    def holds(self) -> bool:
        """False once it is known to have let go: by `release`, after silence, at a reset or at the end."""
        return self._line.holds(self._number)

    def move(
        self,
        position: ArrayLike,
        orientation: ArrayLike | None = None,
        *,
        velocity: ArrayLike = packets.ZERO,
        angular_velocity: ArrayLike = packets.ZERO,
    ) -> None:
        """Move the hand to `position` in the world, without waiting for an answer.

        `orientation` is the one that the held link should take. The hand goes on at the given velocities for
        20 ms, which bridges a late packet. A hand that has let go ignores this.
        """
        keys = {"orientation": orientation, "velocity": velocity, "angular_velocity": angular_velocity}
        if self.holds:
            self._line.tell(packets.Move, hand=self._number, position=position, **keys)

    def reaction(self) -> Reaction | None:
        """Wait for a step that has not been read yet, and return what the hand felt in the newest.

        Returns None if the hand has let go.
        """
        if not self._feels:
            raise UsageError("this hand was made with feel=False")
        return self._line.reaction(self._number)

    def release(self) -> None:
        """Let go. It is safe to call this again."""
        self._line.release(self._number)
