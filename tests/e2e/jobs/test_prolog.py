"""The prolog and hpmon describe, on jobs whose cgroups the tests make."""
import json
import os
import shutil
import signal
from contextlib import contextmanager

import pytest

from support.agent import Agent, write_config
from support.cgroups import JobTrees
from support.process import AS_NOBODY, NOBODY, needs_root, public_folder
from support.programs import BIN, HPMON, run, wait_for

pytestmark = needs_root

PROLOG = BIN.parent / 'share/hpmon/prolog'
FACTS = 'uid', 'account', 'partition', 'array'
# What Slurm 22.05 gives a node's prolog, and what its squeue says of an array's last task.
SLURM = {'SLURM_JOB_ID': 13, 'SLURM_JOB_UID': NOBODY, 'SLURM_JOB_ACCOUNT': 'physics',
         'SLURM_JOB_PARTITION': 'short', 'SLURM_JOB_NUM_NODES': 1}
SQUEUE = '#!/bin/sh\necho 14 13_1 1 1 physics; echo 13 13_2 1 1 physics\n'


@pytest.fixture
def trees(tmp_path):
    (tmp_path / 'squeue').write_text(SQUEUE)
    (tmp_path / 'squeue').chmod(0o755)
    return JobTrees(tmp_path)


@contextmanager
def start_agent(trees):
    folder = trees.root.parent
    config = write_config(folder, interval='100ms', groups=['FAULTS'], jobs=trees.settings())
    with Agent('--config', config, launcher=['env', f'STATE_DIRECTORY={folder}']) as agent:
        yield agent


@pytest.fixture
def agent(trees):
    with start_agent(trees) as running:
        yield running


def prolog(agent, folder, *arguments, **variables):
    result = run('env', '-i', f'HPMON_SOCKET={agent.socket}', f'PATH={folder}',
                 *(f'{name}={value}' for name, value in variables.items()), PROLOG, *arguments)
    assert not result.stdout + result.stderr


def describe(agent, *words, status=0):
    return run(HPMON, 'describe', '--socket', agent.socket, *words, status=status).stderr


def await_facts(agent, job_id, *facts):
    def are_there():
        text = run('sh', '-c', '"$@" || echo {}', '-', HPMON, 'job', '--json', '--socket',
                   agent.socket, job_id).stdout
        return tuple(map(json.loads(text).get, FACTS)) == facts
    wait_for(f'{facts} in the report', are_there)


def test_slurm_describes_a_job_before_it_exists(agent, trees, tmp_path):
    prolog(agent, tmp_path, **SLURM)
    agent.fresh_rotation()
    trees.start(13, '0', uid=5)
    await_facts(agent, 13, NOBODY, 'physics', 'short', '13_2')
    await_facts(agent, '13_2', NOBODY, 'physics', 'short', '13_2')


def test_an_older_slurm_gives_the_account_through_squeue(agent, trees, tmp_path):
    trees.start(14, '0')
    prolog(agent, tmp_path, SLURM_JOB_ID=14, SLURM_JOB_UID=NOBODY, SLURM_JOB_PARTITION='short')
    await_facts(agent, 14, NOBODY, 'physics', 'short', '13_1')


@pytest.mark.parametrize('variables, cpus', [
    ({'SLURM_JOB_CPUS_PER_NODE': '1(x2)'}, 1), ({}, 1), ({'SLURM_JOB_CPUS_PER_NODE': '2,1'}, 0)])
def test_slurm_tells_the_cpus_of_a_job_without_a_cpuset(agent, trees, tmp_path, variables, cpus):
    trees.add('system.slice/slurmstepd.scope/job_13', {'cgroup.procs': trees.process(0)})
    prolog(agent, tmp_path, **SLURM, **variables)
    await_facts(agent, 13, NOBODY, 'physics', 'short', '13_2')
    agent.fresh_rotation()
    report = json.loads(run(HPMON, 'job', '--json', '--socket', agent.socket, 13).stdout)
    assert report.get('allocated_cpu_seconds', 0) == pytest.approx(cpus * report['seconds'])


def test_torque_describes_a_job_by_arguments(agent, trees, tmp_path):
    trees.add('pbs_jobs.service/jobs/12', {'cgroup.procs': trees.process(0)})
    prolog(agent, tmp_path, '12.head', 'nobody', 'users', 'a name', 'nodes=1', 'batch', 'a "é" 5%')
    await_facts(agent, 12, NOBODY, 'a "é" 5%', 'batch', None)


def test_the_prolog_does_not_wait_for_a_hung_agent(agent, trees, tmp_path):
    trees.start(13, '0')
    os.kill(agent.pid, signal.SIGSTOP)
    try:
        prolog(agent, tmp_path, **SLURM)
    finally:
        os.kill(agent.pid, signal.SIGCONT)
    await_facts(agent, 13, NOBODY, 'physics', 'short', '13_2')


@pytest.mark.parametrize('fact, message', [
    pytest.param('account=' + 'x' * 300, 'too long', id='long'),
    ('account=a\nb', 'control character'),
    ('gpus=64', 'not a list of GPUs'), ('pod=x', 'not a fact'), ('array=1 2', 'not the id')])
def test_a_bad_fact_spoils_no_other(agent, trees, fact, message):
    trees.start(7, '0', uid=5)
    assert message in describe(agent, 7, fact, 'partition=short', status=2)
    await_facts(agent, 7, 5, None, 'short', None)


def test_only_root_describes(agent):
    with public_folder() as folder:
        shutil.copy(HPMON, folder)
        refusal = run(*AS_NOBODY, folder / 'hpmon', 'describe', '--socket', agent.socket, 7,
                      'account=other', status=2)
    assert 'root' in refusal.stderr


def test_a_description_outlasts_the_agent(trees):
    with start_agent(trees) as agent:
        describe(agent, 7, 'account=physics')
        describe(agent, 8, 'account=biology')
        trees.start(7, '0')
        wait_for('job 7', lambda: agent.scrape().select('hpmon_job_info', job_id=7))
    trees.start(8, '1')
    with start_agent(trees) as agent:
        page = agent.fresh_rotation()
    assert {labels['job_id']: labels['account'] for labels, _ in page.select('hpmon_job_info')} == {
        '7': 'physics', '8': 'biology'}
    assert not page.select('hpmon_account_allocated_cpu_seconds_total', account='unknown')
