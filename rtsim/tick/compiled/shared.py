"""The robot's end of the memory that it shares with its controller, which may write anything there."""

from socket import MSG_DONTWAIT, MSG_NOSIGNAL

from rtsim.compiler.jit import exact
from rtsim.compiler.machine import acquire, address_of, call, copy, fence, load_word, release
from rtsim.protocol import memory
from rtsim.tick.compiled.decoding import ABSENT
from rtsim.tick.compiled.records import NONE, Robot, SharedMemory, Tick

_QUIETLY = int(MSG_DONTWAIT | MSG_NOSIGNAL)


@exact
def _wake_controller(t: Tick, shared: SharedMemory) -> None:
    fence()  # it sets the word and then looks at the frame, so one of us sees the other's write
    if acquire(shared.address + 8 * memory.CONTROLLER_SLEEPS) and shared.doorbell != NONE:
        call(t.system.send, (shared.doorbell, address_of(t.system.scratch), 1, _QUIETLY))


@exact
def write_frame(t: Tick, r: Robot, frame: int) -> None:
    shared = r.wire.memory
    target = shared.address + 8 * memory.SENSOR_AT
    count = load_word(target) | 1
    release(target, count)
    fence()
    copy(target + 8, frame + 8, r.frame_bytes - 8)
    release(target, count + 1)
    _wake_controller(t, shared)


@exact
def give_notice(t: Tick, shared: SharedMemory) -> None:
    """A packet is on its way over ZeroMQ."""
    notices = shared.address + 8 * memory.NOTICES
    release(notices, load_word(notices) + 1)
    _wake_controller(t, shared)


@exact
def has_frame(shared: SharedMemory) -> bool:
    """Whether a whole new command is there, which no hello has to precede."""
    if not shared.address:
        return False
    count = acquire(shared.command_at)
    is_new = count != shared.seen and not count & 1
    return is_new and load_word(shared.command_at + 8 * memory.HELLOS) <= shared.hellos


@exact
def read_frame(r: Robot) -> bool:
    """Take a new command into the decoder. Only a private copy is judged and used."""
    shared, frame, row_bytes = r.wire.memory, r.wire.scratch, 8 * len(r.q)
    if not has_frame(shared):
        return False
    count, packet = acquire(shared.command_at), r.wire.decoder
    copy(frame, shared.command_at, 8 * memory.ROWS + len(packet.rows) * row_bytes)
    fence()
    if (
        count & 1
        or acquire(shared.command_at) != count
        or load_word(frame + 8 * memory.HELLOS) > shared.hellos
    ):
        return False
    shared.seen, packet.seq = count, load_word(frame + 8 * memory.COMMAND_SEQ)
    for index, row in enumerate(packet.rows):
        row.at = frame + 8 * memory.ROWS + index * row_bytes
        row.size = row_bytes if load_word(frame + 8 * memory.GIVEN) >> index & 1 else ABSENT
    return True


@exact
def set_asleep(shared: SharedMemory, is_asleep: bool) -> None:
    if shared.address:
        release(shared.address + 8 * memory.ROBOT_SLEEPS, is_asleep)
        fence()
