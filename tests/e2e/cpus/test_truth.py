"""The agent's numbers on simulated servers, against simnode's truth."""
import time

import pytest

from rigs.simnode import Simulation
from support.agent import Agent, once, write_config
from support.groups import FILLERS, raw_events, write_group
from support.peers import promtool_findings
from support.truth import assert_true

EVERYWHERE = ['flops_per_second', 'instructions_per_cycle', 'instructions_per_second',
              'cycles_per_second', 'clock_hertz', 'branch_misprediction_ratio',
              'memory_bytes_per_second', 'memory_read_bytes_per_second',
              'memory_write_bytes_per_second', 'package_power_watts']
ONLY_INTEL = ['dp_flops_per_second', 'sp_flops_per_second', 'dp_vectorization_ratio',
              'sp_vectorization_ratio', 'dram_power_watts']
GROUPS = ['FLOPS_DP', 'FLOPS_SP', 'BRANCH', 'CPI', 'CLOCK', 'MEM', 'ENERGY']


def measure(folder, node, **settings):
    config = write_config(folder, **{'interval': '500ms', 'cpu_metrics': ['all'], **settings})
    return once('--config', config, launcher=node.command())[0]


@pytest.mark.parametrize('watchdog', [False, True], ids=['free', 'watchdog'])
@pytest.mark.parametrize('model', ['spr', 'icx-small', 'zen4'])
def test_every_scope_is_true(tmp_path, model, watchdog):
    node = Simulation(model, skew=True, watchdog=watchdog)
    page = measure(tmp_path, node, groups=GROUPS)
    assert_true(page, node.truth(), [*EVERYWHERE, 'busy_ratio'])
    if model == 'zen4':
        # It counts both precisions together, and has no counter for the memory's energy.
        assert not [name for name in page.families if name.endswith(tuple(ONLY_INTEL))]
    else:
        assert_true(page, node.truth(), ONLY_INTEL)
    assert page.value('hpmon_agent_multiplexed_counters') == 0
    assert promtool_findings(page.text) == ''


def test_groups_that_all_take_turns_are_true(tmp_path):
    node = Simulation('icx-small', skew=True)
    page = measure(tmp_path, node, groups=GROUPS, pack=False, interval='1s')
    assert_true(page, node.truth(), EVERYWHERE + ONLY_INTEL)


@pytest.mark.parametrize('model', ['icx-small', 'zen4'])
def test_kernel_mode_is_added_on_request(tmp_path, model):
    node = Simulation(model, skew=True)
    page = measure(tmp_path, node, groups=['CPI', 'BRANCH'], kernel_mode=True)
    assert_true(page, node.truth(kernel=True),
                ['instructions_per_cycle', 'instructions_per_second', 'branch_misprediction_ratio'])


def test_software_groups_are_true(tmp_path):
    node = Simulation('icx-small', skew=True)
    page = measure(tmp_path, node, groups=['SCHED', 'FAULTS'], kernel_mode=True)
    assert_true(page, node.truth(kernel=True),
                ['context_switches_per_second', 'page_faults_per_second'])


@pytest.mark.parametrize('offline', [
    pytest.param('1,9,14', id='a-core-and-a-thread'),
    pytest.param('4', id='first-cpu-of-a-socket'),
    pytest.param('8-15', id='no-smt'),
    pytest.param('4-7,12-15', id='a-socket'),
])
def test_offline_cpus_are_not_missed(tmp_path, offline):
    node = Simulation('icx-small', skew=True, offline=offline)
    page, truth = measure(tmp_path, node, groups=GROUPS), node.truth()
    assert_true(page, truth, EVERYWHERE)
    assert page.states('FLOPS_DP') == {'measuring': len(truth['cpus'])}
    assert page.coverage('MEM') >= 0.8


