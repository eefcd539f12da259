"""Events from vendor lists. The lists are made up here; the bit layouts are the kernel's."""
import json
import re

import pytest

from rigs.simnode import Simulation
from support.agent import write_config
from support.groups import write_group
from support.programs import HPMON, PERFCTR, run
from support.tables import Tables

HEADER = {'Copyright': 'Made up in the form that Intel uses'}
CORE = [
    {'EventName': 'JUMPS.ALL', 'EventCode': '0xC4', 'UMask': '0x00', 'MSRIndex': '0'},
    {'EventName': 'WAITS.LONG', 'EventCode': '0x91', 'UMask': '0x02', 'CounterMask': '12',
     'Invert': '1', 'EdgeDetect': '1'},
    {'EventName': 'FAR:request=READ:response=ANY.HIT', 'EventCode': '0xB7, 0xBB', 'UMask': '0x01',
     'MSRIndex': '0x1a6,0x1a7', 'MSRValue': '0x10001'},
    {'EventName': 'TICKS.THREAD', 'EventCode': '0x00', 'UMask': '0x02',
     'Counter': 'Fixed counter 1'},
    {'EventName': 'TORN.ENTRY', 'EventCode': 'tbd'},
]
UNCORE = [{'EventName': 'UNC_M_BURSTS.RD', 'Unit': 'iMC', 'EventCode': '0x6b', 'UMask': '0x5a'}]


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return root


def intel(*events):
    return {'Header': HEADER, 'Events': events}


def one(name, code, **more):
    return {'EventName': name, 'EventCode': hex(code), **more}


@pytest.fixture
def perfmon(tmp_path):
    return write(tmp_path / 'perfmon', {
        'mapfile.csv': 'Family-model,Version,Filename,EventType,Core Type,Native Model ID,Role\r\n'
                       'GenuineIntel-6-8F,V1,/OLD/events/old_core.json,core,,,\r\n'
                       'GenuineIntel-6-6A,V1,/NEW/events/new_core.json,core,,,\r\n'
                       'GenuineIntel-6-F3-[0-4],V1,/NEW/events/new_core.json,core,,,\r\n'
                       'GenuineIntel-6-F3,V1,/NEW/events/new_uncore.json,uncore,,,\r\n'
                       'GenuineIntel-6-F3,V1,/NEW/events/absent.json,uncore experimental,,,\r\n'
                       'GenuineIntel-6-9A,V1,/TWO/bigcove_core.json,hybridcore,0x40,1,Core\r\n'
                       'GenuineIntel-6-9A,V1,/TWO/lowmont_core.json,hybridcore,0x20,1,Atom\r\n',
        'OLD/events/old_core.json': intel(one('JUMPS.ALL', 0x92), one('OLD.ONLY', 0x93)),
        'NEW/events/new_core.json': '\ufeff' + json.dumps(intel(*CORE)),
        'NEW/events/new_uncore.json': intel(*UNCORE),
        'TWO/bigcove_core.json': intel(one('BOTH.KINDS', 0x94), one('BIG.ONLY', 0x96)),
        'TWO/lowmont_core.json': intel(one('BOTH.KINDS', 0x95)),
    })


def perfctr(model, *arguments, **options):
    node = Simulation(model) if isinstance(model, str) else model
    return run(*node.command(PERFCTR, *arguments), **options)


def opened(model, folder, events, tmp_path, key='config'):
    node = Simulation(model, log=tmp_path / 'log')
    result = perfctr(node, '--event-path', folder, '-g', events, '-S', '10ms')
    assert 'no such event' not in result.stderr
    return {int(str(record[key]), 0) for record in node.opens() if record['result'] >= 0}


@pytest.mark.parametrize('event, folder', [
    ('JUMPS.ALL', '.'), ('JUMPS_ALL:PMC1', 'NEW'), ('jumps.all:PMC0', 'NEW/events'),
    ('JUMPS_ALL', '..')])
def test_a_cpu_without_a_description_counts_a_listed_event(perfmon, event, folder):
    tables = Tables(perfctr('unknown', '--event-path', perfmon / folder, '-c', '0', '-g', event,
                            '-S', '300ms').stdout)
    rate = tables.value(event.split(':')[0], 0) / tables.value('Runtime (RDTSC) [s]', 0)
    assert rate == pytest.approx(Simulation('unknown').truth()['cpus'][0]['branches'], rel=0.05)


@pytest.mark.parametrize('event, key, value', [
    ('WAITS.LONG', 'config', 0x0c840291),
    ('WAITS_LONG:PMC0:THRESHOLD=0x3', 'config', 0x03840291),
    ('TICKS.THREAD:FIXC1', 'config', 0x3c),
    ('FAR:request=READ:response=ANY.HIT:PMC0', 'config', 0x01b7),
    ('FAR_READ_ANY_HIT', 'config1', 0x10001)])
