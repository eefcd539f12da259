"""A known number of page faults on the real kernel, as Prometheus and InfluxDB report it."""
import os
import socket
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.agent import Agent, write_config
from support.peers import influxdb, prometheus, promtool_findings
from support.programs import BIN, PERFCTR, cpu_wide, run, wait_for
from support.tables import Tables

pytestmark = pytest.mark.alone

FAULTS = 1_000_000
ATTEMPTS = 3


def kernel_fault_count():
    vmstat = dict(line.split() for line in Path('/proc/vmstat').read_text().splitlines())
    return int(vmstat['pgfault'])


def measure(agent, scraper):
    """Runs the workload between two readings, and asks the kernel what else faulted meanwhile."""
    def settle():
        scraper.wait_for_rotation(agent.fresh_rotation().rotations)
        return scraper.query('last_over_time(hpmon_node_page_faults_total[1m])')

    witness, start_ns = kernel_fault_count(), time.time_ns()
    before = settle()
    run(BIN / 'fault_pages', FAULTS)
    increase = settle() - before
    end_ns = time.time_ns()
    return SimpleNamespace(start_ns=start_ns, end_ns=end_ns, in_prometheus=increase,
                           foreign=kernel_fault_count() - witness - FAULTS)


@pytest.fixture(scope='module')
def site(tmp_path_factory):
    """The agent between its two peers, after the workload has run."""
    folder, launcher = tmp_path_factory.mktemp('site'), cpu_wide()
    with influxdb(folder) as database:
        config = write_config(folder, interval='250ms',
                              groups=['FAULTS', 'SCHED'], labels={'cluster': 'alpha'},
                              influxdb=[database.sink])
        with Agent('--config', config, launcher=launcher) as agent, \
                prometheus(folder, agent.url) as scraper:
            scraper.wait_for_rotation(1)
            windows = [measure(agent, scraper)]
            while windows[-1].foreign > FAULTS / 100 and len(windows) < ATTEMPTS:
                windows.append(measure(agent, scraper))
            window = min(windows, key=lambda each: each.foreign)
            wait_for('InfluxDB to catch up', lambda: database.query(
                f'SELECT page_faults_total FROM hpmon_node WHERE time > {window.end_ns}'))
            yield SimpleNamespace(agent=agent, prometheus=scraper, influxdb=database, window=window)


def assert_is_the_workload(measured, window):
    """Within 2 %. A machine that never got quiet may add what the kernel itself saw of others."""
    disturbance = window.foreign if window.foreign > FAULTS / 100 else 0
    assert 0.98 * FAULTS <= measured <= 1.02 * FAULTS + disturbance


def select(site, expression, measurement='hpmon_node'):
    return site.influxdb.query(f'SELECT {expression} FROM {measurement} '
                               f'WHERE time >= {site.window.start_ns} '
                               f'AND time <= {site.window.end_ns} GROUP BY *')


def test_promql_finds_the_faults(site):
    assert_is_the_workload(site.window.in_prometheus, site.window)


@pytest.mark.parametrize('measurement', ['hpmon_node', 'hpmon_socket'])
def test_influxql_finds_the_faults(site, measurement):
    rows = select(site, 'spread(page_faults_total)', measurement)
    assert_is_the_workload(sum(row['spread'] for row in rows), site.window)


def test_the_rate_adds_up_to_the_faults(site):
    rows = select(site, 'page_faults_per_second')
    # Timestamps give only a rough length for a short rotation on a busy machine.
    integral = sum(row['page_faults_per_second'] * (row['time'] - previous['time']) / 1e9
                   for previous, row in zip(rows, rows[1:]))
    assert 0.8 * FAULTS <= integral <= 1.2 * (FAULTS + site.window.foreign)


def test_both_peers_get_the_labels(site):
    row, = select(site, 'last(page_faults_total)')
    assert (row['cluster'], row['hostname']) == ('alpha', socket.gethostname())
    promql = 'sum(last_over_time(hpmon_socket_page_faults_total{cluster="alpha"}[1m]))'
    assert site.prometheus.query(promql) >= 0.98 * FAULTS


def test_promtool_is_content(site):
    assert promtool_findings(site.agent.scrape().text) == ''


def test_prometheus_keeps_every_series(site):
    # A scrape that times out on a busy machine leaves the query without an answer.
    stored = wait_for('a scrape', lambda: site.prometheus.query('count({__name__=~"hpmon_.+"})'))
    assert stored == len(site.agent.scrape().series)


def test_context_switches_are_counted(site):
    # The agent itself sleeps once in each rotation.
    page = site.agent.scrape()
    assert page.value('hpmon_node_context_switches_total') >= page.rotations - 1


def test_perfctr_counts_the_faults_of_its_command():
    cpus = sorted(os.sched_getaffinity(0))
    # The shell's child shows that descendants count.
    tables = Tables(run(*cpu_wide(), PERFCTR, '--execpid', '-c', ','.join(map(str, cpus)),
                        '-g', 'PAGE_FAULTS:SW0', 'sh', '-c', '"$0" 100000; "$0" 100000; true',
                        BIN / 'fault_pages').stdout)
    assert sum(tables.value('PAGE_FAULTS', cpu) for cpu in cpus) == pytest.approx(200_000, rel=0.02)
