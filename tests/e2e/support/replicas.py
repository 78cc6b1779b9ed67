"""Makes a large job's capture from a small one's, by repeating its ranks under new numbers."""

import shutil
import struct
from pathlib import Path
from typing import Iterator

_HEADER_BYTES = 64
_PROCESS, _MPI, _CHANNEL = 2, 100, 106
# By kind of record: the offsets of a rank, and of the number of ranks. See libprobe/format.
_RANK_AT = {_PROCESS: 12, _MPI: 8, _CHANNEL: 8}
_SIZE_AT = {_PROCESS: 16, _MPI: 12}


def _sections(image: bytearray) -> Iterator[tuple[int, int, int, int, int]]:
    start = _HEADER_BYTES
    while start < len(image):
        kind, _, record_bytes, length, count = struct.unpack_from("<HHIII", image, start + 8)
        yield start, kind, record_bytes, length, count
        start += length


def _seal(image: bytearray, start: int, length: int) -> None:
    checksum = length
    for word in struct.unpack_from(f"<{length // 8 - 1}Q", image, start + 8):
        checksum = (checksum ^ word) * 0x9e3779b97f4a7c15 % 2**64
        checksum ^= checksum >> 29
    struct.pack_into("<Q", image, start, checksum)


def _renumbered(original: bytes, shift: int, ranks: int) -> bytearray:
    image = bytearray(original[:struct.unpack_from("<Q", original, 16)[0]])
    for start, kind, record_bytes, length, count in _sections(image):
        if kind not in _RANK_AT:
            continue
        for index in range(count):
            record = start + _HEADER_BYTES + index * record_bytes
            (rank,) = struct.unpack_from("<i", image, record + _RANK_AT[kind])
            if rank >= 0:
                struct.pack_into("<i", image, record + _RANK_AT[kind], rank + shift)
            if kind in _SIZE_AT:
                struct.pack_into("<i", image, record + _SIZE_AT[kind], ranks)
        _seal(image, start, length)
    return image


def replicate(capture: Path, ranks: int, folder: Path) -> Path:
    """`capture` is of one host, and `ranks` is a multiple of its own."""
    images = [path.read_bytes() for path in sorted(capture.glob("*.hpcd"))]
    shutil.copytree(capture, folder, ignore=shutil.ignore_patterns("*.hpcd", "*.html"))
    with open(folder / "replicas.hpcd", "wb") as container:
        for shift in range(0, ranks, len(images)):
            container.writelines(_renumbered(image, shift, ranks) for image in images)
    return folder
