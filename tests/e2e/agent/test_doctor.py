"""The doctor names the one cause of each trouble that this kernel or simnode can produce."""
import os
import re

import pytest

from rigs.simnode import Simulation
from support.agent import once, write_config
from support.doctor import Report
from support.programs import BIN, HPMON, cpu_wide, run

FAULT_RATE = 'EVENTSET\nSW0 PAGE_FAULTS\nMETRICS\nFaults SW0/time\n'


def doctor(launcher, *flags, status):
    report = Report(run(*launcher, HPMON, 'doctor', '--json', *flags, status=status).stdout)
    assert report.status == status
    return report


def test_a_healthy_node():
    report = doctor(Simulation('icx-small').command(), status=0)
    assert report.blamed() == []
    assert {group['state'] for group in report.groups.values() if group['configured']} == {
        'measuring'}
    assert report.groups['FLOPS_DP']['cpus_counting'] == 16
    assert report.groups['BRANCH']['cpus_counting'] == 2  # one in each socket


@pytest.mark.parametrize('node, check, remedy, stopped, status', [
    (Simulation('icx-small', paranoid=2), 'capability', 'paranoid=0', 'CPI', 4),
    (Simulation('icx-small', paranoid=3), 'paranoid', 'sysctl kernel.perf', 'CPI', 4),
    (Simulation('icx-small', paranoid=4), 'paranoid', 'sysctl kernel.perf', 'CPI', 4),
    (Simulation('icx-small', without='cpu'), 'pmu', 'dmesg', 'CPI', 3),
    # The driver's other PMUs are there, so it is loaded.
    (Simulation('icx-small', without='uncore_imc'), 'kernel', 'newer kernel', 'MEM', 3),
    (Simulation('unknown'), 'cpu', '/etc/hpmon/cpus', 'FLOPS_DP', 3),
], ids=lambda value: value if isinstance(value, str) else '')
def test_one_cause(node, check, remedy, stopped, status):
    report = doctor(node.command(), status=status)
    assert report.blamed() == [check]
    assert remedy in report.checks[check]['remedy']
    assert report.groups[stopped]['cpus_counting'] == 0


@pytest.mark.parametrize('model, without, module', [
    ('zen4', 'amd_umc,amd_df,amd_l3', 'amd_uncore'),
    ('zen6', 'amd_umc,amd_df,amd_l3', 'amd_uncore'),
    ('zen2', 'power', 'rapl'),
    ('gnr', 'powercap', 'intel_rapl_tpmi'),
    ('cwf', 'power,powercap', 'intel_rapl_tpmi'),
])
def test_an_unloaded_driver(model, without, module):
    # What the host has loaded or built in says nothing of the simulated node.
    hide = 'for d in /sys/module /lib/modules; do mount -t tmpfs none $d; done; exec "$@"'
    node = Simulation(model, without=without)
    report = doctor(['unshare', '-rm', 'sh', '-c', hide, 'sh', *node.command()], status=3)
    assert report.blamed() == ['driver']
    assert re.findall(r'modprobe (\w+)', report.advice('driver')) == [module]


def test_the_agent_logs_the_same_words():
    launcher = Simulation('icx-small', paranoid=2).command()
    _, log = once('--interval', '200ms', launcher=launcher)
    assert doctor(launcher, status=4).advice('capability') in log


def test_unreadable_powercap(tmp_path):
    config = write_config(tmp_path, groups=['CPI', 'ENERGY'])
    readable = doctor(Simulation('gnr').command(), '--config', config, status=0)
    assert readable.groups['ENERGY']['state'] == 'measuring'

    node = Simulation('gnr', unreadable_powercap=True)
    report = doctor(node.command(), '--config', config, status=3)
    assert report.blamed() == ['powercap']
    assert 'energy_uj' in report.checks['powercap']['remedy']
    assert report.groups['ENERGY']['state'] == 'denied'


