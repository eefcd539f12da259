"""The Marker API without the tool: page faults on this kernel, and hardware events on simnode."""
import math
import os

import pytest

from rigs.simnode import Simulation
from support.marked import read_regions, variables
from support.programs import BIN, SANITIZED_BIN, run

FAULTS = 'PAGE_FAULTS:SW0'
CPU = min(os.sched_getaffinity(0))
PREFIX = BIN.parent / 'lib/hpmon/likwid'


def faults(count):
    """A region's first run also faults in some code and stack."""
    return pytest.approx(count + 20, abs=20)


@pytest.fixture
def marked(tmp_path):
    def take(steps, events=FAULTS, node=None, cpus=str(CPU), programs=BIN, **more):
        path = tmp_path / 'regions'
        launcher = node.command() if node else ['taskset', '-c', CPU]
        result = run(*launcher, programs / 'marked', *steps.split(),
                     env={**variables(path, events, cpus), **more})
        result.regions = read_regions(path) if path.exists() else None
        return result
    return take


def totals(regions):
    return {tag: (columns[CPU].calls, columns[CPU].events[0]) for tag, columns in regions.items()}


def test_without_the_variables_the_program_runs_on():
    result = run(BIN / 'marked', *'init threadinit start a stop a get a switch close'.split())
    assert result.stderr == ('Running without Marker API. '
                             'Activate Marker API with -m on commandline.\n')
    assert result.stdout == 'start a -14\nstop a -14\nget a -1 -1.000000000\n'


@pytest.mark.parametrize('events, cpus, cause', [
    ('NO_SUCH_GROUP', '0', 'NO_SUCH_GROUP'), ('|', '0', 'LIKWID_EVENTS names no group'),
    (FAULTS, '0,x', '"x" is no CPU'), (FAULTS, '4000', 'CPU 4000')])
def test_bad_variables_are_explained(marked, events, cpus, cause):
    result = marked('init start a close', events, cpus=cpus)
    assert cause in result.stderr
    assert (result.stdout, result.regions) == ('start a -14\n', None)


def test_regions_nest_and_overlap_and_keep_their_order(marked):
    result = marked('init start foo faults 100 start foobar faults 200 start c faults 400 stop foo '
                    'faults 800 stop c stop foobar start c faults 1600 stop c close')
    assert list(totals(result.regions).items()) == [
        ('foo-0', (1, faults(700))), ('foobar-0', (1, faults(1400))), ('c-0', (2, faults(2800)))]
    assert result.stderr == ''


def test_a_sequence_of_regions_may_change(marked):
    """`many` writes its tags into one buffer, and each call follows others than the last time."""
    result = marked('init many 3 many 3 many 2 start r2 faults 100 start r0 faults 200 stop r2 '
                    'stop r1 stop r0 many 1 start r2 faults 400 stop r2 stop r2 close')
    assert result.stdout == 'stop r1 -14\nstop r2 -14\n'
    assert totals(result.regions) == {'r0-0': (5, faults(200)), 'r1-0': (3, faults(0)),
                                      'r2-0': (4, faults(700))}


def test_get_reset_and_write(marked, tmp_path):
    result = marked(f'init start a faults 300 sleep 20 stop a get a write {tmp_path}/early reset a '
                    f'get a get none start a faults 100 stop a write {tmp_path}/no/file close')
    first, *rest = result.stdout.splitlines()
    calls, seconds, count = map(float, first.split()[2:])
    assert (calls, count) == (1, faults(300)) and seconds >= 0.02
    assert rest == ['get a 0 0.000000000 0', 'get none 0 0.000000000',
                    f'write {tmp_path}/no/file -2']
    assert totals(read_regions(tmp_path / 'early')) == {'a-0': (1, count)}
    assert totals(result.regions) == {'a-0': (1, faults(100))}


def test_mistakes_are_reported_and_cost_only_themselves(marked):
    result = marked('init stop none reset none register idle start a faults 500 start a reset a '
                    'faults 100 stop a stop a start a close start a')
    assert result.stdout == 'stop none -14\nreset none -14\nreset a -14\nstop a -14\nstart a -14\n'
    assert totals(result.regions) == {'a-0': (1, faults(100))}
    for warning in 'a is started while it runs', 'idle was never completed', 'a is still running':
        assert warning in result.stderr


def test_threads_share_a_cpu_and_outlive_their_end_and_a_missing_close(marked):
    result = marked('init start main threads 5 start a meet faults 1000 meet stop a end stop main '
                    'exit')
    assert totals(result.regions)['a-0'] == (5, pytest.approx(5050, abs=50))
    assert totals(result.regions)['main-0'][1] < 500
    assert result.regions['a-0'][CPU].seconds < result.regions['main-0'][CPU].seconds


