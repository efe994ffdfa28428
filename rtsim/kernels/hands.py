"""Hands. Their springs are loads under backward Euler, so no stiffness upsets a light link."""

import math

from rtsim.compiler.jit import exact, inline, kernel
from rtsim.compiler.records import Array
from rtsim.compiler.simd import Vec3, cross, dot, spatial, vec3
from rtsim.kernels import hand_records as h
from rtsim.kernels.algebra import (
    apply3,
    identity3,
    norm,
    product3,
    velocity_at,
    wrench_of,
    write3,
    zero3,
    zero6,
)
from rtsim.kernels.hand_records import SimulatedHand
from rtsim.kernels.probe import place_probe
from rtsim.kernels.rotation import from_matrix, turned
from rtsim.kernels.world import NONE, World


@inline
def _read3(array: Array[float], start: int) -> Vec3:
    return vec3(array[start], array[start + 1], array[start + 2])


@inline
def _speed(hand: SimulatedHand, start: int) -> Vec3:
    return _read3(hand.goal, start) if hand.goal[h.COASTING] > 0.0 else zero3()


@inline
def _turn_to_goal(w: World, hand: SimulatedHand) -> Vec3:
    """As a rotation vector, the short way round."""
    now_w, now_v = from_matrix(product3(w.bodies[hand.body].rotation, hand.frame))
    goal_w, goal_v = hand.goal[h.TURN], _read3(hand.goal, h.TURN + 1)
    scalar, vector = (
        goal_w * now_w + dot(goal_v, now_v),
        goal_v * now_w - now_v * goal_w - cross(goal_v, now_v),
    )
    size = norm(vector)
    return vector * (math.copysign(2.0 * math.atan2(size, abs(scalar)), scalar) / max(size, 1e-300))


@kernel
def _plan_spring(w: World, hand: SimulatedHand) -> None:
    body, dt, axes = w.bodies[hand.body], w.dt, identity3()
    point = body.position + apply3(body.rotation, hand.point)
    drag, angular_drag = (
        hand.damping + dt * hand.stiffness,
        hand.angular_damping + dt * hand.angular_stiffness,
    )
    force = (_read3(hand.goal, h.TARGET) - w.trees[body.tree].position - point) * hand.stiffness
    force += (_speed(hand, h.VELOCITY) - velocity_at(body.twist, point)) * drag
    share = hand.max_force / max(norm(force), hand.max_force)
    torque = _turn_to_goal(w, hand) * hand.angular_stiffness
    torque += (_speed(hand, h.SPIN) - body.twist.angular) * angular_drag
    for k in range(3):
        pull, twist = w.loads[hand.first_load + k], w.loads[hand.first_load + 3 + k]
        along, about = wrench_of(axes[k], point), spatial(axes[k], zero3())
        pull.wrench, pull.brace = along * (share * dot(force, axes[k])), along * math.sqrt(share * dt * drag)
        twist.wrench, twist.brace = about * dot(torque, axes[k]), about * math.sqrt(dt * angular_drag)


@kernel
def _plan_probe(w: World, hand: SimulatedHand) -> None:
    position = place_probe(w, hand, _read3(hand.felt, h.POSITION), _read3(hand.goal, h.TARGET))
    write3(hand.felt, h.POSITION, position)
    planes, total, max_depth = hand.planes[: hand.plane_count], 0.0, 0.0
    hand.body = NONE
    for plane in planes:
        total += plane.depth
        if plane.depth > max_depth:
            hand.body, hand.link, max_depth = plane.body, plane.link, plane.depth
    stiffness = min(hand.stiffness, hand.max_force / max(total, 1e-300))
    loads, count = w.loads[hand.first_load : hand.first_load + h.LOADS_PER_HAND], 0
    for load in loads:
        load.body, load.wrench = NONE, zero6()
    for plane in planes:
        depth, point, brace = plane.depth, position, 0.0
        if depth > 0.0 and plane.body != NONE:
            body = w.bodies[plane.body]
            point = position - w.trees[body.tree].position
            if body.last_dof != NONE:
                depth += w.dt * dot(plane.normal, velocity_at(body.twist, point) - _speed(hand, h.VELOCITY))
                brace = w.dt * math.sqrt(stiffness)
        if depth > 0.0 and count < len(loads):
            load, inward = loads[count], wrench_of(-plane.normal, point)
            load.body, load.link = plane.body, plane.link
            load.wrench, load.brace = inward * (stiffness * depth), inward * brace
            count += 1