def test_a_cpu_is_labelled_with_its_core_and_socket(tmp_path):
    node = Simulation('icx-small')
    page = measure(tmp_path, node, groups=['CPI'])
    labelled = [labels for labels, _ in page.select('hpmon_cpu_instructions_per_cycle')]
    assert sorted(labelled, key=lambda labels: int(labels['cpu'])) == [
        {name: str(cpu[name]) for name in ('cpu', 'core', 'socket')} for cpu in node.truth()['cpus']
    ]


def test_one_precision_is_not_called_all_flops(tmp_path):
    node = Simulation('icx-small', skew=True)
    page = measure(tmp_path, node, groups=['FLOPS_DP'])
    assert_true(page, node.truth(), ['dp_flops_per_second'])
    assert 'hpmon_node_flops_per_second' not in page.families


# Each fills every counter that cycles could use, so with the watchdog it opens and never runs.
# Branches come first and mispredicted ones last, which puts them in different parts.
@pytest.mark.parametrize('model, events, last', [
    ('spr', ['FIXC1 CPU_CLK_UNHALTED_CORE', *raw_events([0xc4, *FILLERS[:6], 0xc5])], 'PMC7'),
    ('zen4', raw_events([0xc2, *FILLERS[:4], 0xc3]), 'PMC5'),
], ids=['spr', 'zen4'])
def test_a_group_too_large_beside_the_watchdog_is_split(tmp_path, model, events, last):
    write_group(tmp_path, 'LARGE', events, ['Branches PMC0/time', f'Misses {last}/time',
                                            f'Miss ratio {last}/PMC0'])
    node = Simulation(model, skew=True, watchdog=True)
    page, truth = measure(tmp_path, node, groups=['LARGE'], group_paths=[tmp_path]), node.truth()
    assert page.states('LARGE') == {'measuring': len(truth['cpus'])}
    for metric, key in (('branches', 'branches'), ('misses', 'branch_misses'),
                        ('miss_ratio', 'branch_miss_ratio')):
        assert page.value(f'hpmon_node_large_{metric}') == pytest.approx(truth['node'][key], 0.01)
    assert page.value('hpmon_agent_multiplexed_counters') == 0


# A group that takes turns cannot see when, within a rotation, the load changed.
@pytest.mark.parametrize('pack, tolerance', [(True, 0.01), (False, 0.15)], ids=['always', 'turns'])
def test_totals_follow_a_load_step(tmp_path, pack, tolerance):
    node = Simulation('icx-small', skew=True, state_dir=tmp_path)
    config = write_config(tmp_path, interval='200ms', groups=['FLOPS_DP', 'MEM', 'ENERGY'],
                          pack=pack)
    with Agent('--config', config, launcher=node.command()) as agent:
        start = time.monotonic()
        before = agent.fresh_rotation()
        raised_ns = node.step(3)
        during = agent.rotation(agent.scrape().rotations + 8)
        raised_seconds = (node.step(1) - raised_ns) / 1e9
        after = agent.fresh_rotation()
        longest = time.monotonic() - start

    def increase(name):
        return after.value(f'hpmon_node_{name}') - before.value(f'hpmon_node_{name}')

    low, high = node.truth()['node'], node.truth(factor=3)['node']
    assert during.value('hpmon_node_dp_flops_per_second') == pytest.approx(high['flops_dp'], 0.01)
    assert after.value('hpmon_node_cycles_per_second') == pytest.approx(low['cycles'], 0.01)
    # Cycles do not follow the step, so they are a clock for the time between the two pages.
    seconds = increase('cycles_total') / low['cycles']
    assert raised_seconds < seconds < longest
    for name, key in (('dp_flops_total', 'flops_dp'), ('instructions_total', 'instructions'),
                      ('memory_bytes_total', 'mem_bytes'),
                      ('package_energy_joules_total', 'watts_pkg')):
        wanted = low[key] * (seconds - raised_seconds) + high[key] * raised_seconds
        assert increase(name) == pytest.approx(wanted, tolerance), name
