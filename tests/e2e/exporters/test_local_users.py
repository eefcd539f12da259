"""Which users get numbers from the endpoint. The node has its own network and accounts."""
import os
import shutil
import subprocess
from contextlib import contextmanager

import pytest

from support.agent import Agent, write_config
from support.cgroups import JobTrees
from support.endpoint import PASSWORD, Site, address_of
from support.process import NOBODY, needs_root, public_folder
from support.programs import HPMON, run, wait_for

pytestmark = needs_root

ROOT, SCRAPER, OLD_USER, ALICE, BOB, ADM, WHEEL, SUDO, STAFF = 0, 499, 500, *range(2001, 2007)
DYNAMIC, BESIDE_DYNAMIC, NAMELESS = 61200, 61201, 4_000_000_000
NAMES = {ROOT: 'root', SCRAPER: 'prometheus', OLD_USER: 'old', ALICE: 'alice', BOB: 'bob',
         ADM: 'ada', WHEEL: 'walt', SUDO: 'sue', STAFF: 'stan', NOBODY: 'nobody'}
ETC = {
    # Sue's group is her primary one, which does not list her.
    'passwd': ''.join(f'{name}:x:{uid}:{27 if uid == SUDO else 100}::/:/bin/sh\n'
                      for uid, name in NAMES.items()),
    'group': 'adm:x:4:ada\nwheel:x:10:x,walt\nsudo:x:27:\nstaff:x:50:stan\nusers:x:100:\n',
    'login.defs': 'UID_MIN 500\n',
    'nsswitch.conf': 'passwd: files\ngroup: files\n',
}
NETWORK = '''
ip link set lo up
ip link add eth0 type veth peer name eth1
ip address add 192.0.2.1/24 dev eth0
ip address add 2001:db8::1/64 dev eth0 nodad
ip address add fe80::1/64 dev eth0 nodad
ip link set eth0 up
ip link set eth1 up
mount -t tmpfs none /run
mkdir -p /run/systemd/dynamic-uid
'''
IPV4 = ['127.0.0.1', '127.8.9.10', '192.0.2.1', '[::ffff:127.0.0.1]', '[::ffff:192.0.2.1]']
IPV6 = ['[::1]', '[2001:db8::1]', '[fe80::1%25eth0]']
JOB = '7654321'


def as_user(uid):
    return ['setpriv', f'--reuid={uid}', '--regid=100', '--clear-groups']


class Node:
    """It runs a job of Bob's."""

    def __init__(self, folder):
        self.folder, self.jobs = folder, JobTrees(folder)
        self.jobs.start(int(JOB), '0', BOB)
        for name, text in ETC.items():
            (folder / name).write_text(text)

    def configure(self, user=None, **rules):
        return write_config(self.folder, interval='100ms', groups=['FAULTS'], prometheus=rules,
                            jobs=self.jobs.settings(), **{'user': user} if user else {})

    @contextmanager
    def running(self, listen='127.0.0.1:0', through=(), **settings):
        script = NETWORK + f'touch /run/systemd/dynamic-uid/{DYNAMIC}\n' + ''.join(
            f'mount --bind {self.folder}/{name} /etc/{name}\n' for name in ETC)
        launcher = ['unshare', '--net', '--mount', 'sh', '-ec', script + 'exec "$@"', 'sh']
        with Agent('--config', self.configure(**settings), '--listen', listen,
                   launcher=[*launcher, *through],
                   program=shutil.copy(HPMON, self.folder)) as self.agent:
            yield self.agent

    def get(self, uid, path='/metrics', *options, host='127.0.0.1', beside=None):
        """The status, which is 0 without an answer, and the body."""
        url = f'{self.agent.url.split(":")[0]}://{host}:{address_of(self.agent)[1]}{path}'
        body, _, status = run(
            'nsenter', '--net', '--target', beside or self.agent.pid, *as_user(uid), 'sh', '-c',
            'curl -qsg --noproxy "*" -w "\n%{http_code}" "$@" || true', 'sh', *options, url,
        ).stdout.rpartition('\n')
        return int(status), body

    def served(self, *uids):
        """Each is asked once, so the first answer must be final."""
        statuses = {uid: self.get(uid, '/')[0] for uid in uids}
        assert set(statuses.values()) <= {200, 403}
        return {uid for uid, status in statuses.items() if status == 200}


@pytest.fixture
def node():
    with public_folder() as folder:
        yield Node(folder)