def plan_hands(w: World) -> None:
    for hand in w.hands:
        if hand.first_load == NONE:
            continue
        if hand.is_probe:
            _plan_probe(w, hand)
        else:
            _plan_spring(w, hand)


@inline
def _write_turn(array: Array[float], start: int, turn: tuple[float, Vec3]) -> None:
    array[start] = turn[0]
    write3(array, start + 1, turn[1])


@inline
def _given_or(given: float, default: float) -> float:
    return default if math.isnan(given) else given


@exact
def _suit_spring(w: World, hand: SimulatedHand) -> None:
    """To the mass that is held. The damping is sqrt(2 m kp), and likewise for turning: 0.707 of critical."""
    tree, mass, square = w.trees[w.bodies[hand.body].tree], 0.0, hand.gyration * hand.gyration
    for body in w.bodies[tree.first_body : tree.end_body]:
        if body.last_dof != NONE:
            mass += body.mass
    mass = max(mass, h.MIN_MASS)
    hand.stiffness = _given_or(hand.stiffness, h.STIFFNESS_PER_KG * mass)
    hand.damping = _given_or(hand.damping, math.sqrt(2 * mass * hand.stiffness))
    angular = hand.angular_stiffness = _given_or(hand.angular_stiffness, hand.stiffness * square)
    hand.angular_damping = _given_or(hand.angular_damping, math.sqrt(2 * mass * square * angular))
    hand.max_force = _given_or(hand.max_force, h.FORCE_PER_KG * mass)


@kernel
def take_hold(w: World) -> None:
    """Each new spring starts slack, where its link is now."""
    for hand in w.hands:
        if hand.first_load != NONE and math.isnan(hand.felt[h.POSITION]):
            _suit_spring(w, hand)
            body = w.bodies[hand.body]
            origin = w.trees[body.tree].position + body.position
            write3(hand.felt, h.POSITION, origin + apply3(body.rotation, hand.point))
            _write_turn(hand.felt, h.ORIENTATION, from_matrix(product3(body.rotation, hand.frame)))
            for k in range(h.VELOCITY):
                hand.goal[k] = _given_or(hand.goal[k], hand.felt[h.POSITION + k])


def feel_hands(w: World) -> None:
    """Once the tick is solved: the opposite of what each hand applied. Then the hand coasts on."""
    for hand in w.hands:
        if hand.first_load == NONE:
            continue
        reaction, goal, felt = zero6(), hand.goal, hand.felt
        for load in w.loads[hand.first_load : hand.first_load + h.LOADS_PER_HAND]:
            reaction -= load.wrench
            if load.body != NONE:
                body = w.bodies[load.body]
                reaction += load.brace * (dot(load.brace, body.next_twist - body.twist) / w.dt)
        write3(felt, h.FORCE, reaction.linear)
        if not hand.is_probe:
            body = w.bodies[hand.body]
            point = body.position + apply3(body.rotation, hand.point)
            write3(felt, h.TORQUE, reaction.angular - cross(point, reaction.linear))
            moved = point + velocity_at(body.next_twist, point) * w.dt
            write3(felt, h.POSITION, w.trees[body.tree].position + moved)
            scalar, vector = from_matrix(product3(body.rotation, hand.frame))
            _write_turn(felt, h.ORIENTATION, turned(scalar, vector, body.next_twist.angular * w.dt))
        if goal[h.COASTING] > 0.0:
            write3(goal, h.TARGET, _read3(goal, h.TARGET) + _read3(goal, h.VELOCITY) * w.dt)
            spin = _read3(goal, h.SPIN) * w.dt
            _write_turn(goal, h.TURN, turned(goal[h.TURN], _read3(goal, h.TURN + 1), spin))
            goal[h.COASTING] -= 1.0
