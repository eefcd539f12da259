"""A user's LIKWID-style formulas give true series at every scope that they have."""
import pytest

from rigs.simnode import Simulation
from support.agent import Agent, once, write_config

MINE = '''\
EVENTSET
FIXC1 CPU_CLK_UNHALTED_CORE
UBOXFIX UNCORE_CLOCKTICKS
PWR0 PWR_PKG_ENERGY

METRICS
Slack 1-FIXC1/4e9/time
Mesh [MHz] 1e-6*UBOXFIX/time
Energy [J] PWR0
'''


def test_only_sums_and_ratios_reach_wider_scopes(tmp_path):
    (tmp_path / 'MINE.txt').write_text(MINE)
    node = Simulation('icx-small')
    config = write_config(tmp_path, group_paths=[tmp_path], groups=['MINE'], interval='300ms')
    page, _ = once('--config', config, launcher=node.command())
    truth = node.truth()

    assert {name for name in page.families if '_mine_' in name} == {
        'hpmon_cpu_mine_slack', 'hpmon_socket_mine_mesh_hertz',
        'hpmon_socket_mine_energy_joules_total', 'hpmon_node_mine_energy_joules_total'}
    assert page.value('hpmon_cpu_mine_slack', cpu='3') == pytest.approx(
        1 - truth['cpus'][3]['cycles'] / 4e9, rel=0.01)
    assert page.value('hpmon_node_mine_energy_joules_total') == pytest.approx(
        truth['node']['watts_pkg'] * page.value('hpmon_agent_rotation_seconds'), rel=0.01)


def test_hiding_a_built_in_group_is_pointed_out(tmp_path):
    (tmp_path / 'MEM.txt').write_text(MINE)
    config = write_config(tmp_path, group_paths=[tmp_path], groups=['MEM'], interval='100ms')
    _, log = once('--config', config, launcher=Simulation('icx-small').command())
    assert 'hides the built-in MEM' in log


def test_a_broken_formula_does_not_make_the_agent_plan_again(tmp_path):
    (tmp_path / 'BAD.txt').write_text('EVENTSET\nSW0 PAGE_FAULTS\n\nMETRICS\nTypo SW7/time\n')
    node = Simulation('icx-small', state_dir=tmp_path / 'state')
    config = write_config(tmp_path, group_paths=[tmp_path], groups=['BAD', 'CPI'], interval='100ms')
    with Agent('--config', config, launcher=node.command()) as agent:
        first = agent.rotation(1).rotations
        before = node.totals()
        agent.rotation(first + 10)
        assert (node.totals() - before).open == 0
