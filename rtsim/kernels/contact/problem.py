"""The constraint problem of one island, which every contact model solves for the impulses p:

    v = free + W p,  where W = J M⁻¹ Jᵀ is the Delassus operator

    at a point:  0 ≤ p.z,  target.z ≤ v.z,  and one of the two is an equality        (Signorini)
                 |p.xy| ≤ mu p.z,  and p.xy = -mu p.z v.xy / |v.xy| if it slips      (Coulomb)
    in a row:    lower ≤ p ≤ upper,  and v = target unless p is at a bound

A patch is in its own frame: z is the normal, and its points lie in the plane z = 0. W is kept as its factors
Yᵀ D⁻¹ Y: a path for each constraint, and an inverse inertia for each degree of freedom on a path.
Impulses, and their `saved` copies, begin as those of the last tick.

No target of a rigid model asks for overlap to shrink: recovery.py does that. So standing still meets every
constraint, however they conflict, and no impulse grows beyond what the loads and the momentum call for.
"""

from rtsim.compiler.records import Array, Table
from rtsim.compiler.simd import Mat3, Mat6, Spatial, Vec3

# How a solve ended: the last tick's solution still held; the model's own method found a new one; it fell back
# on a repair; or, by whichever way, it left an error that matters.
KEPT, SELECTED, REPAIRED, UNCONVERGED = range(4)
MAX_RESIDUAL = 1e-3  # m/s or rad/s; past it, a point sinks or slips by over a micrometre in a millisecond
UNREACHABLE = 1e9  # m
PRELOAD = 50.0  # m/s²; enough for a friction of 0.1 to hold the weight of a body that is jammed


class Response:
    """What the unit impulses of one patch ask of one degree of freedom on their way to the root."""

    slot: int
    impulses: Spatial
    reaction: Spatial  # scratch of the linear system


class RowResponse:
    """The same for a row."""

    slot: int
    impulse: float


class Friction:
    """The linearized law of a friction force or torque that slips on the rim of its disc."""

    direction: Vec3  # of the slip
    turning: float  # impulse against a unit of velocity across that direction


class Contact:
    """One point of a patch. What every tick touches comes first, to fill few cache lines."""

    lever: Vec3  # from the patch's origin
    gap: float
    target: Vec3  # its velocity if it sticks; the normal part is the least allowed
    mu: float
    impulse: Vec3
    velocity: Vec3  # at the end of the tick; before any solve, that of the last tick
    anchor: Vec3  # what a soft model remembers of it, such as the stretch of its springs
    saved: Vec3

    clamped: bool
    slips: bool
    stiffness: float
    law: Friction
    share: float  # of the patch's load
    wish: float  # above zero: to be clamped; below: to be free. Its size is the rank of the rule.
    center: Vec3  # of its damper in a relaxation: its impulse at no velocity, before the cone
    mobility: Mat3  # the point's own block of the Delassus matrix
    before: Vec3  # its impulse before a conjugate sweep
    heading: Vec3  # the conjugate direction of its impulse
    lift: float  # m; in a recovery from overlap, the least that it should rise
    push: float  # kg m; what lifts it there


class Resistance:
    """A patch's resistance to twisting or to rolling."""

    length: float  # the greatest torque for each unit of load
    impulse: Vec3
    slips: bool
    stiffness: float
    law: Friction
    saved: Vec3


