"""Reads and writes format 3 from docs/reference/file-format.md alone, without the library."""

import struct
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

from xxhash import xxh3_64_intdigest as checksum

SIGNATURE = bytes.fromhex("894E464C440D0A1A")
PAGE, PART = 4_096, 65_536
SLOTS, FIRST_FRAME = (PAGE, 2 * PAGE), 3 * PAGE

Type = IntEnum(
    "Type",
    "COMMIT SCHEMA RECORDS TOMBSTONES UPDATES VECTORS CODEBOOK CODES FACTORS GRAPH EDGES RECALL "
    "COUNTS DROP MODEL EMBEDDED POSTINGS PROPERTIES",
)


@dataclass
class Frame:
    type: int
    payload: bytes = b""
    field: int = 0
    nonce: int = 0
    offset: int = 0
    """Of the payload, in the file that it was read from."""


def word(number):
    return struct.pack("<I", number)


def text(value):
    return word(len(value.encode())) + value.encode()


def rounded_up(offset, multiple):
    return offset + -offset % multiple


def payload_offset(header_end, size):
    return rounded_up(header_end, PAGE) if size >= PART else header_end


def sealed(data, seed):
    return data + struct.pack("<Q", checksum(data, seed))


def identity(path):
    """The file's format, id and generation."""
    data = Path(path).read_bytes()
    assert data[:8] == SIGNATURE
    return struct.unpack_from("<3Q", data, 8)


def read(path):
    data, frames, offset = Path(path).read_bytes(), [], FIRST_FRAME
    while any(data[offset : offset + 32]):  # Zeros are padding.
        kind, field, size, nonce = struct.unpack_from("<IIQQ", data, offset)
        start = payload_offset(offset + 32, size)
        frames.append(Frame(kind, data[start : start + size], field, nonce, start))
        sums = rounded_up(size, PART) // PART
        offset = rounded_up(rounded_up(start + size, 16) + 8 * sums, 16)
    return frames


def write(path, frames, identity=(3, 1, 0)):
    """Writes a file whose checksums all agree, whatever its frames hold."""
    data = bytearray(sealed(SIGNATURE + struct.pack("<3Q", *identity), 0))
    chain = first = int.from_bytes(data[-8:], "little")

    def pad_to(offset):
        data.extend(bytes(offset - len(data)))

    pad_to(FIRST_FRAME)
    for frame in frames:
        size = len(frame.payload)
        data += sealed(struct.pack("<IIQQ", frame.type, frame.field, size, frame.nonce), chain)
        own = int.from_bytes(data[-8:], "little")
        pad_to(payload_offset(len(data), size))
        data += frame.payload
        pad_to(rounded_up(len(data), 16))
        parts = [frame.payload[start : start + PART] for start in range(0, size, PART)]
        sums = [checksum(part, (own + i) % 2**64) for i, part in enumerate(parts)]
        listed = struct.pack(f"<{len(sums)}Q", *sums)
        data += listed
        pad_to(rounded_up(len(data), 16))
        chain = checksum(listed, own)
    for slot in SLOTS:
        data[slot : slot + 24] = sealed(struct.pack("<QQ", len(data), chain), first)
    Path(path).write_bytes(data)


def last(frames, kind):
    return next(frame for frame in reversed(frames) if frame.type == kind)


def forge(path, kind, old, new):
    """Changes the last frame of a type, and makes the checksums agree, as a faulty writer would."""
    frames = read(path)
    frame = last(frames, kind)
    assert old in frame.payload
    frame.payload = frame.payload.replace(old, new, 1)
    write(path, frames, identity(path))


def flip(path, offset):
    """Changes one byte, as a faulty disk would."""
    data = bytearray(Path(path).read_bytes())
    data[offset] ^= 0xFF
    Path(path).write_bytes(data)


def damage(path, kind):
    """Flips a byte in the middle of the last frame of a type."""
    frame = last(read(path), kind)
    flip(path, frame.offset + len(frame.payload) // 2)
