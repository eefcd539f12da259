"""The agent as a service: starting, serving, its settings, stopping."""
import os
import re
import signal
import socket
from pathlib import Path

import pytest

from rigs.simnode import Simulation
from support.agent import Agent, http, once, write_config
from support.groups import write_group
from support.programs import HPMON, run, wait_for
from support.truth import assert_true

SMALL = Simulation('icx-small')
BRIEFLY = ['--interval', '200ms']
RARELY = ['--interval', '600s']


def test_it_runs_without_a_config():
    with Agent(launcher=SMALL.command()) as agent:
        page, log = agent.scrape(), agent.log
    assert_true(page, SMALL.truth(), ['flops_per_second', 'instructions_per_cycle', 'clock_hertz',
                                      'memory_bytes_per_second', 'package_power_watts'])
    for group in {labels['group'] for labels, _ in page.select('hpmon_group_cpus')}:
        assert group in log
    (build, value), = page.select('hpmon_build_info')
    assert value == 1 and build['version'] in run(HPMON, '--version').stdout


def test_a_cpu_has_few_metrics_by_default():
    page, _ = once(*BRIEFLY, '--groups', 'FLOPS_DP,FLOPS_SP,BRANCH,CLOCK', launcher=SMALL.command())
    per_cpu = {name.removeprefix('hpmon_cpu_') for name in page.families
               if name.startswith('hpmon_cpu_')}
    assert per_cpu == {'instructions_per_cycle', 'clock_hertz', 'busy_ratio', 'flops_per_second',
                       'dp_flops_per_second', 'sp_flops_per_second'}


def test_a_cpu_has_more_on_request(tmp_path):
    config = write_config(tmp_path, groups=['BRANCH'], cpu_metrics=['branch_misprediction_ratio'])
    page, _ = once(*BRIEFLY, '--config', config, launcher=SMALL.command())
    assert_true(page, SMALL.truth(), ['branch_misprediction_ratio', 'instructions_per_cycle'])
    assert 'hpmon_cpu_instructions_per_second' not in page.families


@pytest.mark.parametrize('number', [signal.SIGTERM, signal.SIGINT], ids=['SIGTERM', 'SIGINT'])
def test_a_long_interval_delays_neither_the_first_data_nor_the_stop(number):
    with Agent(*RARELY, launcher=SMALL.command()) as agent:
        assert agent.scrape().value('hpmon_node_instructions_per_cycle') > 0
        agent.stop(number)


def test_a_scrape_changes_nothing(tmp_path):
    node = Simulation('icx-small', state_dir=tmp_path)

    def within_one_rotation():
        first, calls = agent.scrape(), node.totals()
        pages = [agent.scrape() for _ in range(5)]
        cost = node.totals() - calls
        return (first, pages, cost) if agent.scrape().rotations == first.rotations else None

    with Agent(*RARELY, '--groups', 'CPI,MEM', launcher=node.command()) as agent:
        first, pages, cost = wait_for('scrapes within one rotation', within_one_rotation)
    assert {page.text for page in pages} == {first.text}
    assert cost.syscalls == 0


def test_the_page_names_its_format():
    with Agent(*BRIEFLY) as agent:
        agent.scrape()
        with http.open(agent.url) as response:
            assert response.headers['Content-Type'] == 'text/plain; version=0.0.4; charset=utf-8'


def test_a_port_in_use_is_an_error():
    with socket.create_server(('127.0.0.1', 0)) as taken:
        address = f'127.0.0.1:{taken.getsockname()[1]}'
        assert address in run(HPMON, 'agent', '--listen', address, '--socket', 'off',
                              status=1).stderr


def test_flags_override_the_file(tmp_path):
    config = write_config(tmp_path, interval='600s', groups=['MEM'])
    page, _ = once('--groups', 'CPI', *BRIEFLY, '--config', config, launcher=SMALL.command())
    assert {labels['group'] for labels, _ in page.select('hpmon_group_cpus')} == {'CPI'}


def test_the_sites_labels_are_on_every_series(tmp_path):
    config = write_config(tmp_path, labels={'rack': 'a "b", \\c'})
    page, _ = once(*BRIEFLY, '--config', config, launcher=SMALL.command())
    assert {dict(labels).get('rack') for _, labels in page.series} == {r'a \"b\", \\c'}


