"""Who gets what from the endpoint, before and after a reload."""
import ctypes
import gzip
import os
import signal
import socket
import ssl
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import pytest

from support.agent import Agent, write_config
from support.certificates import Authority
from support.endpoint import PASSWORD, Client, Site, address_of, login
from support.groups import write_group
from support.peers import promtool_findings
from support.programs import BIN, HPMON, PATIENCE_SECONDS, run, wait_for


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def old_microhttpd(fault=''):
    return ['env', f'LD_PRELOAD={BIN}/old_microhttpd.so', f'MICROHTTPD_FAULT={fault}']


def test_rocky_8s_libmicrohttpd_serves_with_and_without_tls(site):
    with Agent('--config', site.configure(), launcher=old_microhttpd()) as agent:
        assert Client(address_of(agent)).get() == 200
        site.configure(**site.with_password)
        assert agent.reload()
        assert Client(address_of(agent), site.context()).get(login()) == 200


def test_a_library_that_cannot_serve_stops_the_start():
    log = run(*old_microhttpd('no_epoll'), HPMON, 'agent', '--listen', '127.0.0.1:0',
              '--socket', 'off', status=1).stderr
    assert 'cannot start the HTTP server of libmicrohttpd' in log and 'serving' not in log


def test_dropped_connections_are_logged_once():
    with Agent(launcher=old_microhttpd('drop')) as agent:
        assert [Client(address_of(agent)).get() for _ in range(4)] == [None, None, None, 200]
        agent.wait_for_log('takes connections again')
        assert agent.log.count('the endpoint drops connections') == 1


@contextmanager
def first_thread_stopped(pid):
    """That is the one that measures. A signal would stop the others too."""
    seize, interrupt, detach = 0x4206, 0x4207, 17
    ptrace = ctypes.CDLL(None).ptrace
    assert ptrace(seize, pid, None, None) == ptrace(interrupt, pid, None, None) == 0
    os.waitpid(pid, 0)
    yield
    assert ptrace(detach, pid, None, None) == 0


def test_health_fails_while_measuring_is_stuck_but_not_in_a_pause_or_a_long_interval():
    def health(agent):
        return Client(address_of(agent)).get()

    with Agent('--interval', '1h') as slow, Agent('--interval', '100ms') as paused, \
            Agent('--interval', '100ms') as stuck:
        run(HPMON, 'pause', '--socket', paused.socket)
        slow.scrape()
        began = time.monotonic()
        stuck.fresh_rotation()
        with first_thread_stopped(stuck.pid):
            wait_for('ill health', lambda: health(stuck) == 503)
            assert time.monotonic() - began > 5.3
            assert health(slow) == health(paused) == 200
        wait_for('recovery', lambda: health(stuck) == 200)


def test_gzip_holds_the_same_page():
    def both():
        client.get(path='/metrics')
        plain = client.body
        assert 'Content-Encoding' not in client.headers
        client.get({'Accept-Encoding': 'gzip'}, '/metrics')
        assert client.headers['Content-Encoding'] == 'gzip'
        assert client.headers['Content-Type'] == 'text/plain; version=0.0.4; charset=utf-8'
        return gzip.decompress(client.body) == plain

    with Agent('--interval', '200ms') as agent:
        client = Client(address_of(agent))
        for _ in range(2):
            agent.fresh_rotation()
            wait_for('two scrapes within one rotation', both)


@pytest.mark.parametrize('listen', ['127.0.0.1:0', '[::ffff:127.0.0.1]:0'])
def test_only_allowed_addresses_get_an_answer(site, listen):
    with Agent('--config', site.configure(allow=['127.0.0.4/30', '::/0']),
               '--listen', listen) as agent:
        address = '127.0.0.1', address_of(agent)[1]
        answers = [Client(address, source=f'127.0.0.{host}').get() for host in (3, 4, 7, 8)]
    assert answers == [None, 200, 200, None]


def test_only_the_right_password_gets_a_page(site):
    site.password_file.write_bytes(f'\ufeff{PASSWORD}\r\n\r\n'.encode())
    token = login()['Authorization'].split()[1]
    wrong = [{}, login(''), login(PASSWORD[:-1]), login(PASSWORD + 'x'), login(name='root'),
             {'Authorization': 'Basic'}, {'Authorization': f'Bearer {token}'}]
    with site.agent(**site.with_password) as agent:
        client = Client(address_of(agent), site.context())
        wait_for('the first page', lambda: client.get(login(), '/metrics') == 200)
        for headers in wrong:
            for path in '/metrics', '/', '/-/ready':
                stranger = Client(address_of(agent), site.context())
                assert (stranger.get(headers, path), stranger.body) == (401, b'Unauthorized.\n')
        assert Client(address_of(agent)).get() is None
        shown = agent.log + client.body.decode()
    assert 'hpmon_build_info' in shown and 'c0rrect' not in shown and token not in shown