class Patch:
    """The near-touching points of one pair of bodies."""

    manifold: int  # where it came from
    contacts: Array[Contact]
    restitution: float
    max_depth: float  # how far a soft contact may sink in
    depth: float  # of its deepest point that a joint can lift
    is_placed: bool  # its bodies were placed in contact, and did not come together
    was_steady: bool  # its force hardly changed in the last tick
    allowed_depth: float  # deeper overlap is recovered from; a soft model raises it
    max_load: float  # the normal impulse at which it yields in a sweep; see wedges.py
    twisting: Resistance
    rolling: Resistance
    twist_scale: float  # below 1, friction acts on the points drawn in toward `pivot`; see footprint.py
    pivot: Vec3
    approach: Spatial  # the twist at the start of the tick
    free: Spatial  # the twist at its end, without impulses
    path: Array[Response]
    private: int  # how many of its first steps are on no other constraint's path
    mobility: Mat6  # its own block of the Delassus matrix
    mass: float  # the scale of its inertia
    link_mass: float  # of the lighter of its bodies that move

    twist: Spatial
    step: Spatial  # of the twist, by the last linear solve
    wrench: Spatial  # the sum of its impulses
    load: float  # the scale of the normal impulse that its stiffness was made for
    even_stiffness: float
    stiffness_by_load: float
    is_engaged: bool  # some point is clamped
    is_clean: bool  # all its clamped points stick, and none breaks a rule; the next two are then known
    carried: float
    clamped_count: int
    tipping: bool  # its centre of pressure has left the support polygon


class RowEnd:
    """Where a row's unit impulse acts: on a degree of freedom, and on the body that it moves."""

    dof: int
    direct: float
    wrench: Spatial


class Row:
    """A bounded impulse that holds one speed at a target."""

    memory: int  # where its impulse is kept between ticks
    first: RowEnd
    second: RowEnd
    target: float
    error: float  # how far it would have to move, beyond its target speed, to hold again
    lower: float
    upper: float
    free: float
    path: Array[RowResponse]
    mobility: float

    impulse: float
    speed: float
    step: float
    stiffness: float
    held: bool  # the impulse is between its bounds
    saved: float
    before: float  # these three are as a contact's
    heading: float
    push: float


class Workspace:
    """The settings and scratch of a contact model, which is a module with `solve(problem, workspace)`.

    A model annotates that argument with its own subclass. Each key of its table in the scene fills the field
    of the same name, and `scratch` gives the arrays of the other fields.
    """

    @staticmethod
    def scratch(points: int) -> dict[str, Table]:
        """For a scene that has room for so many contact points."""
        return {}


class Tile:
    entries: Mat6


class TileRow:
    first: int
    start: int  # tile (i, k) is at start + 2 k, and tile (k, i) follows it
    values: Spatial
    inertia: Spatial


class Panel:
    """The steps of a path that fall into one row of tiles."""

    tile: int
    entries: Mat6  # of a patch
    values: Spatial  # of a row


class Unit:
    values: Spatial


class Skyline:
    """A sparse matrix. See skyline.py."""

    tiles: Array[Tile]
    tile_rows: Array[TileRow]
    height: int  # in tiles
    last_lanes: int  # how many of the last row's are in use
    units: Array[Unit]  # one for each lane
    panels: Array[Panel]


class Unknown:
    """Where a degree of freedom is in the linear system."""

    users: int
    tile: int
    lane: int


class Problem:
    dt: float
    patches: Array[Patch]
    rows: Array[Row]
    size: int
    row_responses: Array[RowResponse]  # the room for the rows' paths
    inverse_inertia: Array[float]  # by slot
    changes: Array[float]  # by slot: of the dof's speed by the impulses, were its parent held
    estimate: Array[float]  # of those changes, in a relaxation
    shifts: Array[float]  # by slot: like `changes`, but of position, in a recovery from overlap
    unknowns: Array[Unknown]  # by slot
    skyline: Skyline
    is_simple: bool  # one tree with two patches at most, such as a robot on its feet

    work: int  # of this island's linear solves and conjugate sweeps; a unit is a nanosecond or two
    max_work: int  # past it, no more of them begin

    # What the contact model reports
    is_elastic: bool  # its own stiffness bounds the force of a wedge
    outcome: int  # KEPT, SELECTED or REPAIRED
    residual: (
        float  # m/s or rad/s; the largest change of a speed in the last sweep, if sweeps ended the solve
    )
    tested: int  # choices of clamped points, over all islands of this tick
