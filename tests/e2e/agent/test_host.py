"""The host collectors beside node_exporter on this machine, and beside a driver that hangs."""
import json
import os
import re
import shutil
from pathlib import Path

import pytest

from rigs.simnode import Simulation
from support.agent import Agent, once, write_config
from support.metrics import Metrics
from support.node_exporter import MATCHING, matching, node_exporter
from support.peers import promtool_findings
from support.process import threads
from support.programs import HPMON, run, wait_for
from support.reference import assert_listed

# Our series, and node_exporter's.
PAIRS = {
    'host_cpu_seconds_total': 'cpu_seconds_total',
    'host_forks_total': 'forks_total',
    'host_boot_time_seconds': 'boot_time_seconds',
    'host_running_tasks': 'procs_running',
    'host_blocked_tasks': 'procs_blocked',
    **{f'host_load{minutes}': f'load{minutes}' for minutes in (1, 5, 15)},
    **{f'host_{ours}_bytes': f'memory_{theirs}_bytes' for ours, theirs in {
        'memory_size': 'MemTotal', 'memory_free': 'MemFree', 'memory_available': 'MemAvailable',
        'memory_buffers': 'Buffers', 'memory_cached': 'Cached', 'memory_dirty': 'Dirty',
        'memory_anonymous': 'AnonPages', 'memory_shared': 'Shmem', 'memory_slab': 'Slab',
        'memory_transparent_huge': 'AnonHugePages', 'memory_hugetlb': 'Hugetlb',
        'swap_size': 'SwapTotal', 'swap_free': 'SwapFree'}.items()},
    'host_swap_in_bytes_total': 'vmstat_pswpin',
    'host_swap_out_bytes_total': 'vmstat_pswpout',
    'host_major_page_faults_total': 'vmstat_pgmajfault',
    'host_oom_kills_total': 'vmstat_oom_kill',
    **{f'numa_{ours}': f'memory_numa_{theirs}' for ours, theirs in {
        'memory_size_bytes': 'MemTotal', 'memory_free_bytes': 'MemFree',
        'memory_file_bytes': 'FilePages', 'hits_total': 'numa_hit_total',
        'misses_total': 'numa_miss_total', 'foreign_allocations_total': 'numa_foreign_total',
        'local_allocations_total': 'local_node_total',
        'remote_allocations_total': 'other_node_total'}.items()},
    'pressure_waiting_seconds_total': 'pressure_{resource}_waiting_seconds_total',
    'pressure_stalled_seconds_total': 'pressure_{resource}_stalled_seconds_total',
    **{f'network_{way}_{ours}_total': f'network_{way}_{theirs}_total'
       for way in ('receive', 'transmit') for ours, theirs in
       {'bytes': 'bytes', 'packets': 'packets', 'errors': 'errs', 'drops': 'drop'}.items()},
    **{f'disk_{ours}_total': f'disk_{theirs}_total' for ours, theirs in {
        'reads': 'reads_completed', 'read_bytes': 'read_bytes', 'read_seconds': 'read_time_seconds',
        'writes': 'writes_completed', 'write_bytes': 'written_bytes',
        'write_seconds': 'write_time_seconds', 'busy_seconds': 'io_time_seconds'}.items()},
}
THEIR_LABELS = {'state': 'mode', 'numa_node': 'node', 'device': 'device'}
OUR_SCOPES = re.compile('hpmon_((host|numa|pressure|network|disk)_.*)')


def their_value(page, name, labels):
    """Added over the CPUs, and in our unit."""
    wanted = {THEIR_LABELS[key]: text for key, text in labels.items() if key in THEIR_LABELS}
    found = page.select('node_' + PAIRS[name].format(**labels), **wanted)
    assert found, f'node_exporter has nothing like {name}{labels}'
    in_pages = PAIRS[name].startswith('vmstat_pswp')
    return sum(value for _, value in found) * (os.sysconf('SC_PAGE_SIZE') if in_pages else 1)


def our_samples(page):
    return [(match[1], labels, value) for name, samples in page.families.items()
            if (match := OUR_SCOPES.fullmatch(name)) for labels, value in samples]


def successes(page):
    return {labels['collector']: value for labels, value in page.select('hpmon_collector_success')}


def page_where(agent, condition):
    """A busy machine may make any one reading late."""
    def look():
        page = agent.fresh_rotation()
        return page if condition(successes(page)) else None
    return wait_for('the collectors', look)


def complete_page(agent):
    return page_where(agent, lambda found: all(found.get(name, 1) for name in MATCHING))


def test_a_live_counter_lies_between_two_of_node_exporters(tmp_path):
    # Loopback, since a container may have no other interface.
    config = write_config(tmp_path, interval='300ms', host={'include_devices': ['lo']})
    every_device = '--collector.netdev.device-exclude=^$'
    with node_exporter(tmp_path, matching(), every_device) as peer, \
            Agent('--config', config) as agent:
        before, page, after = Metrics(peer.page()), complete_page(agent), Metrics(peer.page())
    assert {'cpu', 'load', 'memory', 'network'} <= set(successes(page))
    assert promtool_findings(page.text) == ''
    assert_listed(page)
    # The kernel rounds each CPU's time down to a tick, and moves time between idle and iowait.
    ticks = (os.cpu_count() + 1) / os.sysconf('SC_CLK_TCK')
    for name, labels, value in our_samples(page):
        low, high = their_value(before, name, labels), their_value(after, name, labels)
        slack = 1e-6
        if name == 'host_cpu_seconds_total':
            slack = ticks + os.cpu_count() * (labels['state'] in ('idle', 'iowait'))
        if name.endswith('_total'):
            assert low - slack <= value <= high + slack, (name, labels)


