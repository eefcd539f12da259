"""The peers that only the benchmarks run."""
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import Iterable, Iterator, NamedTuple

from support.peers import free_addresses, server
from support.programs import REPOSITORY, Word, words

COLLECTD = REPOSITORY / 'build/collectd'


class Exporter(NamedTuple):
    url: str
    pid: int


@contextmanager
def collectd(folder: Path, interval: float, plugins: Iterable[str]) -> Iterator[Exporter]:
    address, = free_addresses(1)
    host, port = address.split(':')
    config = folder / 'collectd.conf'
    config.write_text('\n'.join([
        'Hostname "node"', f'BaseDir "{folder}"', f'PluginDir "{COLLECTD}/lib/collectd"',
        f'TypesDB "{COLLECTD}/share/collectd/types.db"', f'Interval {interval}',
        *(f'LoadPlugin {plugin}' for plugin in (*plugins, 'write_prometheus')),
        '<Plugin write_prometheus>', f'Host "{host}"', f'Port "{port}"', '</Plugin>', '']))
    libraries = ':'.join(map(str, COLLECTD.glob('lib/*-linux-gnu')))
    command: list[Word] = ['env', f'LD_LIBRARY_PATH={libraries}', COLLECTD / 'sbin/collectd', '-f',
                           '-C', config]
    with server(command, folder / 'collectd.log', f'http://{address}/metrics') as pid:
        yield Exporter(f'http://{address}/metrics', pid)


@contextmanager
def background(*command: Word) -> Iterator[int]:
    """Yields the process ID of a command that must still run at the end."""
    with subprocess.Popen(words(command), stdin=subprocess.DEVNULL) as process:
        try:
            yield process.pid
            assert process.poll() is None, f'{command[0]} has ended'
        finally:
            process.kill()
