"""hpmon-perfctr on simulated servers: LIKWID's tables, with true numbers in them."""
import re

import pytest

from rigs.simnode import Simulation
from support.groups import write_group
from support.programs import PERFCTR, run
from support.tables import Tables

NODE = Simulation('icx-small', skew=True)
RULE = '-' * 80


def perfctr(*arguments, node=NODE, **options):
    return run(*node.command(PERFCTR, *arguments), **options)


def close_to(value):
    return pytest.approx(value, rel=0.01)


@pytest.fixture(scope='module')
def truth():
    return NODE.truth()


def test_flops_around_a_command(truth):
    cpus = [5, 0, 2]
    tables = Tables(perfctr('-c', '5,0,2', '-g', 'FLOPS_DP', 'sleep', '0.3').stdout)
    columns = [f'HWThread {cpu}' for cpu in cpus]
    statistics = ['Sum', 'Min', 'Max', 'Avg']
    assert tables.headings == [['Event', 'Counter', *columns], ['Event', 'Counter', *statistics],
                               ['Metric', *columns], ['Metric', *statistics]]
    assert tables.rows['INSTR_RETIRED_ANY']['Counter'] == 'FIXC0'
    for cpu in cpus:
        wanted = truth['cpus'][cpu]
        assert tables.value('Runtime (RDTSC) [s]', cpu) >= 0.3
        assert tables.value('DP [MFLOP/s]', cpu) == close_to(wanted['flops_dp'] / 1e6)
        assert tables.value('Clock [MHz]', cpu) == close_to(wanted['mhz'])
        assert tables.value('CPI', cpu) == close_to(1 / wanted['ipc'])
    flops = [truth['cpus'][cpu]['flops_dp'] / 1e6 for cpu in cpus]
    assert [tables.statistic('DP [MFLOP/s]', column) for column in statistics] == close_to(
        [sum(flops), min(flops), max(flops), sum(flops) / len(flops)])


@pytest.mark.parametrize('model', ['spr', 'zen4'])
def test_the_stethoscope_listens_for_a_time(model):
    node = Simulation(model, skew=True, watchdog=True)
    tables = Tables(perfctr('-c', '1', '-g', 'BRANCH', '-S', '500ms', node=node).stdout)
    assert tables.headings == [['Event', 'Counter', 'HWThread 1'], ['Metric', 'HWThread 1']]
    assert tables.value('Runtime (RDTSC) [s]', 1) >= 0.499
    assert tables.value('Branch misprediction ratio', 1) == close_to(
        node.truth()['cpus'][1]['branch_miss_ratio'])


def test_a_socket_is_in_the_column_of_its_first_cpu(truth):
    tables = Tables(perfctr('-c', '0,1,4,5', '-g', 'MEM', '-S', '300ms').stdout)
    first, second = (socket['mem_bytes'] / 1e6 for socket in truth['sockets'])
    assert [tables.value('Memory bandwidth [MBytes/s]', cpu) for cpu in (0, 1, 4, 5)] == close_to(
        [first, 0, second, 0])


def test_an_event_string_with_options():
    events = 'BR_INST_RETIRED_ALL_BRANCHES:PMC0:KERNEL,BR_MISP_RETIRED_ALL_BRANCHES:PMC1'
    tables = Tables(perfctr('-c', '1', '-g', events, '-S', '300ms').stdout)
    user, both = NODE.truth()['cpus'][1], NODE.truth(kernel=True)['cpus'][1]
    assert 'Group 1: Custom' in tables.text
    assert (tables.value('BR_MISP_RETIRED_ALL_BRANCHES', 1)
            / tables.value('BR_INST_RETIRED_ALL_BRANCHES', 1)
            == close_to(user['branch_misses'] / both['branches']))


def test_a_users_group(tmp_path, truth):
    write_group(tmp_path, 'MINE', ['FIXC0 INSTR_RETIRED_ANY'], ['Speed [MIPS] 1.0E-06*FIXC0/time'])
    tables = Tables(perfctr('-c', '3', '-g', 'MINE', '-S', '300ms',
                            env={'HPMON_GROUP_PATH': f'{tmp_path}/absent:{tmp_path}'}).stdout)
    assert tables.value('Speed [MIPS]', 3) == close_to(truth['cpus'][3]['instructions'] / 1e6)


def test_at_paranoid_2_it_counts_the_command(tmp_path):
    node = Simulation('icx-small', paranoid=2, log=tmp_path / 'opens')
    tables = Tables(perfctr('-c', '0', '-g', 'BRANCH', 'sleep', '0.2', node=node).stdout)
    assert tables.value('CPI', 0) == close_to(1 / node.truth()['cpus'][0]['ipc'])
    assert all(call['pid'] != -1 for call in node.opens() if call['result'] >= 0)


def test_the_commands_output_stands_between_banner_and_results():
    lines = perfctr('-c', '0', '-g', 'BRANCH', 'echo', 'hello').stdout.splitlines()
    assert [re.sub(r'\t.*', '', line) for line in lines[:8]] == [
        RULE, 'CPU name:', 'CPU type:', 'CPU clock:', RULE, 'hello', RULE, 'Group 1: BRANCH']


@pytest.mark.parametrize('script, status', [('exit 7', 7), ('kill -TERM $$', 128 + 15)])
def test_the_exit_status_is_the_commands(script, status):
    result = perfctr('-c', '0', '-g', 'BRANCH', 'sh', '-c', script, status=status)
    assert Tables(result.stdout).value('INSTR_RETIRED_ANY', 0) > 0


@pytest.mark.parametrize('arguments, named', [
    (['-c', '0', '-g', 'NOPE'], 'NOPE'),
    (['-c', '0', '-g', 'NOPE:PMC0'], 'NOPE'),
    (['-c', '99', '-g', 'BRANCH'], '99'),
    (['-c', '0'], '-g'),
])
def test_after_a_mistake_the_command_does_not_run(tmp_path, arguments, named):
    assert named in perfctr(*arguments, 'touch', tmp_path / 'ran', status=1).stderr
    assert not (tmp_path / 'ran').exists()


def test_a_missing_command_is_named(tmp_path):
    missing = str(tmp_path / 'missing')
    assert missing in perfctr('-c', '0', '-g', 'BRANCH', missing, status=1).stderr
