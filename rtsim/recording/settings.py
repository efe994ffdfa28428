"""Where a run is recorded, and how much of it is kept."""

import re
from dataclasses import dataclass
from pathlib import Path

from rtsim.base.errors import UsageError

SECONDS_AROUND_FAILURE = 5.0


@dataclass(frozen=True)
class RecordingSettings:
    path: Path
    cap: int | None = None  # bytes, for all of the files together
    black_box: float | None = None  # seconds on each side of a failure

    @property
    def keeps_everything(self) -> bool:
        return self.cap is None and self.black_box is None

    @property
    def window(self) -> float:
        """The seconds on each side of a failure that its own file holds."""
        return self.black_box or SECONDS_AROUND_FAILURE

    def sibling(self, kind: str, number: int) -> Path:
        """The path of a "part" or a "failure" file, such as run.part-0001.mcap."""
        return self.path.with_name(f"{self.path.stem}.{kind}-{number:04d}{self.path.suffix}")

    def siblings(self, kind: str) -> dict[int, str]:
        """The "part" or "failure" files that are on the disk, by number."""
        if self.keeps_everything:
            return {}
        path = self.path
        pattern = re.compile(rf"{re.escape(path.stem)}\.{kind}-([0-9]+){re.escape(path.suffix)}")
        found = ((pattern.fullmatch(each.name), str(each)) for each in path.parent.glob("*"))
        return dict(sorted((int(match[1]), name) for match, name in found if match))

    def check(self) -> None:
        """Refuse a path beside which parts cannot be put, or would mix with an earlier run's."""
        if not self.keeps_everything and self.path.exists() and not self.path.is_file():
            raise UsageError(f"--record: {self.path} must be a plain file, since others are put beside it")
        if earlier := [*self.siblings("failure").values(), *self.siblings("part").values()]:
            raise UsageError(
                f"--record: {earlier[0]} is from an earlier run; move that run's files, or use another name"
            )
