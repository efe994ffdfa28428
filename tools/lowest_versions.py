"""Print the lowest version that pyproject.toml admits of each dependency, as requirements for pip."""

import re
import tomllib
from pathlib import Path


def main() -> None:
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    extras = [needs for name, needs in project["optional-dependencies"].items() if name not in ("all", "dev")]
    for needs in (project["dependencies"], *extras):
        for need in needs:
            if not (bound := re.fullmatch(r"(.+)>=([\d.]+)(,<.+)?", need)):
                raise SystemExit(f"{need} has no lower bound")
            print(f"{bound[1]}=={bound[2]}")


if __name__ == "__main__":
    main()
