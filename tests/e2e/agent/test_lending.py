"""Borrowing over the socket and through LIKWID's lock file, from an agent on a simulated server."""
import json
import os
import signal
import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress

import pytest

from rigs.simnode import Simulation
from support.agent import Agent, write_config
from support.cgroups import confine
from support.library import call_library
from support.process import NOBODY, needs_root, public_folder
from support.programs import HPMON, PATIENCE_SECONDS, PERFCTR, run, wait_for, words

NODE = Simulation('icx-small')
ALL = {'measuring': 16}


@contextmanager
def lender(folder, **lending):
    """Its /proc is a folder, in which confine() places processes."""
    (folder / 'cgroup').mkdir(exist_ok=True)
    (folder / 'cgroup/cgroup.controllers').write_text('cpuset\n')
    config = write_config(folder, interval='200ms', groups=['CPI', 'MEM', 'ENERGY'],
                          lending={'likwid_lock': 'off', **lending},
                          jobs={'proc_root': folder / 'proc', 'cgroup_root': folder / 'cgroup'})
    with Agent('--config', config, launcher=NODE.command()) as agent:
        agent.scrape()
        yield agent


def ask(agent, line=b'lend\n'):
    client = socket.socket(socket.AF_UNIX)
    client.connect(str(agent.socket))
    client.settimeout(PATIENCE_SECONDS)
    client.sendall(line)
    return client


def reply(client):
    with client.makefile('rb') as stream:
        return stream.read()


def after_return(agent):
    wait_for('the end of the loans', lambda: not agent.status()['lending']['loans'])
    return agent.fresh_rotation()


def test_a_loan_spares_other_cpus_memory_and_energy_and_ends_with_a_kill(tmp_path):
    with lender(tmp_path) as agent:
        before = agent.fresh_rotation()
        command = ['sh', '-c', 'read go; exec "$@"', 'sh', HPMON, 'lend', '--socket', agent.socket,
                   '--', 'sh', '-c', 'echo running; exec cat']
        with subprocess.Popen(words(command), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                              bufsize=0) as borrower:
            confine(tmp_path, borrower.pid, '2-5')
            borrower.stdin.write(b'go\n')
            assert borrower.stdout.readline() == b'running\n'
            during = agent.fresh_rotation()
            text = run(HPMON, 'status', '--socket', agent.socket).stdout
            borrower.kill()
        after = after_return(agent)
        assert f'uid {os.geteuid()}, process {borrower.pid} (hpmon): asks' in agent.log
        assert 'cannot measure' not in agent.log
    assert f'CPUs 2-5 to uid {os.geteuid()}, process {borrower.pid} (hpmon), which asked' in text
    assert during.states('CPI') == {'measuring': 12, 'lent': 4}
    assert during.states('MEM') == during.states('ENERGY') == after.states('CPI') == ALL
    ipc = 'hpmon_cpu_instructions_per_cycle'
    assert set(during.by('cpu', ipc)) == {0, 1, *range(6, 16)}
    assert after.by('cpu', ipc) == pytest.approx(before.by('cpu', ipc), rel=0.01)
    assert [page.value('hpmon_agent_lent_cpus') for page in (during, after)] == [4, 0]
    assert [page.value('hpmon_agent_loans') for page in (during, after)] == [1, 0]


def test_a_caller_gets_its_cpuset_whatever_it_asks_for(tmp_path):
    confine(tmp_path, os.getpid(), '8-9')  # its affinity has other CPUs
    with lender(tmp_path) as agent:
        with ask(agent, b'lend 0-15\n') as client:
            assert reply(client).startswith(b'error\n')
        with ask(agent) as client:
            assert reply(client) == b'ok\n8-9\n'
            assert agent.fresh_rotation().states('CPI') == {'measuring': 14, 'lent': 2}


def test_a_thousand_clients_neither_end_a_loan_nor_disturb_the_other_cpus(tmp_path):
    confine(tmp_path, os.getpid(), '0')
    with lender(tmp_path) as agent, ExitStack() as clients:
        before = agent.fresh_rotation()
        assert reply(clients.enter_context(ask(agent))) == b'ok\n0\n'
        pages = []
        for number in range(1000):
            with suppress(BrokenPipeError):
                client = clients.enter_context(
                    ask(agent, [b'', b'len', b'lend\n', b'\xff' * 999][number % 4]))
                if number % 5:
                    client.close()
            if number % 250 == 249:
                pages.append(agent.fresh_rotation())
    for page in pages:
        assert page.states('CPI') == {'measuring': 15, 'lent': 1}
        name = 'hpmon_cpu_instructions_per_cycle'
        assert page.value(name, cpu=1) == pytest.approx(before.value(name, cpu=1), rel=0.01)


def test_the_ranks_of_a_job_that_ask_at_once_all_get_a_loan(tmp_path):
    confine(tmp_path, os.getpid(), '0')
    with lender(tmp_path) as agent, ExitStack() as stack:
        ranks = [stack.enter_context(ask(agent)) for _ in range(128)]
        assert [reply(rank) for rank in ranks] == [b'ok\n0\n'] * 128


