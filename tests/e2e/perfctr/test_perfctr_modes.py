"""hpmon-perfctr's options, turns, timeline and warnings, on simulated servers."""
import shutil

import pytest

from rigs.simnode import Simulation
from support.programs import PERFCTR, run
from support.tables import Tables

NODE = Simulation('icx-small', skew=True)
RUNTIME = 'Runtime (RDTSC) [s]'


def perfctr(line, *command, node=NODE, **options):
    return run(*node.command(PERFCTR, *line.split(), *command), **options)


def sets(text):
    return [Tables(part) for part in text.split('\nGroup ')[1:]]


def samples(text):
    return [[float(field) for field in line.split()] for line in text.splitlines()
            if line[0].isdigit()]


@pytest.mark.parametrize('line, named', [
    ('--gruop BRANCH true', '--group'),
    ('-execpi -g BRANCH true', '--execpid'),
    ('-C0 -g BRANCH true', 'separate words'),
    ('--group=BRANCH true', 'separate words'),
    ('-m -g BRANCH -t 1s true', 'do not combine'),
    ('-m -g BRANCH --perfpid 1 true', 'do not combine'),
    ('-m -g BRANCH', 'needs a command'),
    ('-g BRANCH -S 1s -t 1s', 'do not combine'),
    ('-g BRANCH --execpid --perfpid 1 true', 'do not combine'),
    ('-g BRANCH -S 2', '-S'),
    ('-g BRANCH -T 0s true', 'above zero'),
    ('-g BRANCH -V 4 true', 'from 0 to 3'),
    ('-g BRANCH -M 2 true', 'from 0 to 1'),
    ('-g BRANCH --perfflags x true', 'hexadecimal'),
    ('-g BRANCH --perfpid 2147483647', 'no running process 2147483647'),
    ('-g BRANCH', 'no command'),
    ('-H', '-g'),
])
def test_a_mistake_is_named(line, named):
    result = run(PERFCTR, *line.split(), status=1)
    assert named in result.stderr
    assert not result.stdout


def test_the_version_follows_the_name(tmp_path):
    (tmp_path / 'likwid-perfctr').symlink_to(PERFCTR)
    assert run(tmp_path / 'likwid-perfctr', '--version').stdout.startswith(
        'likwid-perfctr -- Version 5.5.1 (commit: ')
    assert run(PERFCTR, '-v').stdout.startswith('hpmon-perfctr -- Version ')


def test_the_strongest_listing_wins():
    assert perfctr('-e -E BR_ -a -i').stdout.startswith('This architecture has')
    assert 'Group name\tDescription' in perfctr('-a -H -g BRANCH -i').stdout


def test_options_without_effect_are_accepted_and_verbosity_adds():
    result = perfctr('-f --force -P -M 1 --perfflags 0 --verbose 2 --c 0 -group BRANCH -- echo -n')
    assert 'Executing: echo -n\n' in result.stdout and 'CPU family:' in result.stdout
    assert 'config=0xc4' in result.stderr
    assert Tables(result.stdout).value('INSTR_RETIRED_ANY', 0) > 0


@pytest.mark.parametrize('scope', ['', '--execpid'])
def test_groups_take_turns(scope):
    branch, flops = sets(perfctr(f'{scope} -c 0 -g BRANCH -g FLOPS_DP -T 100ms sleep 1').stdout)
    truth = NODE.truth()['cpus'][0]
    assert branch.value('CPI', 0) == pytest.approx(1 / truth['ipc'], rel=0.02)
    assert flops.value('DP [MFLOP/s]', 0) == pytest.approx(truth['flops_dp'] / 1e6, rel=0.05)
    times = branch.value(RUNTIME, 0), flops.value(RUNTIME, 0)
    assert sum(times) > 0.9 and min(times) > 0.2 * sum(times)


def test_a_group_without_a_turn_is_unknown():
    result = perfctr('-c 0 -g BRANCH -g FLOPS_DP -T 100s true')
    assert sets(result.stdout)[1].rows['INSTR_RETIRED_ANY']['HWThread 0'] == '-'
    assert 'group 2 (FLOPS_DP) was not measured' in result.stderr and '-T' in result.stderr


