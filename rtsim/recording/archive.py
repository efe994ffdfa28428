"""The embedded files, as one ZIP archive that any tool opens. Reading it writes nothing."""

import io
import zipfile

import msgspec

from rtsim.base.embedded import Files

MAX_MIB = 2048
_ANSWERS, _ROOT = "answers.json", "root"


def pack(files: Files) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(_ANSWERS, msgspec.json.encode(files.answers))
        for path, content in files.contents.items():
            archive.writestr(_ROOT + path, content)
    return packed.getvalue()


def unpack(packed: bytes) -> Files:
    with zipfile.ZipFile(io.BytesIO(packed)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_MIB << 20:
            raise ValueError(f"its files are larger than the limit of {MAX_MIB} MiB")
        names = [name for name in archive.namelist() if name.startswith(f"{_ROOT}/")]
        return Files(
            {name.removeprefix(_ROOT): archive.read(name) for name in names},
            msgspec.json.decode(archive.read(_ANSWERS), type=dict[str, str]),
        )