def test_a_loan_expires(tmp_path):
    confine(tmp_path, os.getpid(), '0')
    with lender(tmp_path, max_duration='1s') as agent, ask(agent) as client:
        assert reply(client) == b'ok\n0\n'
        page = after_return(agent)
    assert page.states('CPI') == ALL and page.value('hpmon_agent_loans_expired_total') == 1


def test_an_unseen_caller_is_refused_and_its_command_runs_all_the_same(tmp_path):
    with lender(tmp_path) as agent:
        result = run(HPMON, 'lend', 'sh', '-c', 'exit 7', status=7,
                     env={'HPMON_SOCKET': agent.socket})
        assert agent.fresh_rotation().value('hpmon_agent_loans_refused_total') == 1
    assert 'without a loan' in result.stderr and 'hidepid' in result.stderr


def test_a_site_can_refuse_requests(tmp_path):
    confine(tmp_path, os.getpid(), '0')
    with lender(tmp_path, on_request=False) as agent, ask(agent) as client:
        assert b'turned lending on request off' in reply(client)


@needs_root
def test_the_owner_of_the_lock_file_has_all_but_energy(tmp_path):
    lock = tmp_path / 'likwid.lock'
    lock.touch()
    os.chown(lock, NOBODY, -1)
    with lender(tmp_path, likwid_lock=lock, exempt_uids=[4242]) as agent:
        for owner, state in (NOBODY, 'lent'), (0, 'measuring'), (1, 'lent'), (4242, 'measuring'):
            os.chown(lock, owner, -1)
            page = agent.rotation(agent.scrape().rotations + 3)
            assert page.states('CPI') == page.states('MEM') == {state: 16}, owner
            assert page.value('hpmon_node_package_power_watts') > 0
            assert agent.status()['lending']['lock_owner_uid'] == (
                owner if state == 'lent' else None)


def hold_a_loan(p, status):
    def count():
        return len(json.loads(os.popen(status).read())['lending']['loans'])
    assert (p.init([0]), p.addEventSet('CPI'), count(), p.setupCounters(0)) == (0, 0, 0, 0)
    return count()


def test_the_tool_and_the_library_borrow_for_core_events_only():
    with Agent('--groups', 'FAULTS') as agent:
        env = {'HPMON_SOCKET': agent.socket}
        for group, loans in ('FAULTS', 0), ('CPI', 1):
            result = run(*NODE.command(PERFCTR, '-c', 0, '-g', group, HPMON, 'status'), env=env)
            assert result.stdout.count('(hpmon-perfctr), which asked') == loans
        wait_for('the end of the loan', lambda: not agent.status()['lending']['loans'])
        assert call_library(hold_a_loan, NODE.command(), f'{HPMON} status --json', env=env)[0] == 1


def test_verify_borrows():
    denied = Simulation('icx-small', paranoid=4)  # so that it ends at once
    with Agent('--groups', 'FAULTS') as agent:
        run(*denied.command(HPMON, 'verify'), status=3, env={'HPMON_SOCKET': agent.socket})
        wait_for('the line about the loan', lambda: '(hpmon): asks, and is lent' in agent.log)


def test_a_hung_agent_is_not_waited_for_and_a_missing_one_not_mentioned():
    count = NODE.command(PERFCTR, '-c', 0, '-g', 'CPI', '-g', 'BRANCH', 'true')
    with public_folder() as folder, socket.socket(socket.AF_UNIX) as hung:
        env = {'HPMON_SOCKET': folder / 'control'}
        assert 'agent' not in run(*count, env=env).stderr
        hung.bind(str(folder / 'control'))
        hung.listen()
        for command in count, [HPMON, 'lend', '--', 'true']:
            assert run(*command, env=env).stderr.count('did not answer within 0.9 s') == 1


@pytest.mark.parametrize('arguments, status, message', [
    ([], 2, 'needs a command'),
    (['--', 'no-such-profiler'], 127, 'cannot run no-such-profiler'),
    (['/etc/passwd'], 126, 'Permission denied'),
    (['sh', '-c', 'kill -TERM $$'], -signal.SIGTERM, 'is off'),
])
def test_lend_exits_like_a_shell(arguments, status, message):
    assert message in run(HPMON, 'lend', *arguments, status=status).stderr


@pytest.mark.parametrize('setting, message', [
    ({'exempt_uids': ['nobody']}, 'id -u'),
    ({'exempt_programs': ['/usr/bin/perf']}, 'without its folder'),
    ({'likwid_lock': 'likwid.lock'}, 'absolute path'),
    ({'max_duration': '0s'}, 'max_duration'),
])
def test_mistakes_in_the_settings_are_explained(tmp_path, setting, message):
    config = write_config(tmp_path, lending=setting)
    assert message in run(HPMON, 'check-config', config, status=1).stderr
