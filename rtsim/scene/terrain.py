"""The `terrain` of an object."""

import csv
import io
import re
from pathlib import Path

import numpy as np

from rtsim.base.arrays import Array
from rtsim.base.errors import FileError
from rtsim.base.place import Place
from rtsim.base.reading import read_bytes, read_text
from rtsim.importers.options import MAX_HEIGHTS
from rtsim.mechanism.tree import HeightField
from rtsim.scene.schema import LARGEST, TerrainSpec

MAX_MIB = 64
DEFAULT_CELL = 0.1
IMAGES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".pgm")


def load_terrain(place: Place, spec: TerrainSpec) -> HeightField:
    """Build a height field from the heights in the scene or in a file, or from random ones."""
    if spec.heights is None:
        return HeightField(_random_heights(place, spec), spec.size)
    if (spec.cell, spec.roughness, spec.seed) != (None, None, None):
        raise place.error("heights cannot be given with cell, roughness or seed")
    try:
        given = spec.heights
        return HeightField(_grid(_read(place.file(given)) if isinstance(given, str) else given), spec.size)
    except FileError as error:
        raise (place / "heights").error(str(error)) from None


def _random_heights(place: Place, spec: TerrainSpec) -> Array:
    if spec.roughness is None:
        raise place.error("needs either heights or roughness")
    rows, columns = (
        max(round(min(side / (spec.cell or DEFAULT_CELL), LARGEST)), 1) + 1 for side in spec.size
    )
    if rows * columns > MAX_HEIGHTS:
        raise (place / "cell").error(f"makes more than the limit of {MAX_HEIGHTS} heights")
    # Unlike the methods of a Generator, this stream is the same in every release of NumPy.
    uniform = np.random.PCG64(spec.seed or 0).random_raw((rows, columns)) / 2.0**64
    return spec.roughness * uniform


def _read(path: Path) -> Array | list[list[float]]:
    if path.suffix.lower() == ".npy":
        try:
            return np.asarray(np.lib.format.read_array(io.BytesIO(read_bytes(path, MAX_MIB))))
        except (ValueError, MemoryError) as error:
            raise FileError(f"{path}: not a NumPy array of numbers: {error}") from None
    if path.suffix.lower() in IMAGES:
        raise FileError(f"{path}: images are not read; save the heights, in metres, as .npy or .csv")
    # numpy.savetxt writes its header after "# ". A spreadsheet's #DIV/0! is no comment.
    text = re.sub(r"(?m)^#(?!\S)[^\r\n]*", "", read_text(path, MAX_MIB))
    separator = next((mark for mark in ";\t," if mark in text), " ")
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    rows, count = list[list[float]](), 0
    first: list[str] = []
    is_indexed, has_whole = False, False
    try:
        for row in reader:
            while row and not row[-1].strip():
                row.pop()
            if not row:
                continue
            if not first:
                first = row
                if is_indexed := not row[0] and _counts(row[1:]):
                    continue
            elif not has_whole:
                has_whole = any(map(str.isdigit, row))
            if (count := count + len(row) - is_indexed) > MAX_HEIGHTS + len(first):
                raise FileError(f"{path}: more than the limit of {MAX_HEIGHTS} heights")
            rows.append([float(cell) for cell in row[is_indexed:]])
    except (ValueError, csv.Error) as error:
        cause = f"needs numbers with decimal points, and no headings ({str(error)[:100]})"
        raise FileError(f"{path}: line {reader.line_num}: {cause}") from None
    if not _counts(first):
        return rows
    # pandas numbers the columns, and writes every height with a point.
    if len(rows) > 2 and not has_whole:
        return rows[1:]
    Place(path).warn("its first row, 0, 1, ..., is read as heights; if it is a header, put '# ' before it")
    return rows


def _counts(cells: list[str]) -> bool:
    return len(cells) > 1 and cells == [str(number) for number in range(len(cells))]


def _grid(rows: Array | list[list[float]]) -> Array:
    if isinstance(rows, list):
        for index, row in enumerate(rows):
            if len(row) != len(rows[0]):
                raise FileError(f"row {index + 1} has {len(row)} heights, but the first has {len(rows[0])}")
    grid = np.asarray(rows)
    if grid.dtype.kind not in "fiu" or grid.ndim != 2 or min(grid.shape) < 2:
        raise FileError("needs at least two rows of at least two numbers")
    if grid.size > MAX_HEIGHTS:
        raise FileError(f"more than the limit of {MAX_HEIGHTS} heights")
    heights = np.ascontiguousarray(grid, np.float64)
    if not (np.abs(heights) <= LARGEST).all():
        raise FileError(f"a height is not a number, or is beyond {LARGEST:g}")
    return heights
