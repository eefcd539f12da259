"""Ways to measure a running process, and to scrape it in step with the agent's rotations."""
import ctypes
import gzip
import http.client
import re
import time
import urllib.parse
from pathlib import Path
from typing import Callable, Sequence

from support.metrics import Metrics
from support.programs import PATIENCE_SECONDS

MILLI, MICRO = 1e3, 1e6


def cpu_seconds(pid: int) -> float:
    """User and system time of all threads, by the scheduler's clock and not in ticks."""
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise ProcessLookupError(pid)
    return time.clock_gettime(clock.value)


def resident_mebibytes(pid: int) -> float:
    """With the pages of shared libraries."""
    kibibytes, = re.findall(r'^Rss: +(\d+)', Path(f'/proc/{pid}/smaps_rollup').read_text(), re.M)
    return int(kibibytes) / 1024


class Scraper:
    """Asks as Prometheus does: over a kept connection, and for gzip."""

    def __init__(self, url: str, accept: str = 'gzip') -> None:
        self._headers = {'Accept-Encoding': accept}
        self._connection = http.client.HTTPConnection(urllib.parse.urlsplit(url).netloc,
                                                      timeout=PATIENCE_SECONDS)

    def __enter__(self) -> 'Scraper':
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()

    def fetch(self) -> bytes:
        self._connection.request('GET', '/metrics', headers=self._headers)
        response = self._connection.getresponse()
        body = response.read()
        assert response.status == 200, body
        return gzip.decompress(body) if response.getheader('Content-Encoding') else body

    def page(self) -> Metrics:
        return Metrics(self.fetch().decode())


def sleep_until(share: float, interval: float) -> None:
    """Rotations end at multiples of the interval on the wall clock."""
    time.sleep((share * interval - time.time()) % interval)


def each_interval(interval: float, count: int, scrapers: Sequence[Scraper],
                  read: Callable[[], Sequence[float]]) -> list[list[float]]:
    """For each of the totals that `read` gives, how it grew in each interval.

    The scrapers take turns within it, and a first one warms up. A delay that lets a second
    rotation into an interval counts against us.
    """
    readings = []
    for _ in range(count + 2):
        sleep_until(0.05, interval)
        for turn, scraper in enumerate(scrapers):
            sleep_until(0.1 + 0.3 * turn / len(scrapers), interval)
            scraper.fetch()
        sleep_until(0.8, interval)
        readings.append(read())
    return [[after - before for before, after in zip(totals, totals[1:])]
            for totals in zip(*readings[1:])]


def cpu_microseconds_each(interval: float, count: int, scrapers: Sequence[Scraper],
                          pids: Sequence[int]) -> list[list[float]]:
    return each_interval(interval, count, scrapers,
                         lambda: [cpu_seconds(pid) * MICRO for pid in pids])
