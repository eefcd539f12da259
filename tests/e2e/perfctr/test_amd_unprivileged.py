"""AMD's clock registers need kernel mode. An ordinary user gets core events in their place."""
import pytest

from rigs.simnode import Simulation
from support.programs import PERFCTR, run
from support.tables import Tables


def measure(node, group):
    result = run(*node.command(PERFCTR, '-c', '0', '-g', group, 'sleep', '0.2'))
    return Tables(result.stdout), result


def test_the_clock_comes_from_core_and_reference_cycles():
    node = Simulation('zen4-df', skew=True, paranoid=2)
    tables, _ = measure(node, 'BRANCH')
    assert tables.value('Clock [MHz]', 0) == pytest.approx(node.truth()['cpus'][0]['mhz'], rel=0.01)


def test_a_stand_in_never_makes_the_others_take_turns():
    node = Simulation('zen4-df', skew=True, paranoid=2)
    events = ('MAX_CPU_CLOCK:FIXC2,RETIRED_INSTRUCTIONS:PMC0,CPU_CLOCKS_UNHALTED:PMC1,'
              'RETIRED_BRANCH_INSTR:PMC2,RETIRED_MISP_BRANCH_INSTR:PMC3,'
              'RETIRED_SSE_AVX_FLOPS_ALL:PMC4')
    tables, result = measure(node, events)
    assert 'no counter is left for a substitute' in result.stderr
    assert 'scaled' not in result.stderr
    assert tables.value('RETIRED_INSTRUCTIONS', 0) / tables.value('CPU_CLOCKS_UNHALTED', 0) == (
        pytest.approx(node.truth()['cpus'][0]['ipc'], rel=0.01))