@pytest.mark.parametrize('version', [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_only_a_client_certificate_of_the_authority_gets_a_page(site, version):
    def answer(identity):
        context = site.context(identity)
        context.minimum_version = context.maximum_version = version
        return Client(address_of(agent), context).get()

    (site.folder / 'other').mkdir()
    namesake = Authority(site.folder / 'other', 'authority')
    with site.agent(**site.with_certificates) as agent:
        assert answer(site.authority.issue('scraper', 'clientAuth')) == 200
        assert answer(None) is None
        assert answer(namesake.issue('scraper', 'clientAuth')) is None
        assert answer(site.node) is None  # a server's certificate


@pytest.mark.filterwarnings('ignore:ssl.TLSVersion')
def test_tls_1_1_is_refused(site):
    context = site.context()
    context.set_ciphers('ALL:@SECLEVEL=0')
    context.minimum_version = context.maximum_version = ssl.TLSVersion.TLSv1_1
    with site.agent(**site.tls) as agent:
        client = Client(address_of(agent), context)
        assert client.get() is None
        assert 'EOF' in client.failure or 'ALERT_PROTOCOL_VERSION' in client.failure
        assert Client(address_of(agent), site.context()).get() == 200


def test_bad_credentials_are_named_and_not_shown(site):
    other = site.authority.issue('other', 'serverAuth')
    (site.folder / 'two').write_text(f'{PASSWORD}\n{PASSWORD}\n', encoding='utf-8')
    for change, message in [
            ({'key_file': other.key_file}, 'its own key'),
            ({'key_file': other.key_file.read_text()}, 'absolute path'),
            ({'client_ca_file': other.key_file}, 'holds no certificate'),
            ({'cert_file': site.folder / 'none'}, 'No such file'),
            ({'password_file': PASSWORD}, 'absolute path'),
            ({'password_file': site.folder / 'two'}, 'several lines'),
            ({'password_file': '/dev/null'}, 'is empty'),
            ({'password': PASSWORD}, 'unknown key'),
            ({'allow': []}, 'the list is empty')]:
        config = site.configure(**{**site.with_password, **change})
        log = run(HPMON, 'check-config', config, status=1).stderr
        assert message in log and 'c0rrect' not in log and 'PRIVATE' not in log
    config = site.configure(username='prometheus', password_file=site.password_file)
    assert 'needs prometheus.cert_file' in run(HPMON, 'check-config', config, status=1).stderr


def test_a_reload_renews_the_certificate_and_fails_no_scrape(site):
    def scrape_until_done():
        statuses = set()
        while not done.is_set():
            statuses.add(kept.get(login(), '/metrics'))
            statuses.add(Client(address_of(agent), site.context()).get(login(), '/metrics'))
        return statuses

    def subject():
        client = Client(address_of(agent), site.context())
        assert client.get(login()) == 200
        return client.certificate['subject'][0][0][1]

    done = Event()
    with site.agent(**site.with_password) as agent, ThreadPoolExecutor() as pool:
        kept = Client(address_of(agent), site.context())
        wait_for('the first page', lambda: kept.get(login(), '/metrics') == 200)
        scraping = pool.submit(scrape_until_done)
        try:
            for name in 'second', 'third', 'fourth':
                for new, old in zip(site.authority.issue(name, 'serverAuth'), site.node):
                    new.replace(old)
                os.kill(agent.pid, signal.SIGHUP)
                wait_for(f'the {name} certificate', lambda: subject() == name)
            site.node.key_file.write_text('torn')
            os.kill(agent.pid, signal.SIGHUP)
            agent.wait_for_log('cannot use .* with the key')
            assert subject() == 'fourth'
        finally:
            done.set()
        assert scraping.result() == {200}


def test_new_rules_hold_for_open_connections(site):
    def refusal_after_reload(client, headers):
        assert client.get(headers) == 200
        site.configure(**settings)
        os.kill(agent.pid, signal.SIGHUP)
        return wait_for('a refusal', lambda: {client.get(headers)} - {200})

    scraper = site.context(site.authority.issue('scraper', 'clientAuth'))
    settings = {**site.with_password, **site.with_certificates}
    with site.agent(**settings) as agent:
        address = address_of(agent)
        site.password_file.write_text('new')
        assert refusal_after_reload(Client(address, scraper), login()) == {401}
        settings['allow'] = ['127.0.0.1']
        assert refusal_after_reload(Client(address, scraper, '127.0.0.2'), login('new')) == {403}
        settings['client_ca_file'] = Authority(site.folder, 'next').cert_file
        assert refusal_after_reload(Client(address, scraper), login('new')) == {403}


def test_a_dribbling_request_runs_out_of_time(site):
    def cut_off():
        try:
            dribbler.send(b'x')
        except ConnectionError:
            return True
        return False

    with site.agent(request_timeout='2s') as agent:
        kept = Client(address_of(agent))
        assert kept.get() == 200
        with socket.create_connection(address_of(agent), PATIENCE_SECONDS) as dribbler:
            dribbler.send(b'GET / HTTP/1.1\r\nHost: n1\r\n\r\n')
            assert dribbler.recv(4096).startswith(b'HTTP/1.1 200')
            dribbler.send(b'GET / HTTP/1.1\r\nSlow: ')
            wait_for('the end of the connection', cut_off)
        assert kept.get() == 200


def test_odd_names_break_no_scrape(tmp_path):
    odd = b'a"b\\c\nd\xff'
    write_group(tmp_path, os.fsdecode(odd), ['SW0 PAGE_FAULTS'], ['Fault rate SW0/time'])
    config = write_config(tmp_path, group_paths=[tmp_path], labels={'rack': 'a"b\\c\nd'})
    rename = f'import os, socket, sys; socket.sethostname({odd!r}); ' \
        'os.execvp(sys.argv[1], sys.argv[1:])'
    with Agent('--config', config, '--interval', '200ms', '--groups', os.fsdecode(odd),
               launcher=['unshare', '--map-root-user', '--uts', 'python3', '-c', rename]) as agent:
        page = agent.scrape()
    assert promtool_findings(page.text) == ''
    assert page.select('hpmon_group_cpus', group=r'a\"b\\c\nd_', rack=r'a\"b\\c\nd')
