"""Prometheus's node_exporter, on loopback, with only the collectors that are asked for."""
from contextlib import contextmanager
from pathlib import Path
from typing import Iterable, Iterator, NamedTuple

from support.agent import http
from support.peers import free_addresses, peer, server
from support.programs import PATIENCE_SECONDS

# By the name of hpmon's collector.
MATCHING = {'cpu': ['cpu', 'stat'], 'load': ['loadavg'], 'memory': ['meminfo', 'vmstat'],
            'numa': ['meminfo_numa'], 'pressure': ['pressure'], 'network': ['netdev'],
            'disk': ['diskstats']}


def matching(ours: Iterable[str] = MATCHING) -> list[str]:
    return [theirs for name in ours for theirs in MATCHING[name]]


class NodeExporter(NamedTuple):
    url: str
    pid: int

    def page(self) -> str:
        with http.open(self.url, timeout=PATIENCE_SECONDS) as response:
            return str(response.read(), 'utf-8')


@contextmanager
def node_exporter(folder: Path, collectors: Iterable[str], *flags: str) -> Iterator[NodeExporter]:
    address, = free_addresses(1)
    command = [peer('prometheus-node-exporter'), f'--web.listen-address={address}',
               '--web.disable-exporter-metrics', '--collector.disable-defaults', *flags,
               *(f'--collector.{name}' for name in collectors)]
    with server(command, folder / 'node_exporter.log', f'http://{address}/') as pid:
        yield NodeExporter(f'http://{address}/metrics', pid)