def test_switch_keeps_a_record_for_each_set_and_splits_an_open_region(marked):
    result = marked('init start a faults 100 stop a start open faults 200 switch '
                    'start a faults 400 stop a stop open switch start a faults 800 stop a close',
                    f'{FAULTS}|MINOR_FAULTS:SW0')
    assert totals(result.regions) == {'a-0': (2, faults(900)), 'open-0': (1, faults(200)),
                                      'a-1': (1, faults(400)), 'open-1': (1, faults(400))}


def test_a_switch_by_another_thread_leaves_an_open_region_in_its_set(marked):
    result = marked('init start a threads 1 switch end faults 500 stop a start a faults 100 stop a',
                    f'{FAULTS}|MINOR_FAULTS:SW0')
    assert totals(result.regions) == {'a-0': (1, faults(500)), 'a-1': (1, faults(100))}


def test_a_forked_child_reports_only_its_own_work(marked, tmp_path):
    steps = 'init start a faults 300 stop a forks 2 start b faults 700 stop b end forks 1 close end'
    assert totals(marked(steps).regions) == {'a-0': (1, faults(300))}

    (folder := tmp_path / 'folder').mkdir()
    marked(steps, HPMON_MARKER_FOLDER=folder)
    assert [totals(read_regions(path)) for path in sorted(folder.glob('[!.]*'))] == [
        {'a-0': (1, faults(300))}, {'b-0': (1, faults(700))}, {'b-0': (1, faults(700))}]


def test_a_cancelled_thread_keeps_no_lock(marked):
    result = marked('init threads 1 start a cancel switch stop a end start c stop c close',
                    f'{FAULTS}|{FAULTS}')
    assert list(result.regions) == ['a-0', 'c-1']


@pytest.mark.parametrize('steps', [
    'interrupted a', 'threads 1 end allocating a',  # after a thread, the heap has a lock
    'aside 2 switch write /dev/null end aside 1 forks 1 _exit end end allocating a'])
def test_a_signal_handler_may_close(marked, tmp_path, steps):
    for _ in range(20):  # most signals arrive inside a call, or inside malloc
        result = marked(f'init start a stop a {steps} stop never')
        assert list(result.regions) == ['a-0'] and 'never' not in result.stdout
        (tmp_path / 'regions').unlink()


def test_regions_and_close_do_not_use_the_heap(marked, tmp_path):
    def allocations(steps):
        (tally := tmp_path / 'tally').write_bytes(bytes(16))
        marked(f'init {steps} _exit', LD_PRELOAD=BIN / 'tally_calls.so', TALLY_FILE=tally)
        return tally.read_bytes()[:8]

    assert allocations(f'many 1000 start {"open" * 100} close') == allocations('') != bytes(8)


def test_a_signal_handler_may_have_regions(marked):
    result = marked('init start tick stop tick ticking a 500')
    calls, ticks = map(int, result.stdout.split()[1:])
    assert ticks < 500 and 'has interrupted a marker call' in result.stderr
    assert [columns[CPU].calls for columns in result.regions.values()] == [ticks + 1, calls]


def test_forks_and_runs_in_turn_leak_nothing(marked):
    result = marked('init many 50 threads 4 many 50 end forks 1 many 2 close end switch close '
                    'init many 3 close', f'{FAULTS}|{FAULTS}', programs=SANITIZED_BIN)
    assert (list(result.regions), result.stderr) == (['r0-0', 'r1-0', 'r2-0'], '')


def test_threads_beyond_the_soft_limit_on_descriptors_are_counted(tmp_path):
    run('prlimit', '--nofile=32:', 'taskset', '-c', CPU, BIN / 'marked',
        *'init threads 64 start a meet faults 100 stop a end'.split(),
        env=variables(tmp_path / 'regions', FAULTS, str(CPU)))
    assert totals(read_regions(tmp_path / 'regions')) == {'a-0': (64, pytest.approx(6700, abs=300))}


def test_a_pair_makes_two_calls_where_registers_cannot_be_read(marked, tmp_path):
    def calls(pairs):
        node = Simulation('hsx', state_dir=tmp_path / str(pairs))
        marked(f'init pairs a {pairs}', 'L3', node, '0')
        return node.totals().syscalls

    assert calls(1001) - calls(1) == 2000


def test_only_the_first_use_of_a_region_takes_a_shared_lock(marked):
    def allocations_and_locks(steps):
        result = marked(f'init threads 1 {steps} end close', LD_PRELOAD=BIN / 'tally_calls.so')
        return [int(word) for word in result.stderr.split()]

    few, first = allocations_and_locks('many 1'), allocations_and_locks('many 1000')
    assert first[1] >= few[1] + 999
    assert allocations_and_locks('many 1000 ' * 20) == first


