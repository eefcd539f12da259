"""The CPU time of a collection and a scrape, beside node_exporter's matching collectors.

Ours is that of the whole agent, with the one group that every machine has. Both are scraped as
Prometheus does it, over a kept connection and with gzip, in turns, and once for each collection.
"""
import gzip
import http.client
import time
import urllib.parse
from contextlib import closing
from pathlib import Path

from bench.row import Row, cpu_seconds
from support.agent import Agent, write_config
from support.metrics import Metrics
from support.node_exporter import MATCHING, matching, node_exporter
from support.programs import PATIENCE_SECONDS

INTERVAL_SECONDS = 0.2
SCRAPES_IN_A_ROUND = 15
ROUNDS = 9


def connect(url: str) -> http.client.HTTPConnection:
    return http.client.HTTPConnection(urllib.parse.urlsplit(url).netloc, timeout=PATIENCE_SECONDS)


def scrape(connection: http.client.HTTPConnection) -> bytes:
    connection.request('GET', '/metrics', headers={'Accept-Encoding': 'gzip'})
    return connection.getresponse().read()


def sleep_until(share_of_interval: float) -> None:
    """Rotations end at multiples of the interval on the wall clock."""
    time.sleep((share_of_interval * INTERVAL_SECONDS - time.time()) % INTERVAL_SECONDS)


def measure_round(connections: list[http.client.HTTPConnection], pids: list[int]) -> list[float]:
    """Microseconds for each scrape. A rotation that a delay adds counts against us."""
    sleep_until(0.1)
    before = [cpu_seconds(pid) for pid in pids]
    for _ in range(SCRAPES_IN_A_ROUND):
        for connection, share in zip(connections, (0.2, 0.7)):
            sleep_until(share)
            scrape(connection)
    sleep_until(0.1)
    return [(cpu_seconds(pid) - start) / SCRAPES_IN_A_ROUND * 1e6
            for pid, start in zip(pids, before)]


def measure(folder: Path) -> list[Row]:
    with Agent() as agent:
        others = [each['name'] for each in agent.status()['host_collectors']
                  if each['name'] not in MATCHING]
    config = write_config(folder, interval=f'{INTERVAL_SECONDS}s', groups=['FAULTS'],
                          host={'exclude_collectors': others})
    with Agent('--config', config) as agent:
        present = [labels['collector']
                   for labels, _ in agent.rotation(3).select('hpmon_collector_success')]
        with node_exporter(folder, matching(present)) as peer, closing(connect(agent.url)) as to_us, \
                closing(connect(peer.url)) as to_peer:
            _warm_up, *rounds = (measure_round([to_us, to_peer], [agent.pid, peer.pid])
                                 for _ in range(1 + ROUNDS))
            ours, theirs = (len(Metrics(gzip.decompress(scrape(each)).decode()).series)
                            for each in (to_us, to_peer))
    return [Row(f'A collection and a scrape ({ours} series)', 'µs of CPU',
                [each[0] for each in rounds], f'node_exporter ({theirs} series)',
                [each[1] for each in rounds], goal=1 / 3)]