@pytest.mark.parametrize('listen, hosts', [('0.0.0.0:0', IPV4), ('[::]:0', IPV4 + IPV6)])
def test_an_ordinary_user_sees_no_job_over_any_address(node, listen, hosts):
    with node.running(listen):
        wait_for('the job', lambda: JOB in node.get(ROOT)[1])
        for host in hosts:
            for path in '/metrics', '/page/data.json':
                assert JOB in node.get(ADM, path, host=host)[1], host
                status, body = node.get(ALICE, path, host=host)
                assert status == 403 and JOB not in body, host
                assert 'prometheus.local_users or prometheus.local_groups' in body


def test_a_choice_of_source_or_interface_does_not_make_a_user_remote(node):
    with node.running('0.0.0.0:0'):
        for source in '127.0.0.9', '192.0.2.1', 'eth0':
            assert node.get(ALICE, '/', '--interface', source, host='192.0.2.1')[0] == 403


def test_by_default_administrators_and_services_are_served(node):
    served = {ROOT, SCRAPER, DYNAMIC, ADM, WHEEL, SUDO}
    with node.running():
        assert node.served(*NAMES, DYNAMIC, BESIDE_DYNAMIC, NAMELESS) == served
        assert node.get(ALICE, '/-/healthy') == (200, 'Healthy.\n')
        wait_for('readiness', lambda: node.get(ALICE, '/-/ready') == (200, 'Ready.\n'))


@pytest.mark.parametrize('start', [{'through': as_user(ALICE)}, {'user': 'alice'},
                                   {'through': ['env', f'SUDO_UID={ALICE}']}],
                         ids=['herself', 'user', 'sudo'])
def test_whoever_runs_the_agent_gets_the_node_page(node, start):
    with node.running(**start):
        assert node.served(ALICE, BOB, ROOT) == {ALICE, ROOT}
        wait_for('data', lambda: node.get(ALICE, '/page/data.json')[0] == 200)


def test_a_reload_admits_and_withdraws(node):
    everybody = ALICE, BOB, STAFF, ADM, NAMELESS
    with node.running() as agent:
        for rules, served in [
                ({'local_users': ['alice', NAMELESS]}, {ALICE, NAMELESS, ADM}),
                ({'local_groups': ['staff', 'missing']}, {STAFF}),
                ({'local_users': 'all'}, set(everybody)),
                ({'local_groups': []}, set())]:
            node.configure(**rules)
            assert agent.reload()
            assert node.served(*everybody) == served


def test_a_password_admits_whoever_has_it_and_nobody_else(node):
    site = Site(node.folder)
    with node.running(**site.tls) as agent:
        assert node.get(ALICE, '/', '-k')[0] == 403
        node.configure(**site.with_password)
        assert agent.reload()
        assert node.get(ALICE, '/', '-k', '--user', f'prometheus:{PASSWORD}')[0] == 200
        assert node.get(ALICE, '/', '-k')[0] == node.get(ROOT, '/', '-k')[0] == 401


def test_another_network_namespace_is_judged_by_its_address(node):
    with node.running('0.0.0.0:0') as agent, subprocess.Popen(
            ['unshare', '--net', 'sh', '-c', 'echo; exec cat'],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        run('nsenter', '--net', '--target', agent.pid, 'ip', 'link', 'set', 'eth1',
            'netns', other.pid)
        run('nsenter', '--net', '--target', other.pid, 'sh', '-ec',
            'ip address add 192.0.2.2/24 dev eth1; ip link set eth1 up')
        assert node.get(ALICE, '/', host='192.0.2.1', beside=other.pid)[0] == 200
        node.configure(allow=['192.0.2.10', '127.0.0.1'])
        assert agent.reload()
        assert node.get(ALICE, '/', host='192.0.2.1', beside=other.pid)[0] == 0
        assert node.served(ALICE, ROOT) == {ROOT}


def test_a_name_service_that_hangs_holds_up_only_those_who_need_it(node):
    (node.folder / 'group').unlink()
    os.mkfifo(node.folder / 'group')
    with node.running(local_users=['alice']) as agent:
        status, body = node.get(ADM)
        assert status == 503 and 'name service' in body
        assert node.served(ROOT, SCRAPER, ALICE) == {ROOT, SCRAPER, ALICE}
        node.configure()
        assert agent.reload()
        page = wait_for('the job', lambda: JOB in (text := node.get(ROOT)[1]) and text)
        wait_for('a later rotation', lambda: node.get(ROOT)[1] != page)