def test_encodings(perfmon, tmp_path, event, key, value):
    assert value in opened('icx-small', perfmon, event, tmp_path, key)


@pytest.mark.parametrize('name', ['UNC_M_BURSTS.RD', 'UNC_M_BURSTS_RD', 'BURSTS_RD'])
def test_the_agent_counts_an_uncore_event(perfmon, tmp_path, name):
    write_group(tmp_path, 'MINE', [f'MBOX*C0 {name}'], ['Bytes 128*MBOX*C0/time'])
    config = write_config(tmp_path, groups=['MINE'], group_paths=[tmp_path], event_paths=[perfmon],
                          interval='200ms')
    node = Simulation('unknown')
    page = run(*node.command(HPMON, 'agent', '--once', '--config', config)).stdout
    values = re.findall(r'^hpmon_socket_\S*bytes\S*socket="0"\S* (\S+)$', page, re.M | re.I)
    assert [float(value) for value in values] == [
        pytest.approx(node.truth()['sockets'][0]['mem_read_bytes'], rel=0.01)]


@pytest.mark.parametrize('model, folder, event', [
    ('unknown', '.', 'OLD.ONLY'), ('unknown', 'OLD/events', 'JUMPS.ALL'),
    ('zen4', '.', 'JUMPS.ALL')])
def test_another_cpus_list_is_never_used(perfmon, model, folder, event):
    result = perfctr(model, '--event-path', perfmon / folder, '-g', event, 'true', status=1)
    assert 'no such event' in result.stderr
    assert ('has no event list for this CPU' in result.stderr) == (event == 'JUMPS.ALL')


@pytest.mark.parametrize('has_map', [True, False])
def test_each_core_type_of_a_hybrid_has_its_own_list(perfmon, tmp_path, has_map):
    if not has_map:
        (perfmon / 'mapfile.csv').unlink()
    node = Simulation('adl', log=tmp_path / 'log')
    perfctr(node, '--event-path', perfmon / 'TWO', '-g', 'BOTH.KINDS,BIG.ONLY', '-S', '10ms')
    types = {code: {record['type'] for record in node.opens()
                    if int(str(record['config']), 0) == code} for code in (0x94, 0x95, 0x96)}
    assert types[0x94] == types[0x96] == {4}  # cpu_core is PERF_TYPE_RAW
    assert len(types[0x95]) == 1 and types[0x95] != {4}


def test_a_clients_memory_events_stay_off_the_free_running_counters(tmp_path):
    root = write(tmp_path / 'lists', {'uncore.json': [one('UNC_M_OPENS', 0x22, Unit='iMC')]})
    node = Simulation('adl', log=tmp_path / 'log')
    perfctr(node, '--event-path', root, '-g', 'UNC_M_OPENS', '-S', '10ms')
    results = [record['result'] for record in node.opens() if int(str(record['config']), 0) == 0x22]
    assert results and min(results) >= 0


def test_linux_lists_take_the_first_row_that_matches(tmp_path):
    root = write(tmp_path / 'arch', {
        'x86/mapfile.csv': 'AuthenticAMD-25-[[:xdigit:]],v1,three,core\n'
                           'AuthenticAMD-25-[[:xdigit:]]+,v1,four,core\n',
        'x86/three/core.json': [one('ex.thing', 0x91)],
        'x86/four/core.json': [one('ex.thing', 0x1a2, UMask='0x04'), one('ex.newer', 0x92),
                               {'MetricName': 'ratio', 'MetricExpr': '1'}],
        'x86/four/umc.json': [one('umc_cmd.wr', 0x05, Unit='UMCPMC', RdWrMask='0x2')]})
    assert {0x1000004a2, 0x205} <= opened('zen4', root, 'EX_THING,umc_cmd.wr', tmp_path)
    listing = perfctr('zen3', '--event-path', root, '-e').stdout
    assert 'EX_THING, 0x91, 0x0, PMC\n' in listing and 'EX_NEWER' not in listing


def test_arm_lists_refer_to_the_common_events(tmp_path):
    root = write(tmp_path / 'arm64', {
        'mapfile.csv': '# MIDR\n0x00000000410fd0c0,v1,arm/one,core\n',
        'common.json': [one('SHARED_ONE', 0x4321), one('NOT_ON_THIS_CORE', 0x4322)],
        'arm/one/all.json': [{'ArchStdEvent': 'SHARED_ONE'}]})
    listing = perfctr('n1', '--event-path', root / 'arm/one', '-e').stdout
    assert 'SHARED_ONE, 0x4321, 0x0, PMC\n' in listing and 'NOT_ON_THIS_CORE' not in listing


