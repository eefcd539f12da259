"""Jobs are found in each layout of the cgroup tree, and followed from their start to their end."""
import os
import pwd

import pytest

from rigs.simnode import Simulation
from support.agent import Agent, once, write_config
from support.cgroups import SCOPE, JobTrees
from support.programs import wait_for

NODE = Simulation('icx-small', skew=True)
NAMELESS = 1_900_000_001  # a uid that no user has
SLUID = 'sEKNKTV3WPV500'


@pytest.fixture
def trees(tmp_path):
    return JobTrees(tmp_path)


def config_for(trees, groups=('FAULTS',), **settings):
    return write_config(trees.root.parent, interval='100ms', groups=groups,
                        jobs=trees.settings(**settings))


def found(trees, **settings):
    """Each job's user and number of own CPUs."""
    page, log = once('--config', config_for(trees, **{'user_label': True, **settings}),
                     launcher=NODE.command())
    assert 'the scan for jobs' not in log
    return {labels['job_id']: (labels.get('user'), cpus)
            for labels, cpus in page.select('hpmon_job_cpus', state='own')}


@pytest.mark.parametrize('top', ['slurm', 'slurm_node01'])
@pytest.mark.parametrize('file', ['cpuset.effective_cpus', 'cpuset.cpus'])
def test_slurm_on_v1(trees, top, file):
    trees.add('unified/system.slice', {})
    trees.add(f'cpuset/{top}/system', {file: '15\n'})
    for job, cpus in (7, '0-2\n'), (8, '3,11\n'):
        path = f'{top}/uid_{NAMELESS + job}/job_{job}'
        trees.add(f'cpuset/{path}', {file: cpus, f'step_0/{file}': '0\n', 'job_9/cgroup.procs': ''})
        trees.add(f'freezer/{path}', {'cgroup.procs': trees.process(0)})
    assert found(trees) == {'7': (str(NAMELESS + 7), 3), '8': (str(NAMELESS + 8), 2)}


@pytest.mark.parametrize('controller', ['freezer', 'cpu,cpuacct', 'memory'])
def test_jobs_on_v1_without_cpusets_share_every_cpu(trees, controller):
    trees.add('cpuset/slurm', {})
    for job in 7, 8:
        trees.add(f'{controller}/slurm/uid_{NAMELESS}/job_{job}', {})
    assert found(trees) == {'7': (str(NAMELESS), 0), '8': (str(NAMELESS), 0)}


@pytest.mark.parametrize('folder', ['job_7', SLUID])
@pytest.mark.parametrize('scope', [
    SCOPE, 'system.slice/node01_slurmstepd.scope', 'hpc.slice/slurmstepd.scope',
    'system.slice/docker-1f.scope/system.slice/slurmstepd.scope'])
def test_slurm_on_v2(trees, scope, folder):
    trees.add(f'{scope}/system', {'cgroup.procs': trees.process(0),
                                  'cpuset.cpus.effective': '0-15'})
    trees.add(f'{scope}/{folder}', {**trees.slurm_v2_files(7, NAMELESS, '4-7'),
                                    'step_0/user/job_9/cgroup.procs': ''})
    assert found(trees) == {'7': (str(NAMELESS), 4)}


def test_a_sluid_stands_for_the_id_where_proc_hides_it(trees):
    trees.add(f'{SCOPE}/{SLUID}', trees.slurm_v2_files(7, NAMELESS, '4-7'))
    assert found(trees, proc_root=str(trees.proc / 'hidden'), user_label=False) == {
        SLUID: (None, 4)}


@pytest.mark.parametrize('path, file, settings', [
    ('cpuset/pbs_jobs.service/jobid/1234.server', 'cpuset.cpus', {}),
    ('cpuset/pbs_jobs.service/jobid/1234[5].pbs-1.example.org', 'cpuset.cpus', {}),
    ('cpuset/site.service/jobid/1234.server', 'cpuset.cpus', {'pbs_prefix': 'site'}),
    ('pbs_jobs.service/jobs/1234', 'cpuset.cpus.effective', {}),
    ('pbs_jobs.service/jobs/1234.5', 'cpuset.cpus.effective', {}),
])
@pytest.mark.parametrize('tasks', ['cgroup.procs', 'tasks.1/cgroup.procs'])
def test_pbs(trees, path, file, settings, tasks):
    trees.add(path, {file: '0-1\n', tasks: trees.process(0) + trees.process(NAMELESS)})
    assert found(trees, **settings) == {path.split('/')[-1]: (str(NAMELESS), 2)}


@pytest.mark.parametrize('folder, job', [
    ('pbspro/41.head', '41.head'), ('torque/41[2].head', '41[2].head'),
    (r'pbspro.slice/pbspro-41\x5b2\x5d.head\x2d1.slice', '41[2].head-1')])