def test_a_timeline_keeps_to_its_grid():
    result = perfctr('-c 0,1 -g BRANCH -t 20ms sleep 1')
    lines = samples(result.stderr)
    assert '# HWThreads: 0|1\n' in result.stdout and '+--' not in result.stdout
    assert lines[0][3] >= 0.02
    # Were deadlines relative, each tick's lateness would add to that of all later ones.
    assert min(line[3] % 0.02 for line in lines[len(lines) // 2:]) < 0.001
    truth = NODE.truth()['cpus']
    for line in lines:
        assert line[:3] == [1, 8, 2]
        assert line[10:12] == pytest.approx([1 / truth[cpu]['ipc'] for cpu in (0, 1)], rel=0.02)
    assert sum(line[4] for line in lines) == pytest.approx(lines[-1][3], rel=0.2)


def test_a_timeline_of_two_sets_in_a_file(tmp_path):
    result = perfctr('-c 0 -g BRANCH -g FLOPS_DP -t 100ms -o', tmp_path / 't.txt', 'sleep', 1)
    text = (tmp_path / 't.txt').read_text()
    assert text.count('# GID') == 2
    assert [line[0] for line in samples(text)[:3]] == [1, 2, 1]
    assert not result.stdout and not samples(result.stderr)


@pytest.mark.parametrize('watchdog, count, cause', [
    (False, 6, 'more events than there are free counters'), (True, 4, 'the NMI watchdog holds')])
def test_multiplexing_names_its_cause(watchdog, count, cause):
    events = ','.join(f'cpu/event=0xc4,umask={1 << bit}/' for bit in range(count))
    result = perfctr(f'-c 0 -g {events} -S 200ms', node=Simulation('snb', watchdog=watchdog))
    assert 'multiplexed' in result.stderr and cause in result.stderr
    assert ('watchdog' in result.stderr) == watchdog


def test_multiplexing_names_a_running_profiler(tmp_path):
    events = ','.join(f'cpu/event=0xc4,umask={1 << bit}/' for bit in range(6))
    (tmp_path / 'perf').symlink_to(shutil.which('sleep'))
    result = perfctr(f'-c 0 -g {events} -S 200ms', tmp_path / 'perf', 2, node=Simulation('snb'))
    assert 'is running as process' in result.stderr


def test_the_tutorials_commands_on_sandy_bridge():
    node = Simulation('snb', skew=True)
    truth = node.truth()['cpus']
    tables = Tables(perfctr('-c 3,5 -g UOPS_ISSUED_ANY:PMC0,INSTR_RETIRED_ANY:FIXC0 sleep 0.3',
                            node=node).stdout)
    for cpu in 3, 5:
        assert tables.value('UOPS_ISSUED_ANY', cpu) > 0
        assert (tables.value('INSTR_RETIRED_ANY', cpu) / tables.value('CPU_CLK_UNHALTED_CORE', cpu)
                == pytest.approx(truth[cpu]['ipc'], rel=0.01))
    tables = Tables(perfctr('-c 3 -g BRANCH -S 2s', node=node).stdout)
    assert tables.value(RUNTIME, 3) >= 1.999
    assert tables.value('Branch misprediction ratio', 3) == pytest.approx(
        truth[3]['branch_miss_ratio'], rel=0.01)
    assert any(line.startswith('PMC0,') and 'EDGEDETECT' in line and 'MATCH0' in line
               for line in perfctr('-e', node=node).stdout.splitlines())


# Intel's manual: edge is bit 18 and the threshold bits 24-31. The offcore register has the request
# in bits 0-15, and the response above.
@pytest.mark.parametrize('event, config, config1', [
    ('ARITH_DIVIDER_CYCLES:PMC0:EDGEDETECT:THRESHOLD=0x1', 0x1040114, 0),
    ('OFFCORE_RESPONSE_0_OPTIONS:PMC0:MATCH0=0x0077:MATCH1=0x60040', 0x1b7, 0x600400077),
])
def test_the_tutorials_options_are_encoded(tmp_path, event, config, config1):
    node = Simulation('snb', log=tmp_path / 'opens')
    tables = Tables(perfctr(f'-g {event} true', node=node).stdout)
    assert tables.value(event.split(':')[0], 0) >= 0
    assert (config, config1) in {(int(str(call['config']), 0), int(str(call['config1']), 0))
                                 for call in node.opens() if call['result'] >= 0}