@pytest.mark.parametrize('variable', ['HOME', 'HPMON_EVENT_PATH'])
def test_lists_load_without_a_flag(tmp_path, variable):
    folder = write(tmp_path / '.config/hpmon/events', {'mine.json': intel(*CORE)})
    env = {variable: tmp_path if variable == 'HOME' else f'/nonexistent:{folder}'}
    assert 'JUMPS_ALL, 0xC4, 0x0, PMC\n' in perfctr('unknown', '-e', env=env).stdout


@pytest.mark.parametrize('event', ['JUMPS.ALL', 'JUMPS_ALL', 'JUMPS_ALL:PMC0'])
def test_an_unknown_events_error_says_where_lists_go(event):
    assert '/etc/hpmon/events' in perfctr('icx-small', '-g', event, 'true', status=1).stderr


def test_lists_are_read_only_for_an_unknown_name(tmp_path):
    write(tmp_path, {'torn.json': '[\n{"EventName": '})
    result = perfctr('icx-small', '--event-path', tmp_path, '-g', 'BRANCH', 'true')
    assert 'torn' not in result.stderr
    for arguments in (['-g', 'JUMPS.ALL', 'true'], ['-g', 'JUMPS_ALL:PMC0', 'true'], ['-e']):
        result = perfctr('icx-small', '--event-path', tmp_path, *arguments, status=1)
        assert 'torn.json:2: ' in result.stderr


def test_bad_input_is_named(perfmon, tmp_path):
    def complaint(folder, event='TORN.ENTRY'):
        return perfctr('unknown', '--event-path', folder, '-g', event, 'true', status=1).stderr

    assert 'its EventCode in the list is not a number' in complaint(perfmon)
    assert 'No such file' in complaint(tmp_path / 'absent')
    write(tmp_path / 'mixed', {'a_core.json': intel(), 'b_core.json': intel()})
    assert 'several kinds of core' in complaint(tmp_path / 'mixed')
    write(tmp_path / 'units', {'a.json': [one('UNC_M_TICKS', 1, Unit='iMC'),
                                          one('UNC_CHA_TICKS', 1, Unit='CHA')]})
    assert 'UNC_M_TICKS or UNC_CHA_TICKS' in complaint(tmp_path / 'units', 'TICKS')


def test_the_listing_has_likwids_layout(perfmon):
    counters, events = perfctr('icx-small', '--event-path', perfmon, '-e').stdout.split('\n' * 4)
    counters, events = counters.splitlines(), events.splitlines()
    assert counters[:2] == [f'This architecture has {len(counters) - 2} counters.',
                            'Counter tags(name, type<, options>):']
    assert events[:2] == [f'This architecture has {len(events) - 2} events.',
                          'Event tags (tag, id, umask, counters<, options>):']
    options = {line.split(', ')[0]: line.split(', ')[-1].split('|') for line in counters}
    assert {'EDGEDETECT', 'THRESHOLD', 'INVERT', 'KERNEL'} <= set(options['PMC7'])
    assert 'KERNEL' not in options['MBOX0C3']
    assert {'PWR0', 'UBOXFIX'} <= set(options) and not {'PMC8', 'TMP0'} & set(options)
    assert 'BR_INST_RETIRED_ALL_BRANCHES, 0xC4, 0x0, PMC' in events
    assert 'WAITS_LONG, 0x91, 0x2, PMC, EDGEDETECT=0x1|THRESHOLD=0xC|INVERT=0x1' in events


def test_a_search_lists_the_matching_events_and_their_counters(perfmon):
    lines = perfctr('unknown', '--event-path', perfmon, '-E', 'bursts.rd$').stdout.splitlines()
    assert lines[:4] == ['Found 1 event(s) with search key bursts.rd$:',
                         'UNC_M_BURSTS_RD, 0x6B, 0x5A, MBOX', '',
                         'Usable counter(s) for above event(s):']
    assert [line.split(',')[0] for line in lines[4:]] == [
        f'MBOX{channel}C{register}' for channel in range(3) for register in range(4)]


def test_the_agent_reads_descriptions_from_cpu_paths(tmp_path):
    config = write_config(tmp_path, cpu_paths=[tmp_path])
    command = Simulation('icx-small').command(HPMON, 'groups', '--config', config)
    write(tmp_path, {'ICX.cpu': 'title Our nodes\nextends ICX\n'})
    assert '(Our nodes)' in run(*command).stdout
    write(tmp_path, {'ICX.cpu': '# to be written\ntitle Our nodes\n'})
    assert 'ICX.cpu: the description defines nothing' in run(*command, status=1).stderr