def test_every_value_is_node_exporters_while_the_files_stand_still(tmp_path):
    """Gauges move either way at any time, so both read one copy of this machine's files."""
    nodes = Path('/sys/devices/system/node')
    files = [*(Path('/proc', name) for name in ('stat', 'loadavg', 'meminfo', 'vmstat')),
             *nodes.glob('has_memory'), *nodes.glob('node*/meminfo'), *nodes.glob('node*/numastat')]
    for path in files:
        copy = Path(f'{tmp_path}{path}')
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
    config = write_config(tmp_path, interval='300ms',
                          host={'proc_root': tmp_path / 'proc', 'sys_root': tmp_path / 'sys'})
    roots = f'--path.procfs={tmp_path}/proc', f'--path.sysfs={tmp_path}/sys'
    with node_exporter(tmp_path, matching(), *roots) as peer, Agent('--config', config) as agent:
        page, theirs = complete_page(agent), Metrics(peer.page())
    samples = [each for each in our_samples(page) if each[0] != 'host_cpu_seconds_total']
    assert len(samples) >= 20
    for name, labels, value in samples:
        assert value == their_value(theirs, name, labels), (name, labels)


def test_one_rotation_has_them_too():
    page, _ = once('--interval', '2s')
    assert page.value('hpmon_host_memory_size_bytes') == (
        os.sysconf('SC_PHYS_PAGES') * os.sysconf('SC_PAGE_SIZE'))


def host_threads(agent):
    return sum(thread['Name'] == 'hpmon-host' for thread in threads(agent.pid))


def test_switched_off_they_have_no_thread_and_no_series(tmp_path):
    config = write_config(tmp_path, interval='200ms', host={'enabled': False})
    with Agent('--config', config) as agent:
        page = agent.rotation(2)
        assert (host_threads(agent), successes(page), our_samples(page)) == (0, {}, [])


@pytest.fixture
def sensor(tmp_path):
    """A sensor whose file hangs, being a pipe that nobody writes to."""
    chip = tmp_path / 'sys/class/hwmon/hwmon0'
    chip.mkdir(parents=True)
    (chip / 'name').write_text('acpitz\n')
    os.mkfifo(chip / 'temp1_input')
    return chip / 'temp1_input'


def test_a_hung_driver_holds_up_no_collector_reload_or_stop(tmp_path, sensor):
    config = write_config(tmp_path, interval='200ms', host={'sys_root': tmp_path / 'sys'})
    with Agent('--config', config) as agent:
        agent.wait_for_log('warning: host collector hwmon: late: the collector had not finished')
        for _ in range(3):
            assert agent.reload()
            page = complete_page(agent)
            assert successes(page)['hwmon'] == 0 and page.value('hpmon_host_load1') >= 0
        assert host_threads(agent) == 2
        assert 'hwmon: late\n' in run(HPMON, 'status', '--socket', agent.socket).stdout
        assert agent.log.count('host collector hwmon') == 1


def test_a_driver_that_wakes_up_is_read_again(tmp_path, sensor):
    config = write_config(tmp_path, interval='200ms', host={'sys_root': tmp_path / 'sys'})
    with Agent('--config', config) as agent:
        with sensor.open('w') as pipe:
            page_where(agent, lambda found: found['hwmon'] == 0)
            (tmp_path / 'mended').write_text('42000\n')
            (tmp_path / 'mended').rename(sensor)
            pipe.write('99000\n')
        page = page_where(agent, lambda found: found['hwmon'] == 1)
    assert [value for name, samples in page.families.items() if name.endswith('_celsius')
            for labels, value in samples if 'acpitz' in labels.values()] == [42]


def test_the_doctor_and_check_config_name_a_failing_collector(tmp_path):
    (tmp_path / 'loadavg').write_text('heavy\n')
    config = write_config(tmp_path, host={'proc_root': tmp_path})
    node = Simulation('icx-small')
    complaint = f'load: {tmp_path}/loadavg is not in the kernel\'s format'
    assert complaint.replace(': ', ': failed: ', 1) in run(
        *node.command(HPMON, 'check-config', config)).stderr
    report = json.loads(run(*node.command(HPMON, 'doctor', '--json', '--config', config)).stdout)
    assert complaint in json.dumps(report)


@pytest.mark.parametrize('key, folder', [('proc_root', 'missing'), ('sys_root', 'empty')])
def test_a_root_that_was_not_mounted_is_named(tmp_path, key, folder):
    (tmp_path / 'empty').mkdir()
    config = write_config(tmp_path, interval='200ms', host={key: tmp_path / folder})
    complaint = f'host.{key}: {tmp_path / folder}'
    assert complaint in run(HPMON, 'agent', '--once', '--config', config).stderr
    assert complaint in run(*Simulation('icx-small').command(
        HPMON, 'doctor', '--json', '--config', config)).stdout
