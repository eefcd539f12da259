"""Reads and writes bodies of Prometheus's remote write protocol 1.0, by its specification."""
import ctypes
import struct
import urllib.request
from dataclasses import dataclass
from typing import Any, Iterator

from support.agent import http
from support.programs import PATIENCE_SECONDS

STALE_MARKER = struct.pack('<Q', 0x7ff0000000000002)


@dataclass(frozen=True)
class Sample:
    labels: tuple[tuple[str, str], ...]
    bits: bytes
    time_ms: int

    def __getitem__(self, label: str) -> str:
        return dict(self.labels).get(label, '')

    @property
    def value(self) -> float:
        return float(struct.unpack('<d', self.bits)[0])

    @property
    def is_stale(self) -> bool:
        return self.bits == STALE_MARKER


def varint(data: bytes, at: int) -> tuple[int, int]:
    """The number, and where it ends."""
    number = shift = 0
    while True:
        number |= (data[at] & 0x7f) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return number, at


def fields(message: bytes) -> Iterator[tuple[int, Any]]:
    at = 0
    while at < len(message):
        key, at = varint(message, at)
        assert key & 7 in (0, 1, 2)
        number, at = (8, at) if key & 7 == 1 else varint(message, at)
        if key & 7:
            assert at + number <= len(message)
            yield key >> 3, message[at:at + number]
            at += number
        else:
            yield key >> 3, number


def uncompress(body: bytes) -> bytes:
    """Snappy's block format, which starts with the plain length."""
    length = ctypes.c_size_t(varint(body, 0)[0])
    plain = ctypes.create_string_buffer(length.value)
    assert ctypes.CDLL('libsnappy.so.1').snappy_uncompress(
        body, ctypes.c_size_t(len(body)), plain, ctypes.byref(length)) == 0
    return plain.raw


def samples(body: bytes) -> list[Sample]:
    """Requires what the specification says of labels."""
    found = []
    for number, series in fields(uncompress(body)):
        assert number == 1
        parts = [(number, dict(fields(part))) for number, part in fields(series)]
        labels = tuple((part[1].decode(), part[2].decode()) for number, part in parts
                       if number == 1)
        names = [name for name, _ in labels]
        assert names == sorted(set(names)) and '__name__' in names
        assert all(name and value for name, value in labels)
        found += [Sample(labels, part[1], part[2]) for number, part in parts if number == 2]
    return found


def send(url: str, name: str, time_ms: int) -> None:
    """One sample of 0, in a request so short that each length takes a byte."""
    def field(number: int, content: bytes) -> bytes:
        return bytes([number << 3 | 2, len(content)]) + content

    time = bytes(time_ms >> shift & 0x7f | 0x80 * (shift < 35) for shift in range(0, 42, 7))
    plain = field(1, field(1, field(1, b'__name__') + field(2, name.encode()))
                  + field(2, bytes([2 << 3]) + time))
    body = bytes([len(plain), len(plain) - 1 << 2]) + plain  # Snappy's literal of up to 60 bytes
    headers = {'Content-Type': 'application/x-protobuf', 'Content-Encoding': 'snappy'}
    http.open(urllib.request.Request(f'{url}/api/v1/write', body, headers),
              timeout=PATIENCE_SECONDS).close()
