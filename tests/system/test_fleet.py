"""Fifty agents on simulated CPUs, a Prometheus with the shipped config, and an InfluxDB."""
import json
import re
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import pytest

from rigs.simnode import Simulation
from support.agent import Agent, write_config
from support.dashboards import DASHBOARDS, Viewer, panels, targets, variables
from support.cgroups import SCOPE, USAGE_FILES, JobTrees
from support.devices import Devices
from support.gpus import LOADS, StandIn
from support.peers import configured_prometheus, influxdb
from support.programs import REPOSITORY, wait_for

MODELS = ['icx-small', 'zen4c', 'hsx', 'skl', 'v2']
INTEL, AMD, SICK = 'node00', 'node01', 'node25'
NAMED_BY_ADDRESS = '127.0.0.1'  # the list of nodes gives this one no hostname label
NAMES = [f'node{number:02}' for number in range(49)] + [NAMED_BY_ADDRESS]
NODES = {name: Simulation(MODELS[number % len(MODELS)], skew=number % len(MODELS) < 2,
                          hostname=name, throttle=1 if name == SICK else None)
         for number, name in enumerate(NAMES)}
GROUPS = ['FLOPS_DP', 'FLOPS_SP', 'CPI', 'MEM', 'ENERGY', 'TMA']
# The wide job has these nodes to itself. The narrow one has a core of another.
WIDE, WIDE_NODES, NARROW, NARROW_NODE = '7', [INTEL, 'node05', SICK], '8', 'node10'
ON_REQUEST = {panel['title'] for panel in panels(DASHBOARDS['hpmon-job'])
              if 'jobs.metrics' in panel['description']}
GPU_LOADS = ['bf16', 'stream']  # of the wide job, on its first node


def shipped_config(folder, agents):
    """The shipped files, with only the intervals and the alerts' waiting times cut short."""
    shutil.copytree(REPOSITORY / 'packaging/prometheus', folder)
    for name, key in [('prometheus.yml', '_interval'), ('hpmon.alerts.yml', ' for'),
                      ('hpmon.rules.yml', ' interval')]:
        text = (folder / name).read_text()
        (folder / name).write_text(re.sub(rf'{key}: \w+', f'{key}: 2s', text))
    (folder / 'hpmon.nodes.yml').write_text(json.dumps([
        {'targets': [urlsplit(agent.url).netloc],
         'labels': {} if name == NAMED_BY_ADDRESS else {'hostname': name}}
        for name, agent in agents.items()]))
    return folder / 'prometheus.yml'


@contextmanager
def busy_host(folder):
    """Yields the settings for a tree whose counters keep moving, as a mean latency needs. So does
    the CPU time of the fleet's jobs."""
    def keep_moving():
        while not done.wait(1):
            devices.busy_node(int(time.monotonic()))
            for path in folder.parent.glob(f'*/cgroup/{SCOPE}/job_*/cpu.stat'):
                with path.open('r+') as file:  # in place, so that it is never empty
                    file.write(f'usage_usec {10**14 + int(time.monotonic() * 1e6)}\n'.ljust(64))

    devices, done = Devices(folder), threading.Event()
    devices.busy_node(int(time.monotonic()))
    with ThreadPoolExecutor(1) as pool:
        moving = pool.submit(keep_moving)
        try:
            yield devices.settings
        finally:
            done.set()
            moving.result()


def busy_gpus(folder, pid):
    gpus = StandIn(folder, count=len(GPU_LOADS))
    for gpu, load in enumerate(GPU_LOADS):
        gpus.set_load(gpu, load)
        gpus.set_processes(gpu, {pid: 1 << 30})
    return gpus


def start_job(jobs, job, cpus):
    jobs.add(f'{SCOPE}/job_{job}', {**jobs.slurm_v2_files(job, 0, cpus), **USAGE_FILES})


@pytest.fixture(scope='module')
def fleet(tmp_path_factory):
    folder = tmp_path_factory.mktemp('fleet')
    with ExitStack() as stack:
        database = stack.enter_context(influxdb(folder))
        # Not this machine's own files, whose faults would raise alerts.
        host = stack.enter_context(busy_host(folder / 'host'))

        def start(node):
            (own := folder / node.hostname).mkdir()
            jobs = JobTrees(own)
            if node.hostname in WIDE_NODES:
                start_job(jobs, WIDE, '0-15')
            if node.hostname == NARROW_NODE:
                start_job(jobs, NARROW, '0,8')
            launcher = node.command()
            if node.hostname == INTEL:
                launcher = [*busy_gpus(own, jobs.task(WIDE)).command(), *launcher]
            config = write_config(own, interval='2s', groups=GROUPS, labels={'cluster': 'alpha'},
                                  influxdb=[database.sink], jobs=jobs.settings(
                                      metrics='all' if node.hostname == NARROW_NODE else []),
                                  host={**host, 'enabled': node.hostname == INTEL})
            return stack.enter_context(Agent('--config', config, launcher=launcher))

        with ThreadPoolExecutor(4) as pool:
            agents = dict(zip(NODES, pool.map(start, NODES.values())))
        for agent in agents.values():
            agent.rotation(1)
        scraper = stack.enter_context(
            configured_prometheus(shipped_config(folder / 'prometheus', agents)))
        wait_for('rates of every node',
                 lambda: scraper.query(f'count(node:hpmon_cycles:rate5m) == {len(NODES)}'))
        yield Viewer(scraper, database)


