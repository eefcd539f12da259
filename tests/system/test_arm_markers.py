"""The Marker API on the kernel's real arm64 PMU driver, whose instruction counts are exact."""
import pytest

from support.marked import read_regions
from support.marker_cost import COST_RUNS, PAIRS, TWO, instructions, pair_costs, run_marked

NINE = ','.join(['INST_RETIRED',
                 *(f'GENERIC_EVENT:PMC{n % 6}:CONFIG={0x20 + n:#x}' for n in range(8))])

RUNS = {
    'loops': (TWO, 'loop a 2000 loop b 2000000 loop c 20000000'),
    'threads': (TWO, 'threads 5 meet loop a 30000000 end'),
    'calls': (TWO, f'loop triad 2 start pairs stop pairs pairs triad {PAIRS}'),
    'sealed': (TWO, f'forks 1 loop a 2 sealed a {PAIRS} end get a'),
    'fork': (TWO, 'loop a 2000 forks 1 loop a 4000 close end loop a 2000'),
    'switch': (f'{TWO}|INST_RETIRED:PMC0', 'loop a 2000 switch loop a 4000 switch loop a 2000'),
    'turns': (NINE, 'loop a 200000000'),
}


@pytest.fixture(scope='module')
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp('markers')
    run_marked(folder, {**RUNS, **COST_RUNS})
    return folder


@pytest.mark.parametrize('access, most', [(0, 400), (1, 200)])
def test_a_region_counts_its_loop_and_a_small_constant(folder, access, most):
    extras = [instructions(folder, f'loops{access}', f'{tag}-0') - loop
              for tag, loop in (('a', 2000), ('b', 2_000_000), ('c', 20_000_000))]
    assert all(0 < extra <= most for extra in extras), extras


@pytest.mark.parametrize('access', [0, 1])
def test_five_threads_on_one_cpu(folder, access):
    column = read_regions(folder / f'threads{access}')['a-0'][0]
    assert column.calls == 5
    assert 0 < column.events[0] - 5 * 30_000_000 <= 5 * 400
    assert column.seconds > 2 * 0.03, 'the threads did not take turns'


def test_a_pair_makes_two_reads_or_no_system_call(folder):
    assert (folder / 'calls0.out').read_text() == f'reads {2 * PAIRS + 2}\n'
    assert (folder / 'calls1.out').read_text() == 'reads 0\n'
    for access in 0, 1:  # any other call would have killed the child, and the parent said so
        assert (folder / f'sealed{access}.out').read_text() == 'get a 0 0.000000000\n'


@pytest.mark.parametrize('case', ['user reads', 'alternating'])
def test_a_pair_takes_at_most_600_instructions(folder, case):
    assert all(0 < cost <= 600 for cost in pair_costs(folder)[case]), pair_costs(folder)


@pytest.mark.parametrize('access', [0, 1])
def test_fork_and_switch_leave_counts_exact(folder, access):
    for run, region in ('fork', 'a-0'), ('switch', 'a-0'), ('switch', 'a-1'):
        assert 4000 < instructions(folder, f'{run}{access}', region) <= 4800
        assert (folder / f'{run}{access}.out').read_text() == ''


@pytest.mark.parametrize('access', [0, 1])
def test_more_events_than_counters_are_scaled(folder, access):
    assert instructions(folder, f'turns{access}') == pytest.approx(200_000_000, rel=0.02)
    assert 'counters took turns' in (folder / f'turns{access}.out').read_text()