def test_a_thread_keeps_its_column_when_it_moves_and_needs_no_privilege(marked):
    node = Simulation('hsx', paranoid=2)
    result = marked('init cpu 3 start a sleep 100 cpu 5 sleep 100 stop a '
                    'threads 1 cpu 1 start a stop a end', 'INSTR_RETIRED_ANY:FIXC0', node, '1,3,5')
    assert list(result.regions['a-0']) == [1, 3]
    column = result.regions['a-0'][3]
    assert column.events[0] / column.seconds == pytest.approx(
        node.truth()['cpus'][3]['instructions'], rel=0.1)


def test_threadinit_pins_in_the_order_of_the_list(marked):
    result = marked('init start a stop a', FAULTS, Simulation('hsx'), '6,2', LIKWID_PIN='6,2')
    assert list(result.regions['a-0']) == [6]
    result = marked('threads 2 init threadinit threadinit start a stop a end', FAULTS,
                    Simulation('hsx'), '6,2', LIKWID_PIN='6,2')
    assert list(result.regions['a-0']) == [6, 2]


def test_a_hybrid_adds_up_its_core_types(marked):
    node = Simulation('adl')
    cpus = node.truth()['cpus']
    small = next(number for number in range(len(cpus)) if cpus[number]['efficient'])
    result = marked(f'init cpu 0 start both start big sleep 200 stop big cpu {small} '
                    'start small sleep 200 stop small stop both', 'INSTR_RETIRED_ANY:FIXC0', node)
    both, big, little = (result.regions[f'{tag}-0'][0] for tag in ('both', 'big', 'small'))
    assert big.events[0] / big.seconds == pytest.approx(cpus[0]['instructions'], rel=0.1)
    assert little.events[0] / little.seconds == pytest.approx(cpus[small]['instructions'], rel=0.1)
    assert both.events[0] == pytest.approx(big.events[0] + little.events[0], rel=0.1)


ENERGY = 'PWR_PKG_ENERGY:PWR0'


@pytest.mark.parametrize('model', ['hsx', 'gnr'])  # a PMU, and powercap's files
def test_threads_count_a_socket_once(marked, model):
    node = Simulation(model)
    result = marked('init threads 4 start a meet sleep 300 stop a end', ENERGY, node, '0')
    column = result.regions['a-0'][0]
    assert column.calls == 4
    assert column.events[0] / column.seconds == pytest.approx(
        node.truth()['sockets'][0]['watts_pkg'], rel=0.25)


def test_pinned_threads_leave_a_socket_to_its_first_cpu(marked):
    result = marked('init threads 1 cpu 1 start a start alone sleep 50 stop alone stop a end '
                    'cpu 0 start a sleep 50 stop a', ENERGY, Simulation('hsx'), '0,1')
    assert result.regions['a-0'][0].events[0] > 0
    assert result.regions['a-0'][1].events[0] == 0
    assert math.isnan(result.regions['alone-0'][1].events[0])


def test_processes_count_a_socket_once(marked, tmp_path):
    (folder := tmp_path / 'folder').mkdir()
    marked('init start a forks 2 start a sleep 50 stop a end stop a', ENERGY, Simulation('hsx'),
           '0', HPMON_MARKER_FOLDER=folder)
    parent, *children = (read_regions(path)['a-0'][0].events[0]
                         for path in sorted(folder.glob('[!.]*')))
    assert parent > 0 and children == [0, 0]


def test_shared_counters_that_are_forbidden_are_unknown(marked):
    result = marked('init start a sleep 10 stop a', ENERGY, Simulation('hsx', paranoid=2), '0')
    energy, instructions, *_ = result.regions['a-0'][0].events
    assert math.isnan(energy) and instructions > 0
    assert 'some events cannot be counted' in result.stderr


FORTRAN = '''
program marked
  use likwid
  implicit none
  character(len=30) :: padded = "two words"
  double precision :: events(8), seconds
  integer :: stored = 8, calls

  call likwid_markerInit()
  call likwid_markerThreadInit()
  call likwid_markerRegisterRegion(padded)
  call likwid_markerStartRegion("two words")
  call likwid_markerStopRegion(padded)
  call likwid_markerResetRegion(padded)
  call likwid_markerStartRegion(padded)
  call likwid_markerStopRegion("two words")
  call likwid_markerGetRegion(padded, stored, events, seconds, calls)
  print *, stored, calls
  call likwid_markerWriteFile("early   ")
  call likwid_markerNextGroup()
  call likwid_markerClose()
end program
'''


def test_fortran(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / 'marked.f90').write_text(FORTRAN)
    run('gfortran', f'-I{PREFIX}/include', 'marked.f90', f'-L{PREFIX}/lib', '-llikwid',
        f'-Wl,-rpath,{PREFIX}/lib')
    result = run('taskset', '-c', CPU, './a.out',
                 env=variables(tmp_path / 'late', FAULTS, str(CPU)))
    assert (result.stdout.split(), result.stderr) == (['1', '1'], '')
    for name in 'early', 'late':
        assert totals(read_regions(tmp_path / name)) == {'two words-0': (1, faults(0))}
