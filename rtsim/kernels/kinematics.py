"""From positions and speeds to each body's pose, twist and inertia."""

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.simd import cross, dot, spatial
from rtsim.kernels.algebra import apply3, identity3, product3, rotated_inertia, zero3
from rtsim.kernels.rotation import cosine_and_sine, to_matrix
from rtsim.kernels.world import Body, Tree, World


@inline
def _place_root(w: World, tree: Tree, root: Body) -> None:
    root.rotation = to_matrix(tree.quaternion_w, tree.quaternion_v)
    root.twist = spatial(tree.angular_velocity, tree.velocity)
    if tree.is_floating:
        axes = identity3()
        for k in range(3):
            sliding, turning = w.dofs[root.first_dof + k], w.dofs[root.first_dof + 3 + k]
            sliding.motion, sliding.speed = spatial(zero3(), axes[k]), dot(tree.velocity, axes[k])
            turning.motion, turning.speed = spatial(axes[k], zero3()), dot(tree.angular_velocity, axes[k])


@inline
def _place_child(w: World, body: Body) -> None:
    parent, dof = w.bodies[body.parent], w.dofs[body.first_dof]
    q, speed = w.q[body.joint], w.dq[body.joint]
    cosine, sine = (1.0, 0.0) if body.is_prismatic else cosine_and_sine(q)
    x, y, axis = product3(parent.rotation, body.mount_rotation)
    position = parent.position + apply3(parent.rotation, body.mount_position)
    if body.is_prismatic:
        position += axis * q
        motion = spatial(zero3(), axis)
    else:
        motion = spatial(axis, cross(position, axis))
    body.rotation = x * cosine + y * sine, y * cosine - x * sine, axis
    body.position = position
    body.twist = parent.twist + motion * speed
    dof.motion, dof.speed = motion, speed


@inline
def _place_inertia(body: Body) -> None:
    body.center = body.position + apply3(body.rotation, body.local_center)
    body.inertia = rotated_inertia(body.rotation, body.local_inertia)


@kernel
def update_kinematics(w: World) -> None:
    for tree in w.trees:
        root = w.bodies[tree.first_body]
        _place_root(w, tree, root)
        _place_inertia(root)
        for b in tree.outward[1:]:
            _place_child(w, w.bodies[b])
            _place_inertia(w.bodies[b])
