"""A column's time, where threads or processes share its CPU. The region "all" spans each run, and
sleeps give the least that its parts take, so the bounds hold under any load."""
import os

import pytest

from rigs.simnode import Simulation
from support.programs import BIN, PERFCTR, run
from support.tables import regions

CPU = min(os.sched_getaffinity(0))
TIME = 'RDTSC Runtime [s]'
CALL = 'start a sleep 40 stop a'


def measure(steps, events='FAULTS', node=None):
    command = [PERFCTR, '-m', '-C', 0 if node else CPU, '-g', events, BIN / 'marked',
               *f'init start all {steps} stop all'.split()]
    tables = regions(run(*(node.command(*command) if node else command)).stdout)
    return {title.split(',')[0]: table for title, table in tables.items()}


@pytest.mark.parametrize('steps, inside, outside', [
    (f'threads 1 {CALL} end sleep 20 ' * 5, 0.2, 0.1),
    (f'forks 1 {CALL} end sleep 20 ' * 5, 0.2, 0.1),
    (f'threads 5 lock {CALL} sleep 20 unlock meet end', 0.2, 0.1),
    ('threads 5 start a meet sleep 100 stop a end sleep 20', 0.1, 0.02),
    ('forks 5 start a sleep 100 stop a end sleep 20', 0.1, 0.02),
    ('threads 5 lock start a sleep 40 unlock sleep 40 stop a end sleep 20', 0.24, 0.02),
    (f'start a forks 1 {CALL} sleep 20 end stop a sleep 20 forks 1 {CALL} end', 0.1, 0.02),
    ('start a ' + f'threads 1 {CALL} end sleep 20 ' * 3, 0.12, 0.06),
    ('forks 1 start a _exit end ' + f'forks 1 {CALL} end sleep 20 ' * 3, 0.12, 0.06),
    (f'threads 3 lock {CALL} unlock meet reset a meet lock {CALL} unlock end', 0.12, 0.12),
], ids=['threads in turn', 'processes in turn', 'living threads in turn', 'threads at once',
        'processes at once', 'overlapping', 'one within another', 'beside an open call',
        'after a process died in it', 'after a warm-up'])
def test_the_time_is_that_in_which_any_was_inside(steps, inside, outside):
    tables = measure(steps)
    assert inside <= tables['a'].value(TIME, CPU) <= tables['all'].value(TIME, CPU) - outside


@pytest.mark.parametrize('kind', ['threads', 'forks'])
def test_five_in_turn_give_the_true_rate(kind):
    node = Simulation('icx-small')
    table = measure(f'{kind} 1 {CALL} end ' * 5, 'INSTR_RETIRED_ANY:FIXC0', node)['a']
    assert table.value('INSTR_RETIRED_ANY', 0) / table.value(TIME, 0) == pytest.approx(
        node.truth()['cpus'][0]['instructions'], rel=0.1)


def test_the_power_is_true_although_one_of_five_reads_it():
    node = Simulation('icx-small')
    table = measure('threads 5 lock start a sleep 100 stop a unlock meet end',
                    'PWR_PKG_ENERGY:PWR0', node)['a']
    assert table.value(TIME, 0) >= 0.5
    assert table.value('PWR_PKG_ENERGY', 0) / table.value(TIME, 0) == pytest.approx(
        node.truth()['sockets'][0]['watts_pkg'], rel=0.25)


def test_reading_the_channels_adds_nothing_to_a_short_region():
    node = Simulation('icx-small', cores=2)
    result = run(*node.command(PERFCTR, '-C', '0', '-g', 'MEM', '-m', BIN / 'marked', 'init',
                               *'start a stop a'.split() * 200, 'close'))
    (tables,) = regions(result.stdout).values()
    rate = float(tables.rows['Memory read bandwidth [MBytes/s]']['HWThread 0'])
    assert rate * 1e6 == pytest.approx(node.truth()['sockets'][0]['mem_read_bytes'], rel=0.05)
