"""The library's perfmon_ calls, on simulated CPUs and on this kernel's software events."""
import ctypes
import math
import os
import time
from errno import EACCES, EINVAL, ENOENT, ENOTSUP, EPERM, ESRCH

import pytest

from rigs.simnode import Simulation
from support.library import call_library
from support.process import NOBODY, needs_root
from support.programs import PERFCTR, cpu_wide, run

CPUS = sorted(os.sched_getaffinity(0))


def simulated(script, *arguments, env=None, **options):
    return call_library(script, Simulation('hsx', **options).command(), *arguments, env=env)


def measure(p, cpus, events):
    assert (p.init(cpus), p.addEventSet(events)) == (0, 0)
    status = p.setupCounters(0)
    if status:
        return status
    assert p.startCounters() == 0
    time.sleep(0.1)
    assert p.stopCounters() == 0
    threads = range(p.getNumberOfThreads())
    return {**{p.getMetricName(0, m): [p.getMetric(0, m, t) for t in threads]
               for m in range(p.getNumberOfMetrics(0))},
            **{p.getCounterName(0, e): [(p.getResult(0, e, t), p.getLastResult(0, e, t))
                                        for t in threads]
               for e in range(p.getNumberOfEvents(0))}}


def test_a_thread_is_a_position_in_the_list():
    cpus, truth = [5, 0, 2], Simulation('hsx', skew=True).truth()['cpus']
    rows, said = simulated(measure, cpus, 'BRANCH', skew=True)
    assert rows['CPI'] == pytest.approx([1 / truth[cpu]['ipc'] for cpu in cpus], rel=1e-3)
    rates = [total / seconds
             for (total, _), seconds in zip(rows['FIXC0'], rows['Runtime (RDTSC) [s]'])]
    assert rates == pytest.approx([truth[cpu]['instructions'] for cpu in cpus], rel=1e-3)
    assert said == ''


def test_the_first_listed_cpu_of_a_socket_leads_it():
    sockets = Simulation('hsx').truth()['sockets']
    rows, _ = simulated(measure, [5, 1, 4, 0], 'MEM')
    assert rows['Memory bandwidth [MBytes/s]'] == pytest.approx(
        [sockets[1]['mem_bytes'] / 1e6, sockets[0]['mem_bytes'] / 1e6, 0, 0], rel=1e-3)


def test_a_formula_that_fails_on_an_idle_cpu_gives_zero():
    truth = Simulation('hsx', skew=True).truth()['cpus']
    idle = next(cpu for cpu in range(16) if not truth[cpu]['instructions'])
    assert simulated(measure, [idle], 'BRANCH', skew=True)[0]['CPI'] == [0]


def test_without_privileges_the_message_names_the_way_out():
    status, said = simulated(measure, [0], 'MEM', paranoid=2)
    assert status == -EACCES and 'perf_event_paranoid is 2' in said and 'LIKWID_PERF_PID=0' in said

    rows, said = simulated(measure, [0], 'MEM', paranoid=2, env={'LIKWID_PERF_PID': 0})
    assert rows['FIXC0'][0][0] > 0
    assert math.isnan(rows['MBOX0C0'][0][0]) and rows['MBOX0C0'][0][1] == 0
    assert math.isnan(rows['Memory bandwidth [MBytes/s]'][0])
    assert said.count('cannot be counted') == 1


@pytest.mark.parametrize('env, status, text', [
    ({'LIKWID_PERF_PID': '0x10'}, -EINVAL, 'in decimal'),
    ({'LIKWID_PERF_PID': 2**31 - 1}, -ESRCH, 'no process 2147483647'),
    ({'LIKWID_PERF_PID': 0, 'LIKWID_PERF_FLAGS': '0x4'}, -ENOTSUP, 'cgroup'),
])
def test_a_bad_environment_fails_the_setup(env, status, text):
    launcher = [*cpu_wide(), 'env', *(f'{name}={value}' for name, value in env.items())]
    result, said = call_library(measure, launcher, CPUS, 'PAGE_FAULTS:SW0')
    assert result == status and text in said


@pytest.mark.parametrize('limit, works', [('32:4096', True), ('32:32', False)])
def test_the_descriptor_limit(limit, works):
    launcher = Simulation('hsx').command('prlimit', f'--nofile={limit}')
    result, said = call_library(measure, launcher, list(range(16)), 'BRANCH')
    assert all(result['CPI']) if works else result < 0 and 'ulimit' in said


