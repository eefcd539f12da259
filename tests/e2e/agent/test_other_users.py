"""What an ordinary user can learn of another user's job over the socket, and do to it."""
import json
import os
import subprocess
from contextlib import contextmanager

import pytest

from rigs.simnode import Simulation
from support.agent import Agent, write_config
from support.cgroups import SCOPE, JobTrees
from support.process import AS_NOBODY, NOBODY, needs_root
from support.programs import HPMON, PERFCTR, run, wait_for, words
from support.write_server import Reply, write_server

pytestmark = needs_root
NODE = Simulation('icx-small')
STRANGER, THEIR_JOB, OWN_JOB = 4242, 770077, 880088


@contextmanager
def shared_node(folder, **settings):
    """The stranger's job has CPUs 4-7 of 16, and nobody's has CPUs 0-1."""
    trees = JobTrees(folder)
    trees.start(THEIR_JOB, '4-7', STRANGER)
    trees.start(OWN_JOB, '0-1', NOBODY)
    (folder / 'likwid.lock').touch()
    config = write_config(folder, interval='100ms', groups=['CPI', 'MEM', 'ENERGY'],
                          jobs=trees.settings(), lending={'likwid_lock': folder / 'likwid.lock'},
                          **settings)
    with Agent('--config', config, launcher=NODE.command()) as agent:
        agent.rotation(2)
        yield agent, trees


@contextmanager
def borrower(agent, trees, user=AS_NOBODY, cgroup='/'):
    """A loan to a process that no cpuset confines. Yields what `hpmon lend` has said."""
    command = [*user, 'sh', '-c', 'read go; exec "$@"', 'sh', HPMON, 'lend', '--socket',
               agent.socket, '--', 'sh', '-c', 'echo; exec cat']
    with subprocess.Popen(words(command), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, bufsize=0) as process:
        place(trees, process.pid, cgroup)
        process.stdin.write(b'go\n')
        yield process.stdout.readline().decode().strip()


def place(trees, pid, cgroup='/'):
    folder = trees.proc / str(pid)
    folder.mkdir()
    for name in 'status', 'stat':
        (folder / name).symlink_to(f'/proc/{pid}/{name}')
    (folder / 'cgroup').write_text(f'0::{cgroup}\n')


def coverage(page, job):
    return page.value('hpmon_job_coverage_ratio', job_id=job)


def test_a_loan_leaves_another_users_job_measured_unless_root_asks(tmp_path):
    with shared_node(tmp_path) as (agent, trees):
        with borrower(agent, trees) as warning:
            page = agent.fresh_rotation()
        assert warning.endswith("lends only CPUs 0-3,8-15, since other users' jobs have CPUs 4-7")
        assert (coverage(page, THEIR_JOB), coverage(page, OWN_JOB)) == (1, 0)
        with borrower(agent, trees, user=[]) as warning:
            assert not warning and coverage(agent.fresh_rotation(), THEIR_JOB) == 0


@pytest.mark.parametrize('hung, own, reason', [
    (f'{SCOPE}/job_1', '/', 'the scan for jobs has not finished'),
    ('shell', '/shell', 'the cgroups hang')], ids=['of a job', 'of the borrower'])
def test_a_cpuset_that_hangs_costs_the_loan_and_not_the_measuring(tmp_path, hung, own, reason):
    with shared_node(tmp_path) as (agent, trees):
        (trees.root / hung).mkdir()
        os.mkfifo(trees.root / hung / 'cpuset.cpus.effective')
        with borrower(agent, trees, cgroup=own):
            wait_for('the refusal', lambda: reason in agent.log)
            assert agent.fresh_rotation().states('CPI') == {'measuring': 16}


def test_the_lock_file_gives_the_shared_counters_only_without_other_users_jobs(tmp_path):
    with shared_node(tmp_path) as (agent, trees):
        os.chown(tmp_path / 'likwid.lock', NOBODY, -1)
        page = agent.rotation(agent.scrape().rotations + 3)
        assert page.states('CPI') == {'measuring': 4, 'lent': 12}
        assert page.states('MEM') == {'measuring': 16} and coverage(page, THEIR_JOB) == 1
        trees.end(THEIR_JOB)
        page = agent.rotation(agent.scrape().rotations + 3)
        assert page.states('CPI') == page.states('MEM') == {'lent': 16}


def test_the_status_shows_neither_the_loans_of_others_nor_what_a_database_quotes(tmp_path):
    def status(*user):
        return run(*user, HPMON, 'status', '--json', '--socket', agent.socket).stdout

    refusal = Reply(400, json.dumps({'error': f'unable to parse hpmon_job job_id={THEIR_JOB}'}))
    with write_server(lambda _: refusal) as database, \
            shared_node(tmp_path, influxdb=[{'url': database.url}]) as (agent, trees):
        os.chown(tmp_path / 'likwid.lock', STRANGER, -1)
        wait_for('the refusal', lambda: str(THEIR_JOB) in status())
        with borrower(agent, trees, user=[]), borrower(agent, trees):
            everything, own = status(), status(*AS_NOBODY)
    assert str(THEIR_JOB) not in own
    everything, own = json.loads(everything)['lending'], json.loads(own)['lending']
    assert (everything['loan_count'], everything['lock_owner_uid']) == (2, STRANGER)
    assert (own['loan_count'], own['lock_owner_uid'], own['cpus']) == (1, None, '0-3,8-15')
    assert [loan['uid'] for loan in own['loans']] == [NOBODY]


@pytest.mark.parametrize('request_words', [['job', THEIR_JOB], ['pause'], ['resume']], ids=str)
def test_a_request_that_concerns_others_is_refused(tmp_path, request_words):
    with shared_node(tmp_path) as (agent, _):
        env = {'HPMON_SOCKET': agent.socket}
        run(*AS_NOBODY, HPMON, 'job', OWN_JOB, env=env)
        assert not run(*AS_NOBODY, HPMON, *request_words, status=1, env=env).stdout
        assert coverage(agent.fresh_rotation(), THEIR_JOB) == 1
        run(HPMON, *request_words, env=env)


def test_the_sockets_counts_are_relayed_only_without_other_users_jobs(tmp_path):
    def measure():
        node = Simulation('icx-small', paranoid=2)
        return run(*node.command(*AS_NOBODY, PERFCTR, '-c', 0, '-g', 'MEM', 'true'),
                   env={'HPMON_SOCKET': agent.socket}).stderr

    with shared_node(tmp_path, relay={'enabled': True, 'period': '100ms'}) as (agent, trees):
        assert "relays nothing while another user's job runs" in measure()
        trees.end(THEIR_JOB)
        agent.fresh_rotation()
        assert 'relays nothing' not in measure()
