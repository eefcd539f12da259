"""An ordinary user's hpmon-perfctr on a CPU with two types of core."""
import pytest

from rigs.simnode import Simulation
from support.programs import PERFCTR, run
from support.tables import Tables

NODE = Simulation('adl', watchdog=True, paranoid=2)
SMALL_CPU = 8
# Beside the watchdog, the cycles need one of the small core's six general counters.
ONE_TOO_MANY = ','.join(f'GENERIC_EVENT:PMC{n}:CONFIG=0xc4:UMASK={n}' for n in range(6))


def test_a_set_for_a_small_core_is_split_by_a_tool_that_runs_on_a_large_one():
    tables = Tables(run(*NODE.command(PERFCTR, '-C', str(SMALL_CPU), '-g', ONE_TOO_MANY,
                                      'sleep', '0.5')).stdout)
    instructions, cycles = (tables.value(event, SMALL_CPU)
                            for event in ('INSTR_RETIRED_ANY', 'CPU_CLK_UNHALTED_CORE'))
    assert instructions / cycles == pytest.approx(NODE.truth()['cpus'][SMALL_CPU]['ipc'], rel=0.01)
