"""A real Prometheus scrapes an endpoint that is busy and full of stuck clients."""
import re
import socket
import subprocess
import time
from contextlib import ExitStack, closing

import pytest

from support.endpoint import Site, address_of, login
from support.peers import peer, prometheus
from support.programs import PATIENCE_SECONDS

LOAD_SECONDS = 7


class StuckClients:
    """Half are silent, and half send a request that never ends. Some that are cut off return."""

    def __init__(self, address, count, opening):
        self.address, self.opening, self.cut_off = address, opening, 0
        self.sockets = [self.connect(index) for index in range(count)]

    def connect(self, index):
        client = socket.create_connection(self.address, PATIENCE_SECONDS)
        client.sendall(self.opening * (index % 2))
        client.setblocking(False)
        return client

    def dribble(self):
        most = self.cut_off + 4
        for index, client in enumerate(self.sockets):
            try:
                client.send(b'x' * (index % 2))
                assert not client.recv(1)
            except BlockingIOError:
                continue
            except ConnectionError:
                pass
            if self.cut_off < most:
                client.close()
                self.sockets[index] = self.connect(index)
                self.cut_off += 1

    def close(self):
        for client in self.sockets:
            client.close()


@pytest.mark.parametrize('tls', [False, True], ids=['plain', 'tls'])
def test_prometheus_misses_no_scrape(tmp_path, tls):
    site = Site(tmp_path)
    job = {'scheme': 'https', 'tls_config': {'ca_file': site.authority.cert_file},
           'basic_auth': {'username': 'prometheus', 'password_file': site.password_file}}
    # The second starts a handshake record of 4 KiB.
    opening = b'\x16\x03\x01\x10\x00' if tls else b'GET /metrics HTTP/1.1\r\nSlow: '
    with ExitStack() as stack:
        # Fewer places than stuck clients, which are there before Prometheus is.
        agent = stack.enter_context(site.agent(max_connections=128, request_timeout='5m',
                                               **(site.with_password if tls else {})))
        stuck = stack.enter_context(closing(StuckClients(address_of(agent), 200, opening)))
        server = stack.enter_context(prometheus(tmp_path, agent.url, scrape_interval='2s',
                                                **(job if tls else {})))
        server.wait_for_rotation(1)
        before = server.query('count_over_time(up[1h])')
        wrk = stack.enter_context(subprocess.Popen(
            [peer('wrk'), '-t1', '-c16', f'-d{LOAD_SECONDS}s', '-H',
             'Authorization: ' + login()['Authorization'], agent.url],
            stdout=subprocess.PIPE, text=True))
        while wrk.poll() is None:
            stuck.dribble()
            time.sleep(0.2)
        report = wrk.stdout.read()
        assert server.query('min_over_time(up[1h])') == 1
        assert server.query('count_over_time(up[1h])') >= before + 2
    print(report)
    assert int(re.search(r'(\d+) requests in', report)[1]) > 16 and 'Non-2xx' not in report
    assert stuck.cut_off > 0
