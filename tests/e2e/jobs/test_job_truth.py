"""The jobs' numbers on simulated servers, against simnode's truth."""
import pytest

from rigs.simnode import Simulation
from support.agent import once, write_config
from support.cgroups import JobTrees
from support.peers import promtool_findings
from support.reference import assert_listed

GROUPS = ['FLOPS_DP', 'FLOPS_SP', 'MEM_DP', 'MEM', 'ENERGY', 'CLOCK']
SHARED = {'memory_bytes_per_second': 'mem_bytes', 'package_power_watts': 'watts_pkg'}


def near(value):
    return pytest.approx(value, rel=0.01)


def measure(folder, node, jobs, **settings):
    trees = JobTrees(folder)
    for job, cpus in jobs.items():
        trees.start(job, ','.join(str(cpu['cpu']) for cpu in cpus))
    config = write_config(folder, interval='1s', groups=GROUPS, jobs=trees.settings(), **settings)
    return once('--config', config, launcher=node.command())[0]


def total(cpus, key):
    return sum(cpu[key] for cpu in cpus)


def assert_cores_true(page, cpus, scope='job', **labels):
    def got(metric):
        return page.value(f'hpmon_{scope}_{metric}', **labels)
    assert got('flops_per_second') == near(total(cpus, 'flops'))
    assert got('instructions_per_second') == near(total(cpus, 'instructions'))
    assert got('instructions_per_cycle') == near(
        total(cpus, 'instructions') / total(cpus, 'cycles'))
    assert got('busy_ratio') == near(total(cpus, 'busy') / len(cpus))


def by_socket(truth):
    return [[cpu for cpu in truth['cpus'] if cpu['socket'] == socket] for socket in (0, 1)]


@pytest.mark.parametrize('model', ['icx-small', 'spr', 'zen4'])
def test_part_of_a_socket_a_whole_one_and_overlapping_cpus(tmp_path, model):
    node = Simulation(model, skew=True)
    truth = node.truth()
    first, second = by_socket(truth)
    page = measure(tmp_path, node, {1: second, 2: first[:2], 3: first[2:6], 4: first[4:],
                                    5: first[5:6]})
    own = {1: second, 2: first[:2], 3: first[2:4], 4: first[6:]}
    for job, cpus in own.items():
        assert_cores_true(page, cpus, job_id=job)
    assert page.by('job_id', 'hpmon_job_cpus', state='own') == {
        5: 0, **{job: len(cpus) for job, cpus in own.items()}}
    assert page.by('job_id', 'hpmon_job_cpus', state='shared') == {1: 0, 2: 0, 3: 2, 4: 2, 5: 1}
    assert page.value('hpmon_job_coverage_ratio', job_id=3) == 0.5
    assert page.by('job_id', 'hpmon_job_flops_per_second').keys() == own.keys()

    for metric, key in SHARED.items():
        name = f'hpmon_job_{metric}'
        assert page.select(name, job_id=1) == [({'job_id': '1'}, near(truth['sockets'][1][key]))]
        shares = {job: share for job, share in page.by('job_id', name).items() if job != 1}
        weigh = len if 'power' in metric else lambda cpus: total(cpus, 'busy')
        assert shares == {job: near(truth['sockets'][0][key] * weigh(own[job]) / weigh(first))
                          for job in (2, 3, 4)}
        assert sum(shares.values()) < page.value(f'hpmon_socket_{metric}', socket=0)
    assert page.by('job_id', 'hpmon_job_estimate_level') == {1: 0, 2: 1, 3: 1, 4: 1}
    assert promtool_findings(page.text) == ''
    assert_listed(page)


def test_the_shares_of_a_full_node_add_up_to_it(tmp_path):
    node = Simulation('icx-small', skew=True)
    truth = node.truth()
    first, second = by_socket(truth)
    page = measure(tmp_path, node, {1: first + second[:3], 2: second[3:]})
    for metric in [*SHARED, 'package_energy_joules_total', 'memory_bytes_total']:
        shares = page.by('job_id', f'hpmon_job_{metric}')
        assert len(shares) == 2
        assert sum(shares.values()) == pytest.approx(page.value(f'hpmon_node_{metric}'), rel=1e-8)
    for socket, cpus in enumerate([first, second[:3]]):
        assert_cores_true(page, cpus, 'job_socket', job_id=1, socket=socket)
    assert page.by('socket', 'hpmon_job_socket_cpus', job_id=1) == {0: 8, 1: 3}

    traffic = page.value('hpmon_job_memory_bytes_per_second', job_id=2)
    assert page.value('hpmon_job_dp_flops_per_byte', job_id=2) == near(
        total(second[3:], 'flops_dp') / traffic)
    assert page.value('hpmon_job_uncore_clock_hertz', job_id=2) == near(
        page.value('hpmon_socket_uncore_clock_hertz', socket=1))


@pytest.mark.parametrize('without', ['', 'msr'])  # which has the busy share
def test_idle_cores_are_counted(tmp_path, without):
    node = Simulation('icx-small', skew=True, without=without)
    cpus = node.truth()['cpus']
    idle = next(cpu for cpu in cpus if not cpu['busy'])
    cpus = [cpu for cpu in cpus  # without its busy sibling
            if cpu is idle or (cpu['socket'], cpu['core']) != (idle['socket'], idle['core'])]
    page = measure(tmp_path, node, {1: cpus})
    cores = {(cpu['socket'], cpu['core']) for cpu in cpus}
    busy = {(cpu['socket'], cpu['core']) for cpu in cpus if cpu['busy'] >= 0.05}
    assert page.value('hpmon_job_cores') == len(cores)
    assert bool(page.select('hpmon_job_busy_ratio')) != bool(without)
    assert page.value('hpmon_job_idle_cores') == len(cores - busy) > 0


def test_an_unmeasured_cpu_leaves_no_sum_and_makes_the_shares_go_by_cpus(tmp_path):
    node = Simulation('icx-small', skew=True)
    truth = node.truth()
    first = by_socket(truth)[0]
    page = measure(tmp_path, node, {1: first[:2], 2: first[2:]}, exclude_cpus=str(first[1]['cpu']))
    assert page.by('job_id', 'hpmon_job_coverage_ratio') == {1: 0.5, 2: 1}
    assert page.by('job_id', 'hpmon_job_flops_per_second').keys() == {2}
    assert page.value('hpmon_job_memory_bytes_per_second', job_id=1) == near(
        truth['sockets'][0]['mem_bytes'] * 2 / 8)
