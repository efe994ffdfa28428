"""Looking for what fails a run whatever its checks say: a robot's fall, and physics that is not sound."""

from rtsim.compiler.jit import inline
from rtsim.compiler.records import Array
from rtsim.kernels.falls import STANDING, Stance, judge_stance
from rtsim.kernels.world import World

NEARLY_ALWAYS = 0.9  # of the looks in `unconverged`
SOUND, ABSURD_FORCE, UNCONVERGED = range(3)
FOUND_FALL, FOUND_UNSOUNDNESS = 1, 2


class Monitor:
    """Each finding comes once in an episode, and stays as it was found."""

    worlds: Array[World]
    max_force: float
    stances: Array[Stance]
    fell_at: Array[int]  # the tick, by stance

    unconverged: Array[int]  # a ring, with an entry for each of the last looks
    looks: int
    unsoundness: int
    unsound_at: int
    force: float
    body: int
    found: int  # by the last look


@inline
def _unsoundness(w: World, m: Monitor) -> int:
    m.force, m.body = w.peak_force, w.peak_body
    if not w.peak_force <= m.max_force:
        return ABSURD_FORCE
    m.unconverged[m.looks % len(m.unconverged)] = w.unconverged_streak != 0
    m.looks += 1
    count = 0
    for was_unconverged in m.unconverged:
        count += was_unconverged
    return (
        UNCONVERGED
        if m.looks >= len(m.unconverged) and count >= NEARLY_ALWAYS * len(m.unconverged)
        else SOUND
    )


def look(m: Monitor) -> None:
    w, m.found = m.worlds[0], 0
    if m.unsoundness == SOUND:
        m.unsound_at, m.unsoundness = w.tick, _unsoundness(w, m)
        m.found |= FOUND_UNSOUNDNESS * (m.unsoundness != SOUND)
    for index, stance in enumerate(m.stances):
        if stance.fall == STANDING:
            m.fell_at[index], stance.fall = w.tick, judge_stance(w, stance)
            m.found |= FOUND_FALL * (stance.fall != STANDING)
