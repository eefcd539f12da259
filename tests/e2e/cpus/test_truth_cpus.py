"""Each kind of CPU gives the true value of what its hardware counts, and nothing else."""
from pathlib import Path

import pytest

from rigs.simnode import Simulation
from support.agent import once, write_config
from support.programs import PERFCTR, run
from support.tables import Tables
from support.truth import assert_absent, assert_true

GROUPS = ['FLOPS_DP', 'FLOPS_SP', 'BRANCH', 'CPI', 'CLOCK', 'MEM', 'ENERGY', 'L2', 'L3', 'DATA',
          'TMA']

EVERYWHERE = {'instructions_per_cycle', 'instructions_per_second', 'cycles_per_second',
              'clock_hertz', 'busy_ratio', 'branch_misprediction_ratio', 'branches_per_instruction',
              'memory_bytes_per_second', 'package_power_watts'}
FLOPS = {'flops_per_second'}
PRECISIONS = {'dp_flops_per_second', 'sp_flops_per_second'}
DIRECTIONS = {'memory_read_bytes_per_second', 'memory_write_bytes_per_second'}
DRAM_POWER = {'dram_power_watts'}
L2_LOADS, L3_LOADS = {'l2_load_bytes_per_second'}, {'l3_load_bytes_per_second'}
L2, L3 = L2_LOADS | {'l2_bytes_per_second'}, L3_LOADS | {'l3_bytes_per_second'}
DATA = {'loads_per_instruction', 'stores_per_instruction'}
TOPDOWN = {f'topdown_{share}_ratio'
           for share in ('frontend_bound', 'bad_speculation', 'retiring', 'backend_bound')}
CONTENTION = {'topdown_smt_contention_ratio'}

XEON = FLOPS | PRECISIONS | DIRECTIONS | DRAM_POWER | L2 | L3 | DATA | TOPDOWN
DARKMONT = FLOPS | PRECISIONS | DIRECTIONS | L3_LOADS | DATA | TOPDOWN
ZEN_3 = FLOPS | L2_LOADS | L3_LOADS | DATA
ZEN_4 = ZEN_3 | DIRECTIONS | TOPDOWN | CONTENTION

# What each CPU has events for, by the vendor's list, besides EVERYWHERE.
COUNTED = {
    'hsx': XEON - FLOPS - PRECISIONS,
    'skx': XEON,
    'gnr': XEON,
    'srf': XEON - L2,
    'adl': DIRECTIONS | L3_LOADS | DATA | TOPDOWN,
    'mtl': XEON - DRAM_POWER - L2,
    'cwf': DARKMONT | DRAM_POWER,
    'ptl': DARKMONT,
    'dmr': XEON - L2 - DATA,
    'zen3': ZEN_3,
    'zen4-df': ZEN_4,
    'zen5': ZEN_4 | PRECISIONS,
    'zen6': ZEN_4 | PRECISIONS,
    'unknown': DIRECTIONS | DRAM_POWER | TOPDOWN,
}
ON_LARGE_CORES = {'adl': FLOPS | PRECISIONS | L2 | (L3 - L3_LOADS), 'mtl': L2,
                  'ptl': L2_LOADS | (L3 - L3_LOADS)}


def measure(folder, node, **settings):
    config = write_config(folder, interval='600ms', cpu_metrics=['all'], **settings)
    return once('--config', config, launcher=node.command())[0]


@pytest.mark.parametrize('watchdog', [False, True], ids=['free', 'watchdog'])
@pytest.mark.parametrize('model', COUNTED)
def test_a_metric_is_true_or_absent(tmp_path, model, watchdog):
    node = Simulation(model, skew=True, watchdog=watchdog)
    page, truth = measure(tmp_path, node, groups=GROUPS), node.truth()
    partial = ON_LARGE_CORES.get(model, set())
    assert_true(page, truth, sorted(EVERYWHERE | COUNTED[model]))
    assert_true(page, truth, sorted(partial), large_cores_only=True)
    assert_absent(page, (XEON | CONTENTION) - COUNTED[model] - partial)


def test_a_small_core_keeps_the_rows_that_it_can_count():
    node, small = Simulation('adl', skew=True), 9
    result = run(*node.command(PERFCTR, '-c', f'0,{small}', '-g', 'FLOPS_DP', '-S', '200ms'))
    tables, truth = Tables(result.stdout), node.truth()['cpus'][small]
    assert truth['efficient']
    assert tables.value('CPI', small) == pytest.approx(1 / truth['ipc'], rel=0.01)
    assert tables.rows['DP [MFLOP/s]'][f'HWThread {small}'] == '-'
    assert 'no event that counts floating-point operations' in result.stderr


def named_configs(node):
    """The PMU and config of every event that the node's sysfs names."""
    script = 'cd /sys/bus/event_source/devices && grep . */format/* */events/*'
    files = dict(line.split(':', 1)
                 for line in run(*node.command('sh', '-c', script)).stdout.splitlines())

    def encode(pmu, term):
        field, _, value = term.partition('=')
        spans = [span.split('-') for span in files[f'{pmu}/format/{field}'][7:].split(',')]
        bits = [bit for span in spans for bit in range(int(span[0]), int(span[-1]) + 1)]
        return sum((int(value or '1', 0) >> index & 1) << bit for index, bit in enumerate(bits))

    return {(path.parts[0], sum(encode(path.parts[0], term) for term in files[name].split(',')))
            for name in files if (path := Path(name)).parts[1] == 'events' and not path.suffix}


def test_an_unknown_cpu_gets_only_events_that_the_kernel_names(tmp_path):
    named = named_configs(Simulation('unknown'))
    node = Simulation('unknown', skew=True, log=tmp_path / 'opens')
    measure(tmp_path, node, groups=GROUPS)
    generic_types = (0, 1)  # PERF_TYPE_HARDWARE and PERF_TYPE_SOFTWARE
    opened = {(record['pmu'], int(record['config'], 16)) for record in node.opens()
              if record['type'] not in generic_types}
    assert {pmu for pmu, _ in opened} >= {'cpu', 'power', 'uncore_imc_0'}
    assert opened <= named
