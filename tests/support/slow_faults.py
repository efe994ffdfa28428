"""Faults and the gantry's moves in plain Python: the oracle for the compiled stage."""

import math

import numpy as np

from rtsim.compiler.records import pointer_to
from rtsim.kernels.collision.records import GROUND_SURFACE, NONE
from rtsim.kernels.devices import OFFSET, SPIKE, STUCK, Corruption, Load
from rtsim.mechanism.tree import Inertia, combined
from rtsim.scene.faults import effects as e
from rtsim.scene.faults.kinds import report_faults
from rtsim.scene.schedule import NEVER, Schedule, stream, ticks
from rtsim.sim.layout.trees import inertia_fields

CORRUPTIONS = {"stuck": STUCK, "offset": OFFSET, "spike": SPIKE}


class SlowGantry:
    """`band` has the constants of its load."""

    def __init__(self, spec, band, dt):
        self.band, self.dt, self.corners = band, dt, [(0, spec.lift)]
        self.release = NEVER if spec.release is None else ticks(spec.release, dt)
        for move in spec.move:
            begin = max(ticks(move.time, dt), self.corners[-1][0])
            end = begin + max(ticks(move.duration, dt), 1)
            self.corners += [(begin, self.corners[-1][1]), (end, move.lift)]
        self.corners.append((NEVER, self.corners[-1][1]))

    def leg(self, tick):
        at = next(index for index, (corner, _) in enumerate(self.corners) if corner > tick)
        (begin, lift), (end, next_lift) = self.corners[at - 1 : at + 1]
        return begin, lift, (next_lift - lift) / ((end - begin) * self.dt)

    def lift(self, tick):
        begin, lift, speed = self.leg(tick)
        return lift + speed * (tick - begin) * self.dt

    def move(self, tick, lift, duration):
        end = tick + max(ticks(duration, self.dt), 1)
        self.corners = [(tick, self.lift(tick)), (end, lift), (NEVER, lift)]

    def loads(self, tick):
        begin, lift, speed = self.leg(tick)
        keys = ("tree", "body", "link", "point", "length", "stiffness", "damping")
        motion = {"hook": self.band["hook"] + [0.0, 0.0, lift], "hook_speed": speed, "start": begin}
        return [{key: self.band[key] for key in keys} | motion] if tick < self.release else []


class SlowFaults:
    """It sets every record afresh in `act`. The engine's own scene must have no faults and no gantry."""

    def __init__(self, engine, seed, gantry):
        self.engine, self.arrays, self.seed, self.gantry = engine, engine.arrays, seed, gantry
        self.trees = {tree.model.spec.name: tree for tree in engine.layout.trees}
        self.surfaces, self.friction = (
            self.arrays["surfaces"].copy(),
            self.arrays["joints"]["friction"].copy(),
        )
        self.faults, self.stuck, self.kept, self.acting = {}, {}, {}, {}

    @property
    def tick(self):
        return int(self.engine.world["tick"])

    def add(self, number, fault):
        """Its times count from the start of the run."""
        schedule = Schedule(fault, self.engine.dt, self.seed, number)
        self.faults[number] = fault, schedule
        if isinstance(fault.effect(schedule), e.MotorStrength):
            self.engine.commit(self.engine.use_motors())

    def stop(self, number):
        self.faults[number][1].stop(self.tick)

    def report(self, count):
        return report_faults([self.faults[number] for number in range(count)], self.tick)

    def act(self):
        self.acting = {
            (number, schedule.window.number, fault.kind): fault.effect(schedule)
            for number, (fault, schedule) in self.faults.items()
            if schedule.is_active(self.tick)
        }
        for setter in (self.set_loads, self.set_masses, self.set_surfaces, self.set_motors, self.set_sensors):
            setter()

    def of_type(self, kind):
        return [effect for effect in self.acting.values() if type(effect) is kind]

    def point_at(self, name, array):
        self.engine.world[name], self.kept[name] = pointer_to(array), array

    def point(self, effect):
        member = self.trees[effect.model].members[effect.link]
        given = member.link.inertia.center if effect.position is None else np.array(effect.position)
        return member.frame.place(given)

    def joints(self, robot, names):
        return [self.trees[robot].joints[name] for name in names]

    def set_loads(self):
        pushes = [
            self.trees[push.model].place_fields(push.link)
            | {"point": self.point(push), "force": push.force, "torque": push.torque}
            for push in self.of_type(e.Wrench)
        ]
        self.point_at(
            "loads", self.engine.layout.builder.table_of(Load, self.gantry.loads(self.tick) + pushes)
        )

    def set_masses(self):
        for name, tree in self.trees.items():
            added = [
                (tree.members[each.link], Inertia(each.mass, self.point(each)))
                for each in self.of_type(e.PointMass)
                if each.model == name
            ]
            for index, body in enumerate(tree.bodies):
                own = [mass for member, mass in added if member.body == index]
                self.weigh("bodies", tree.first_body + index, body.inertia, own)
            for sensor, (holder, bare) in tree.sensed_parts.items():
                carried = [
                    mass
                    for member, mass in added
                    if member.body == holder.body and holder.index <= member.index < holder.end
                ]
                self.weigh("force_sensors", sensor, bare, carried)

    def weigh(self, table, index, bare, payloads):
        for name, value in inertia_fields(combined([bare, *payloads]) if payloads else bare).items():
            self.arrays[table][index][name] = value

    def set_surfaces(self):
        surfaces = self.arrays["surfaces"]
        surfaces[:] = self.surfaces
        for change in self.of_type(e.SurfaceFriction):
            which = [GROUND_SURFACE] if change.model is None else self.trees[change.model].surfaces
            surfaces["static"][which], surfaces["material"][which] = change.static, NONE
            surfaces["kinetic"][which] = math.inf if change.kinetic is None else change.kinetic

    def set_motors(self):
        strength, friction = self.arrays["motors"]["strength"], self.arrays["joints"]["friction"]
        strength[:], friction[:] = 1.0, self.friction
        for lock in self.of_type(e.JointLock):
            friction[self.joints(lock.robot, lock.joints)] = 1e6
        for change in self.of_type(e.MotorStrength):
            strength[self.joints(change.robot, change.joints)] *= change.share
        self.point_at("friction_loss_joints", np.flatnonzero(friction))

    def set_sensors(self):
        entries = []
        for key, error in self.acting.items():
            if isinstance(error, e.SensorError):
                indices = self.readings(error)
                stuck = self.stuck.setdefault(key, self.arrays["measured"][indices])
                values = np.broadcast_to(stuck if error.how == "stuck" else error.value, len(indices))
                fields = {"kind": CORRUPTIONS[error.how], "chance": error.chance}
                for index, value in zip(indices, values, strict=True):
                    entries.append(
                        fields | {"index": index, "value": value, "stream": stream(self.seed, key[0], index)}
                    )
        entries.sort(key=lambda fields: fields["kind"] == STUCK)
        self.point_at("corruptions", self.engine.layout.builder.table_of(Corruption, entries))

    def readings(self, error):
        tree, of = self.trees[error.robot], self.engine.layout.devices.readings_of
        return [at for name in error.sensors for at in of(tree, error.sensor_kind, name, error.channel)]
