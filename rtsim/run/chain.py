"""A report's `chain`: each failure of a run after the events that came before it."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from rtsim.run.events import Event, link_flaws
from rtsim.scene.schema import SceneSpec
from rtsim.tick.statistics import Failure

Entry = Mapping[str, Any]

_MAX_ACTING, _MAX_OVER = 6, 3  # events before one failure
# The change of safe mode that a kind of failure speaks of itself
_SAFE_MODE_OF = {"own-stop": "stop", "left": "bye"}
_FAILING_MODES = ("limit", "crash")  # each has a failure's sentence, which says more


class Step(NamedTuple):
    """A row of the chain, as a page shows it."""

    when: str
    text: str
    is_failure: bool


def before(events: Sequence[Event], time: float) -> list[Event]:
    """Those that were acting at this time, and the last few that were over."""
    earlier = [each for each in events if each.begin <= time + 1e-9]
    acting = [each for each in earlier if each.end >= time > each.begin][-_MAX_ACTING:]
    over = [each for each in earlier if not each.end >= time > each.begin][-_MAX_OVER:]
    return sorted(acting + over, key=lambda event: event.begin)


def spoken_of(events: Iterable[Event], sentence: str) -> Event | None:
    """The one whose robot the sentence names. One robot's name may be a part of another's."""
    named = [each for each in events if re.search(rf"(?<!\S){re.escape(each.robot)}(?![\w-])", sentence)]
    return max((each for each in named if each.robot), key=lambda each: len(each.robot), default=None)


def chain_of(
    failures: Sequence[Failure], scene: SceneSpec | None, events_in: Callable[[int], Sequence[Event]]
) -> list[Entry]:
    """`failures` are in order. `events_in` gives the events of an episode."""
    chain: list[Entry] = []
    for number in dict.fromkeys(each.episode for each in failures):
        own = [each for each in failures if each.episode == number]
        events = [each for each in events_in(number) if each.kind not in _FAILING_MODES]
        told: list[tuple[Event, str | None]] = []
        for _, time, kind, sentence in own:
            mode, text = _SAFE_MODE_OF.get(kind, kind), sentence
            alike = (each for each in events if each.kind == mode and abs(each.begin - time) < 1e-9)
            if event := spoken_of(alike, sentence):
                events.remove(event)
                text += f": {event.text.partition(' tripped: ')[2]}" * (kind == "watchdog")
            told.append((Event(kind, time, time, text), sentence))
        causes = [
            Event("link", 0.0, 0.0, f"the link of {robot} {flaws}")
            for robot, flaws in link_flaws(scene).items()
        ]
        causes += dict.fromkeys(cause for each in own for cause in before(events, each.time))
        rows = sorted([*((each, None) for each in causes), *told], key=lambda row: round(row[0].begin, 9))
        chain += [
            {"episode": number, "time": begin, "end": end, "event": kind, "text": text, "failure": sentence}
            for (kind, begin, end, text, _), sentence in rows
        ]
    return chain


def moment(episode: int, time: float, *, has_episodes: bool) -> str:
    """How every page names a moment."""
    digits = f"{time:.6f}".rstrip("0")
    return f"{digits.ljust(digits.index('.') + 4, '0')} s" + f" of episode {episode}" * has_episodes


def without_time(text: str, time: float) -> str:
    """For a page that names the moment itself."""
    return re.sub("|".join(re.escape(f" at {time:.{digits}g} s") for digits in (6, 9)), "", text, count=1)


def steps(chain: Iterable[Entry], failures: Iterable[str], *, has_episodes: bool = False) -> list[Step]:
    """The chain, and then the failures that have no moment."""
    chain, rows = list(chain), []
    has_episodes = has_episodes or any(each["episode"] for each in chain)
    for each in chain:
        when = moment(each["episode"], each["time"], has_episodes=has_episodes)
        rows.append(Step(when, without_time(each["text"], each["time"]), each["failure"] is not None))
    told = {each["failure"] for each in chain}
    return rows + [Step("", text, True) for text in failures if text not in told]