def test_intervals_totals_and_switches():
    def script(p):
        def note():
            notes.append([p.getLastResult(0, 0, 0), p.getResult(0, 0, 0), p.getLastResult(0, 0, 1),
                          p.getLastTimeOfGroup(0), p.getTimeOfGroup(0),
                          len(os.listdir('/proc/self/fd'))])
        notes = []
        p.init([3, 1])
        assert [p.addEventSet('INSTR_RETIRED_ANY:FIXC0'), p.addEventSet('BRANCH')] == [0, 1]
        assert p.startGroupCounters(0) == 0
        for call in (p.readCounters, lambda: p.readCountersCpu(3), lambda: p.switchActiveGroup(1),
                     lambda: p.switchActiveGroup(0), lambda: p.stopGroupCounters(0)):
            time.sleep(0.02)
            assert call() == 0
            note()
        return notes
    read, partial, away, back, end = simulated(script)[0]
    assert 0 < read[0] == read[1] and read[3] == read[4] >= 0.02
    assert partial[1] == read[1] + partial[0] and partial[2:] == read[2:]
    assert away[1] == partial[1] + away[0] and away[3] >= 0.04
    assert back[:5] == away[:5] and back[5] == read[5]
    assert end[1] == back[1] + end[0] > back[1] and end[4] == pytest.approx(back[4] + end[3])


def test_calls_out_of_turn_and_out_of_range():
    def script(p):
        early = [p.addEventSet('BRANCH'), p.setupCounters(0), p.startCounters(), p.init([]),
                 p.init([99]), p.getNumberOfGroups()]
        assert p.getGroupName(0) is None
        assert [p.init([0, 1]), p.init([2]), p.getNumberOfThreads()] == [0, 0, 2]
        bad = [p.addEventSet(text) for text in ('NO_SUCH', 'FLOPS_DP', 'NO_SUCH:PMC0', '')]
        assert [p.addEventSet(None), p.getIdOfActiveGroup()] == [0, -1]
        idle = [p.setupCounters(1), p.startCounters(), p.readCounters(), p.stopCounters()]
        assert [p.setupCounters(0), p.startCounters()] == [0, 0]
        running = [p.startCounters(), p.readCountersCpu(2), p.readGroupThreadCounters(0, -1)]
        assert p.readGroupCounters(-1) == 0
        for ids in (1, 0, 0), (0, 99, 0), (0, -1, 0), (0, 0, 2), (0, 0, -1):
            assert math.isnan(p.getResult(*ids)) and math.isnan(p.getLastMetric(*ids))
            assert p.getLastResult(*ids) == 0
        assert p.getEventName(0, 99) is p.getMetricName(1, 0) is None
        name = p.getGroupName(-1)
        p.finalize()
        p.finalize()
        assert [p.init([2]), p.addEventSet('L2')] == [0, 0]
        return early, bad, idle, running, name
    assert simulated(script, env={'LIKWID_EVENTS': 'BRANCH'})[0] == [
        [-EINVAL] * 6, [-EACCES, -EACCES, -EINVAL, -EINVAL], [-ENOENT] + [-EINVAL] * 3,
        [-EINVAL] * 3, 'BRANCH']


def test_an_event_string_keeps_its_order_and_opens_nothing_before_the_setup(tmp_path):
    def script(p):
        p.init([0])
        p.addEventSet('BR_MISP_RETIRED_ALL_BRANCHES:PMC1:KERNEL,BR_INST_RETIRED_ALL_BRANCHES:PMC0')
        return [[p.getCounterName(0, e) for e in range(p.getNumberOfEvents(0))],
                p.getEventName(0, 1), p.getNumberOfMetrics(0), p.getGroupName(0),
                p.getGroupInfoShort(0), p.getGroupInfoLong(0)]
    assert simulated(script, log=tmp_path / 'log')[0] == [
        ['PMC1:KERNEL', 'PMC0', 'FIXC0', 'FIXC1', 'FIXC2'], 'BR_INST_RETIRED_ALL_BRANCHES', 0,
        'Custom', 'Custom', 'Custom']
    assert len((tmp_path / 'log').read_text().splitlines()) == 1


def rates_by_position(p, events):
    """As ClusterCockpit's collector takes them."""
    assert (p.init([0]), p.addEventSet(events), p.setupCounters(0), p.startCounters()) == (0,) * 4
    time.sleep(0.1)
    assert p.stopCounters() == 0
    return [(p.getCounterName(0, e), p.getResult(0, e, 0) / p.getTimeOfGroup(0))
            for e in range(p.getNumberOfEvents(0))]


def test_merge_keeps_its_position():
    rows, said = call_library(rates_by_position, Simulation('zen5').command(),
                              'RETIRED_SSE_AVX_FLOPS_ALL:PMC2,MERGE:PMC3,RETIRED_INSTRUCTIONS:PMC4,'
                              'RAPL_CORE_ENERGY:PWR0,RAPL_PKG_ENERGY:PWR1')
    assert ([label for label, _ in rows], said) == (['PMC2', 'PMC3', 'PMC4', 'PWR0', 'PWR1'], '')
    flops, merge, instructions, core_watts, package_watts = (rate for _, rate in rows)
    assert merge == 0 < core_watts < package_watts < 1e6 < min(flops, instructions)