def test_a_users_group_is_named_from_its_text_and_unit(tmp_path):
    write_group(tmp_path, 'Mine', ['FIXC0 INSTR_RETIRED_ANY'],
                ['Retired work [Ginstr] 1.0E-09*FIXC0/time'])
    config = write_config(tmp_path, groups=['Mine'], group_paths=[tmp_path])
    page, _ = once(*BRIEFLY, '--config', config, launcher=SMALL.command())
    assert page.value('hpmon_node_mine_retired_work_ginstr') == pytest.approx(
        SMALL.truth()['node']['instructions'] / 1e9, rel=0.01)


def test_raw_events_are_unscaled(tmp_path):
    node = Simulation('icx-small', skew=True)
    config = write_config(tmp_path, interval='1s', groups=['BRANCH', 'CPI'], pack=False,
                          raw_events=True)
    page, _ = once('--config', config, launcher=node.command())
    for cpu in node.truth()['cpus']:
        (labels, count), = page.select('hpmon_events_total', cpu=cpu['cpu'], group='BRANCH',
                                       event='BR_INST_RETIRED_ALL_BRANCHES')
        seconds = page.value('hpmon_measured_seconds_total', cpu=cpu['cpu'], group='BRANCH',
                             set=labels['set'])
        assert seconds == pytest.approx(0.5, abs=0.25)
        assert count / seconds == pytest.approx(cpu['branches'], rel=0.01)


def test_measured_seconds_add_up_the_rotations():
    node = Simulation('icx-small')
    with Agent(*BRIEFLY, '--groups', 'FAULTS', launcher=node.command()) as agent:
        page = agent.rotation(3)
    seconds = page.value('hpmon_node_measured_seconds_total', metric='page_faults_total')
    assert page.value('hpmon_node_page_faults_total') / seconds == pytest.approx(
        node.truth()['node']['page_faults'], rel=0.01)


def test_excluded_cpus_are_not_touched(tmp_path):
    node = Simulation('icx-small', log=tmp_path / 'opens')
    config = write_config(tmp_path, groups=['CPI', 'FAULTS'], exclude_cpus='2-3')
    page, _ = once(*BRIEFLY, '--config', config, launcher=node.command())
    others = set(range(16)) - {2, 3}
    assert set(page.by('cpu', 'hpmon_cpu_instructions_per_cycle')) == others
    assert {call['cpu'] for call in node.opens()} - {-1} == others


def test_every_thread_stays_on_the_housekeeping_cpus(tmp_path):
    cpu = max(os.sched_getaffinity(0))
    with Agent(*BRIEFLY, '--config', write_config(tmp_path, housekeeping_cpus=str(cpu))) as agent:
        agent.scrape()
        masks = [os.sched_getaffinity(int(task)) for task in os.listdir(f'/proc/{agent.pid}/task')]
    assert len(masks) >= 2 and all(mask == {cpu} for mask in masks)


def test_a_silent_database_holds_up_nothing(tmp_path):
    # The kernel accepts the connection, and nobody ever answers.
    with socket.create_server(('127.0.0.1', 0)) as silent:
        sink = {'url': f'http://127.0.0.1:{silent.getsockname()[1]}', 'api': 'v1', 'database': 'a'}
        with Agent(*BRIEFLY, '--config', write_config(tmp_path, influxdb=[sink])) as agent:
            silent.settimeout(60)
            with silent.accept()[0] as request:
                assert request.recv(4096).startswith(b'POST /write?')
                agent.rotation(agent.scrape().rotations + 3)
                agent.stop()


def test_it_raises_its_descriptor_limit():
    node = Simulation('spr')
    launcher = node.command('sh', '-c', 'ulimit -Sn 64 && exec "$@"', 'sh')
    with Agent(*BRIEFLY, '--groups', 'FLOPS_DP,MEM', launcher=launcher) as agent:
        page = agent.scrape()
        limits = Path(f'/proc/{agent.pid}/limits').read_text()
    assert int(re.search(r'Max open files +(\d+)', limits)[1]) > 1024
    assert page.states('FLOPS_DP') == {'measuring': 224}
    assert_true(page, node.truth(), ['memory_bytes_per_second'])
