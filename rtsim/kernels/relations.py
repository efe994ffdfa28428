"""Where one frame is, and how it is turned, as another sees it."""

import math

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.simd import Mat3, Vec3, vec3
from rtsim.kernels.algebra import apply3, apply3_transposed, norm, product3, transposed3
from rtsim.kernels.world import NONE, World


class Mount:
    """A frame on a body, or in the world for a body of NONE."""

    body: int
    origin: Vec3
    rotation: Mat3


class Relation:
    subject: Mount
    reference: Mount

    position: Vec3
    angle: float
    tilt: float
    roll: float
    pitch: float
    yaw: float
    # Of the subject's tree, in the subject's axes
    velocity: Vec3
    angular_velocity: Vec3
    contact_force: Vec3


@inline
def _pose(w: World, mount: Mount) -> tuple[Vec3, Mat3]:
    if mount.body == NONE:
        return mount.origin, mount.rotation
    body = w.bodies[mount.body]
    origin = w.trees[body.tree].position + body.position + apply3(body.rotation, mount.origin)
    return origin, product3(body.rotation, mount.rotation)


@kernel
def relate(w: World, r: Relation) -> None:
    (origin, axes), (base, base_axes) = _pose(w, r.subject), _pose(w, r.reference)
    r.position = apply3_transposed(base_axes, origin - base)
    x, y, z = product3(transposed3(base_axes), axes)
    r.angle = math.atan2(norm(vec3(y.z - z.y, z.x - x.z, x.y - y.x)), x.x + y.y + z.z - 1)
    r.tilt = math.atan2(math.hypot(z.x, z.y), z.z)
    r.roll, r.pitch, r.yaw = (
        math.atan2(y.z, z.z),
        math.atan2(-x.z, math.hypot(y.z, z.z)),
        math.atan2(x.y, x.x),
    )
    tree = w.trees[w.bodies[r.subject.body].tree]
    r.velocity = apply3_transposed(axes, tree.velocity)
    r.angular_velocity = apply3_transposed(axes, tree.angular_velocity)
    r.contact_force = apply3_transposed(axes, tree.contact_force)