def test_the_watchdog_is_no_reason_to_fail():
    report = doctor(Simulation('icx-small', watchdog=True).command(), status=0)
    assert 'kernel.nmi_watchdog=0' in report.advice('watchdog')
    assert report.groups['FLOPS_DP']['state'] == 'measuring'


def test_the_descriptor_limit_that_it_advises_is_enough():
    def limited(limit):
        return Simulation('spr').command('sh', '-c', f'ulimit -n {limit} && exec "$@"', 'sh')

    report = doctor(limited(1024), status=3)
    assert report.blamed() == ['descriptors']
    assert 'the limit is 1024' in report.advice('descriptors')
    doctor(limited(re.search(r'LimitNOFILE=(\d+)', report.advice('descriptors'))[1]), status=0)


@pytest.fixture
def software(tmp_path):
    return '--config', write_config(tmp_path, groups=['SCHED', 'FAULTS'])


def test_this_kernel_counts_its_own_events(software):
    report = doctor(cpu_wide(), *software, status=0)
    assert report.groups['SCHED']['cpus_counting'] == os.cpu_count()


def test_a_seccomp_filter(software):
    report = doctor([BIN / 'block_perf'], *software, status=4)
    assert report.blamed() == ['seccomp']
    assert '--cap-add PERFMON' in report.advice('seccomp')


def test_a_likwid_lock():
    # A private /run, whose lock is a file of the host's root. Here that is someone else.
    script = '''mount -t tmpfs none /run && ln -s /etc/passwd /run/likwid.lock && exec "$@"'''
    stranger = ['setpriv', '--euid=65534'] if os.geteuid() == 0 else []
    private = ['unshare', '-m' if stranger else '-rm', 'sh', '-c', script, 'sh']
    result = run(*private, 'sh', '-c', '"$@" || true', 'sh', *stranger, HPMON, 'doctor', '--json')
    report = Report(result.stdout)
    assert 'likwid_lock' in report.blamed('warning')
    assert 'chown' in report.advice('likwid_lock')


def test_the_text_has_the_remedy_and_a_line_for_each_group():
    launcher = Simulation('icx-small', paranoid=2).command()
    text = run(*launcher, HPMON, 'doctor', status=4).stdout
    report = doctor(launcher, status=4)
    assert text.count(report.checks['capability']['remedy']) == 1
    for name, group in report.groups.items():
        assert re.search(rf"^  {group['state']} +{name} ", text, re.MULTILINE), name


def test_a_group_says_which_series_it_lacks(tmp_path):
    (tmp_path / 'HALF.txt').write_text(
        FAULT_RATE.replace('METRICS', 'PMC0 NO_SUCH_EVENT\nMETRICS') + 'Absent PMC0/time\n')
    config = write_config(tmp_path, group_paths=[tmp_path])
    group = doctor(Simulation('icx-small').command(), '--config', config, status=0).groups['HALF']
    assert group['state'] == 'measuring' and group['lacks'] == ['Absent']


def test_any_bytes_in_a_group_stay_text(tmp_path):
    (tmp_path / os.fsdecode(b'a"\\\n\xff\x1b.txt')).write_text(FAULT_RATE)
    (tmp_path / 'BROKEN.txt').write_bytes(b'\0\0')
    flags = '--config', write_config(tmp_path, group_paths=[tmp_path])
    launcher = Simulation('icx-small').command()
    groups = doctor(launcher, *flags, status=0).groups
    assert 'a"\\\n_\x1b' in groups
    assert groups['BROKEN']['state'] == 'failed' and 'BROKEN.txt' in groups['BROKEN']['message']
    assert 'a"\\?_? ' in run(*launcher, HPMON, 'doctor', *flags).stdout


def test_a_wrong_config_is_no_diagnosis(tmp_path):
    config = write_config(tmp_path, groups=['FLOPS_PD'])
    result = run(HPMON, 'doctor', '--json', '--config', config, status=1)
    assert result.stdout == '' and 'FLOPS_PD' in result.stderr