def test_older_pbs_and_torque(trees, folder, job):
    trees.add(f'cpuset/{folder}', {'cpuset.cpus': '0-3', 'cgroup.procs': trees.process(NAMELESS)})
    assert found(trees) == {job: (str(NAMELESS), 4)}


def test_names_that_only_resemble_a_job_are_passed_over(trees):
    trees.add('user.slice/user-1000.slice/slurmstepd.scope/job_1', {})
    trees.add('system.slice/notslurmstepd.scope/job_2', {})
    assert found(trees) == {}
    for name in 'job_', 'job_3x', 'myjob_4', 'sEKNKTV3WPV50', 'sEKNKTV3WPV50U', 'job_5"}':
        trees.add(f'{SCOPE}/{name}', {})
    assert found(trees) == {}


def test_jobs_can_be_turned_off(trees):
    trees.start(7, '0-1')
    assert found(trees, enabled=False) == {}


def test_the_user_is_named_only_on_request(trees):
    user = next(user for user in pwd.getpwall() if user.pw_uid)
    trees.start(7, '0-1', user.pw_uid)
    with Agent('--config', config_for(trees), launcher=NODE.command()) as agent:
        assert agent.rotation(2).select('hpmon_job_running') == [({'job_id': '7'}, 1)]
        config_for(trees, user_label=True)
        assert agent.reload()
        wait_for('the name', lambda: agent.scrape().select('hpmon_job_running', user=user.pw_name))


def test_totals_outlast_the_job_until_they_expire(trees):
    with Agent('--config', config_for(trees, expire_after='1h'), launcher=NODE.command()) as agent:
        assert 'hpmon_job_' not in agent.scrape().text
        trees.start(7, '0-1')
        wait_for('the job', lambda: agent.scrape().select('hpmon_job_page_faults_total'))
        trees.end(7)
        page = agent.fresh_rotation()
        assert page.value('hpmon_job_running', job_id=7) == 0
        assert all(name.endswith(('_total', '_running', '_info', '_level'))
                   for name in page.families if name.startswith('hpmon_job_'))
        total = page.value('hpmon_job_page_faults_total')
        assert agent.fresh_rotation().value('hpmon_job_page_faults_total') == total > 0
        config_for(trees, expire_after='1s')
        assert agent.reload()
        wait_for('the expiry', lambda: 'hpmon_job_' not in agent.scrape().text)


def test_what_a_job_leaves_in_another_hierarchy_is_no_job(trees):
    path = f'slurm/uid_{NAMELESS}/job_7'
    trees.add(f'cpuset/{path}', {'cpuset.cpus': '0-1\n'})
    trees.add(f'memory/{path}', {})
    with Agent('--config', config_for(trees), launcher=NODE.command()) as agent:
        assert agent.rotation(2).value('hpmon_job_running') == 1
        trees.remove(f'cpuset/{path}')
        assert agent.fresh_rotation().value('hpmon_job_running') == 0


def test_a_requeued_job_starts_from_nothing(trees):
    trees.start(7, '0-1')
    with Agent('--config', config_for(trees), launcher=NODE.command()) as agent:
        assert agent.rotation(2).value('hpmon_job_page_faults_total') > 0
        trees.end(7)
        trees.start(7, '')
        page = agent.fresh_rotation()
        assert page.value('hpmon_job_running') == 1
        assert not page.select('hpmon_job_page_faults_total')


def test_too_many_jobs_are_refused_and_the_node_is_still_measured(trees):
    for job in range(1025):
        (trees.root / SCOPE / f'job_{job}').mkdir(parents=True)
    page, log = once('--config', config_for(trees), launcher=NODE.command())
    assert 'the scan for jobs: failed: there are more than 1024 jobs' in log
    assert 'hpmon_job_' not in page.text and page.value('hpmon_node_page_faults_per_second') > 0


def test_a_cpuset_that_never_answers_stops_no_rotation(trees):
    def own_cpus():
        return {labels['job_id']: cpus
                for labels, cpus in agent.scrape().select('hpmon_job_cpus', state='own')}

    trees.start(1, '0-1')
    trees.start(2, '2')
    cpuset, fifo = trees.root / SCOPE / 'job_2/cpuset.cpus.effective', trees.proc / 'fifo'
    os.mkfifo(fifo)
    with Agent('--config', config_for(trees), launcher=NODE.command()) as agent:
        wait_for('both jobs', lambda: own_cpus() == {'1': 2, '2': 1})
        writer = os.open(fifo, os.O_RDWR)  # which keeps a reader waiting until it is closed
        fifo.rename(cpuset)
        wait_for('the hang', lambda: own_cpus() == {'1': 0, '2': 0})
        page = agent.rotation(agent.scrape().rotations + 5)
        assert page.by('job_id', 'hpmon_job_running') == {1: 1, 2: 1}
        assert page.select('hpmon_node_page_faults_per_second')

        fifo.write_text('2\n')
        fifo.rename(cpuset)
        os.close(writer)
        wait_for('the recovery', lambda: own_cpus() == {'1': 2, '2': 1})
