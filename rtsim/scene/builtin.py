"""The scenes that come with rtsim."""

from importlib import resources
from pathlib import Path

from rtsim.base.errors import FileError


def builtin_folder() -> Path:
    return Path(str(resources.files("rtsim.robots")))


def builtin_scenes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(builtin_folder().glob("*.toml"))}


def find_scene(name_or_path: str | Path) -> Path:
    """The path of a scene file or of a built-in scene. A file of the same name wins."""
    path, scenes = Path(name_or_path), builtin_scenes()
    if str(name_or_path) in scenes and not path.is_file():
        return scenes[str(name_or_path)]
    if path.name == str(name_or_path) and not path.suffix and len(path.name) < 100 and not path.exists():
        raise FileError(f"{path}: no such file, nor a built-in scene ({', '.join(scenes)})")
    return path