@pytest.mark.parametrize('channels, says', [(8, ''), (6, "6 of this machine's 8 MBOX units")])
def test_ice_lake_has_its_channels_on_the_first_eight_mboxes(channels, says):
    node = Simulation('icx-small')
    rows, said = call_library(rates_by_position, node.command(),
                              ','.join(f'CAS_COUNT_RD:MBOX{n}C0' for n in range(channels)))
    assert [rate > 0 for _, rate in rows[:channels]] == [True] * channels
    assert says in said if says else said == ''


def test_the_groups_are_those_that_the_tool_lists():
    def script(p):
        arrays = [ctypes.POINTER(ctypes.c_char_p)() for _ in range(3)]
        count = p.getGroups(*map(ctypes.byref, arrays))
        groups = [[array[i].decode() for array in arrays] for i in range(count)]
        p.returnGroups(count, *arrays)
        return groups
    groups, _ = simulated(script)
    listed = run(*Simulation('hsx').command(PERFCTR, '-a')).stdout.splitlines()[2:]
    assert [group[:2] for group in groups] == [line.strip().split('\t') for line in listed]
    assert len(groups) > 10 and all(text for _, _, text in groups)


@needs_root
def test_another_users_lock():
    def script(p, other):
        def give(user):
            os.chown('/var/run/likwid.lock', user, -1)
        open('/var/run/likwid.lock', 'w').close()
        calls = [lambda: p.init([0]), lambda: p.addEventSet('BRANCH') or p.setupCounters(0),
                 p.startCounters]
        give(other)
        results = [calls[0]()]
        give(0)
        assert [call() for call in calls] == [0, 0, 0]
        give(other)
        return results + [p.stopCounters(), p.startCounters(), p.setupCounters(0)]
    private = ['unshare', '--mount', 'sh', '-c', 'mount -t tmpfs none /run && exec "$@"', 'sh']
    results, said = call_library(script, [*private, *Simulation('hsx').command()], NOBODY)
    assert results == [-EPERM] * 4 and f'gives the counters to user {NOBODY}' in said


def test_a_process_is_counted_with_old_new_and_ended_threads():
    def script(p, cpus):
        import mmap
        import threading

        def work(go):
            go.wait()
            with mmap.mmap(-1, 10_000 * mmap.PAGESIZE) as memory:
                memory[::mmap.PAGESIZE] = bytes(10_000)

        def start():
            go = threading.Event()
            thread = threading.Thread(target=work, args=[go])
            thread.start()
            return lambda: (go.set(), thread.join())

        def faults(*jobs):
            for job in jobs:
                job()
            assert p.readCounters() == 0
            return sum(p.getLastResult(-1, 0, t) for t in range(len(cpus)))
        os.environ['LIKWID_PERF_PID'] = str(os.getpid())
        old = [start(), start()]
        p.init(cpus)
        assert [p.addEventSet('PAGE_FAULTS:SW0') for _ in range(2)] == [0, 1]
        assert p.switchActiveGroup(0) == 0
        counts = [faults(*old, start())]
        assert p.switchActiveGroup(1) == 0
        between = start()
        assert p.switchActiveGroup(0) == 0
        if not os.fork():
            p.finalize()
            os._exit(0)
        os.wait()
        faults()
        return counts + [faults(between)]
    assert call_library(script, cpu_wide(), CPUS)[0] == pytest.approx([30_000, 10_000], rel=0.03)


def test_the_markers_set_is_the_active_one_until_close(tmp_path):
    def script(perfmon):
        os.sched_setaffinity(0, [1])
        perfmon.dll.likwid_markerInit()
        seen = {'first': perfmon.getGroupName(-1), 'start': perfmon.startCounters()}
        perfmon.dll.likwid_markerNextGroup()
        perfmon.dll.likwid_markerStartRegion(b'nap')
        time.sleep(0.05)
        perfmon.dll.likwid_markerStopRegion(b'nap')
        seen['second'] = perfmon.getIdOfActiveGroup()
        seen['ipc'] = perfmon.getResult(-1, 0, 1) / perfmon.getResult(-1, 1, 1)
        shared = perfmon.getNumberOfEvents(-1) - 1
        seen['unknown'] = [math.isnan(perfmon.getResult(-1, event, thread))
                           for event, thread in ((0, 0), (0, 2), (shared, 1), (shared + 1, 1))]
        perfmon.dll.likwid_markerClose()
        return {**seen, 'closed': perfmon.getIdOfActiveGroup()}

    node = Simulation('hsx', skew=True)
    seen, _ = call_library(script, node.command(), env={
        'LIKWID_EVENTS': 'BRANCH|MEM', 'LIKWID_THREADS': '0,1', 'LIKWID_MODE': '-1',
        'LIKWID_FILEPATH': tmp_path / 'regions'})
    assert seen == {'first': 'BRANCH', 'start': -EINVAL, 'second': 1, 'unknown': [True] * 4,
                    'ipc': pytest.approx(node.truth()['cpus'][1]['ipc'], rel=1e-3), 'closed': -1}
