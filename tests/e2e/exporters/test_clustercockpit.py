"""What ClusterCockpit gets of the host and the GPUs. Names, scopes and units are those of
configs/cluster.json in cc-backend."""
import itertools
import re

import pytest

from rigs.simnode import Simulation
from support.agent import Agent, write_config
from support.devices import Devices
from support.gpus import StandIn
from support.programs import wait_for
from support.write_server import write_server

NODE = Simulation('icx-small', hostname='n001.hpc.example.org')
LINE = re.compile(r'(\w+),cluster=c1,hostname=([^,]+),type=(\w+)(?:,type-id=(\S+))? '
                  r'value=(\S+) \d+')


def sink(server, **more):
    return {'url': server.url, 'api': 'clustercockpit', 'cluster': 'c1', 'spread': '0s', **more}


def parsed(server):
    return [LINE.fullmatch(line).groups() for line in server.lines()]


def test_the_host_and_the_gpus_arrive_as_the_cluster_file_describes_them(tmp_path):
    def advance():
        """CPU 0 spends 30 of 100 ticks in the state user, and 20 of them for guests. CPU 1 is
        offline."""
        n = next(steps)
        devices.write('proc', {'stat': '\n'.join([
            'cpu ' + f' {n}' * 10, f'cpu0 {30 * n} {5 * n} {15 * n} {50 * n} 0 0 0 0 {20 * n} 0',
            f'cpu2 7 0 0 {100 * n} 0 0 0 0 0 0', 'btime 1767225600'])})
        got = {(name, kind, member): float(value) for name, _, kind, member, value in parsed(server)
               if name.startswith(('cpu_load', 'cpu_user', 'mem_used', 'acc_'))}
        return len(got) >= len(expected) and got

    expected = {('cpu_load', 'node', None): 0.5, ('mem_used', 'node', None): 51.2,
                ('cpu_user', 'hwthread', '0'): 30, ('cpu_user', 'hwthread', '2'): 0}
    steps, devices, gpus = itertools.count(1), Devices(tmp_path / 'host'), StandIn(tmp_path, 2)
    devices.write('proc', {
        'stat': 'cpu ' + ' 0' * 10, 'loadavg': '0.50 0.25 0.10 1/80 900',
        'meminfo': 'MemTotal: 100000000 kB\nMemFree: 30000000 kB\nMemAvailable: 45000000 kB\n'
                   'Buffers: 1000000 kB\nCached: 19000000 kB'})
    for gpu, (bus, percent) in enumerate([(0x01, 25), (0xa1, 75)]):
        gpus.set(gpu, bus=bus, gpu_percent=percent, milliwatts=percent * 4000,
                 used_bytes=percent * 10**8)
        address = f'00000000:{bus:02X}:00.0'
        expected.update({('acc_utilization', 'accelerator', address): percent,
                         ('acc_mem_used', 'accelerator', address): percent / 10,
                         ('acc_power', 'accelerator', address): percent * 4})
    with write_server() as server:
        config = write_config(tmp_path, interval='300ms', groups=['CPI'], host=devices.settings,
                              influxdb=[sink(server)])
        with Agent('--config', config, launcher=[*gpus.command(), *NODE.command()]):
            assert wait_for('every metric', advance) == pytest.approx(expected)


def test_the_host_has_no_domain_unless_the_site_names_it(tmp_path):
    with write_server() as usual, write_server() as full, write_server() as named:
        config = write_config(tmp_path, interval='200ms', groups=['CPI'], influxdb=[
            sink(usual), sink(full, hostname='full'), sink(named, hostname='a0121.ib')])
        with Agent('--config', config, launcher=NODE.command()):
            wait_for('points', lambda: usual.lines() and full.lines() and named.lines())
    assert [{line[1] for line in parsed(server)} for server in (usual, full, named)] == [
        {'n001'}, {'n001.hpc.example.org'}, {'a0121.ib'}]


def test_other_sinks_cost_no_series_for_each_cpus_time(tmp_path):
    with write_server() as server:
        config = write_config(tmp_path, interval='200ms', groups=['CPI'],
                              influxdb=[{'url': server.url}])
        with Agent('--config', config, launcher=NODE.command()) as agent:
            wait_for('the host', lambda: 'hpmon_host_forks_total' in agent.fresh_rotation().text)
            assert 'hwthread' not in agent.rotation(agent.scrape().rotations + 2).text