def test_the_sick_node_raises_its_alerts_and_no_other_does(fleet):
    def only_alerts():
        alerts = fleet.prometheus.get('alerts')['alerts']
        return [each['state'] for each in alerts] == ['firing'] * 2 and {
            each['labels']['alertname']: each['annotations']['summary'] for each in alerts}

    summaries = wait_for('two firing alerts and none pending', only_alerts)
    assert summaries['HpmonJobSocketSlow'].startswith(f'In job {WIDE}, socket 1 of {SICK} runs')
    assert re.fullmatch(rf'Socket 1 of {SICK} runs at 3\d\.?\d*% of the median clock of busy ICX '
                        'sockets.', summaries['HpmonSocketClockLow'])
    # A loaded machine may miss a scrape or a reading, which the shipped waits would forgive.
    forgiven = 'HpmonAgentDown|HpmonCollectorFailing|HpmonGpuDown'
    ever = fleet.prometheus.get('series', **{'match[]': f'ALERTS{{alertname!~"{forgiven}"}}'})
    assert {(each['alertname'], each['hostname'], each['socket']) for each in ever} == {
        ('HpmonSocketClockLow', SICK, '1'), ('HpmonJobSocketSlow', SICK, '1')}


@pytest.mark.parametrize('uid', DASHBOARDS)
def test_every_query_returns_data(fleet, uid):
    dashboard = DASHBOARDS[uid]
    for name, target in targets(dashboard):
        # No CPU has all metrics: only Intel's have DRAM power, and only AMD's SMT contention.
        # Only the narrow job has more than the default series.
        other_job = NARROW if name.split(': ')[1].split(' (')[0] in ON_REQUEST else WIDE
        wait_for(f'data for {name}', lambda: any(
            fleet.values(dashboard, target, hostname=node, job_id=job)
            for node, job in [(INTEL, WIDE), (AMD, other_job)]))
    for variable in variables(dashboard, 'query'):
        assert fleet.choices(variable), variable


@pytest.mark.parametrize('uid', ['hpmon-node', 'hpmon-node-influxdb'])
def test_both_databases_know_the_nodes_by_the_same_names(fleet, uid):
    hostname, = variables(DASHBOARDS[uid], 'query')
    wait_for('every name', lambda: fleet.choices(hostname) == set(NODES))


@pytest.mark.parametrize('uid', ['hpmon-node', 'hpmon-node-influxdb'])
def test_the_roofline_shows_the_true_work(fleet, uid):
    truth = NODES[INTEL].truth()['node']
    intensity = truth['flops'] / truth['mem_bytes']
    panel, = [each for each in panels(DASHBOARDS[uid]) if each['title'] == 'Roofline']
    for target, expected in zip(panel['targets'], [intensity, truth['flops'], intensity * 300e9]):
        wait_for(f'{expected} from {target}', lambda: pytest.approx(expected, rel=0.02) in
                 fleet.values(DASHBOARDS[uid], target, hostname=INTEL))


@pytest.mark.parametrize('uid', ['hpmon-node', 'hpmon-node-influxdb'])
def test_the_mean_latency_is_that_of_the_requests(fleet, uid):
    panel, = [each for each in panels(DASHBOARDS[uid]) if each['title'] == 'NFS latency']
    wait_for('2 ms', lambda: pytest.approx(0.002) in
             fleet.values(DASHBOARDS[uid], panel['targets'][0], hostname=INTEL))


@pytest.mark.parametrize('uid, title', [
    ('hpmon-node', 'GPU power'), ('hpmon-node-influxdb', 'GPU power'), ('hpmon-job', 'GPU power'),
    ('hpmon-job-influxdb', 'GPU power'), ('hpmon-cluster', 'GPU power'),
    ('hpmon-cluster', 'Jobs by GPU power')])
def test_the_gpus_power_is_that_of_their_loads(fleet, uid, title):
    watts = [LOADS[load]['facts']['milliwatts'] / 1000 for load in GPU_LOADS]
    panel, = [each for each in panels(DASHBOARDS[uid]) if each['title'] == title]
    for expected in [sum(watts)] if uid == 'hpmon-cluster' else watts:
        wait_for(f'{expected} W', lambda: pytest.approx(expected, rel=0.02) in
                 fleet.values(DASHBOARDS[uid], panel['targets'][0], hostname=INTEL, job_id=WIDE))


def test_the_clusters_bandwidth_is_the_sum_of_its_nodes(fleet):
    expected = 10 * NODES[AMD].truth()['node']['mem_bytes']
    wait_for('the sum', lambda: pytest.approx(expected, rel=0.02) == fleet.prometheus.query(
        'model:hpmon_memory_bytes:rate5m{cluster="alpha",model="zen4c"}'))


@pytest.mark.parametrize('uid', ['hpmon-job', 'hpmon-job-influxdb'])
def test_a_jobs_roofline_and_rank_show_the_true_work_of_its_nodes(fleet, uid):
    flops, traffic = (sum(NODES[name].truth()['node'][key] for name in WIDE_NODES)
                      for key in ('flops', 'mem_bytes'))
    job, cluster = DASHBOARDS[uid], DASHBOARDS['hpmon-cluster']
    roofline, = [each for each in panels(job) if each['title'] == 'Roofline']
    for target, expected in zip(roofline['targets'], [flops / traffic, flops / len(WIDE_NODES)]):
        wait_for(f'{expected} from {target}', lambda: pytest.approx(expected, rel=0.02) in
                 fleet.values(job, target, job_id=WIDE))
    top, = [each for each in panels(cluster)
            if (each['type'], each['title']) == ('table', 'FLOP/s')]
    narrow = sum(NODES[NARROW_NODE].truth()['cpus'][cpu]['flops'] for cpu in (0, 8))
    wait_for('both jobs', lambda: pytest.approx([flops, narrow], rel=0.02) ==
             fleet.values(cluster, top['targets'][0]))
