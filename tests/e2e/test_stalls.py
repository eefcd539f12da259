"""Nothing that hangs holds up measuring: not the log, the reports' disk, or what a reload reads."""
import fcntl
import os
import re
import signal
import subprocess
import time
from contextlib import suppress
from urllib.error import HTTPError

from support.agent import Agent, http, write_config
from support.metrics import Metrics
from support.programs import HPMON, PATIENCE_SECONDS, wait_for, words
from support.write_server import write_server

FAULTS = ['--interval', '100ms', '--groups', 'FAULTS']


def test_a_blocked_standard_error_costs_lines_and_nothing_else(tmp_path):
    def scrape():
        with http.open(url, timeout=PATIENCE_SECONDS) as response:
            return Metrics(response.read().decode())

    def is_ready():
        with suppress(HTTPError):
            return scrape()

    def refuse_reloads_until_lines_are_dropped():
        for _ in range(100):
            agent.send_signal(signal.SIGHUP)
            time.sleep(0.002)
        return scrape().value('hpmon_agent_log_dropped_lines_total')

    folder = tmp_path.joinpath(*['long' * 25] * 3)  # each refusal names it
    folder.mkdir(parents=True)
    command = [HPMON, 'agent', *FAULTS, '--listen', '127.0.0.1:0', '--socket', 'off',
               '--config', write_config(folder)]
    with subprocess.Popen(words(command), stderr=subprocess.PIPE, text=True) as agent:
        try:
            url = next(found for line in agent.stderr
                       if (found := re.search(r'serving (\S+)', line)))[1]
            fcntl.fcntl(agent.stderr, fcntl.F_SETPIPE_SZ, 4096)
            write_config(folder, intervall='1s')
            wait_for('a publication', is_ready)
            wait_for('a dropped line', refuse_reloads_until_lines_are_dropped)
            before = scrape().rotations
            wait_for('more rotations', lambda: scrape().rotations > before + 2)
            agent.terminate()
            assert agent.wait(PATIENCE_SECONDS) == 0
        finally:
            agent.kill()


def test_a_hung_report_disk_stops_neither_the_start_nor_the_last_flush(tmp_path):
    (tmp_path / 'jobs').mkdir()
    os.mkfifo(tmp_path / 'jobs/job-1.json')  # opening it never returns
    with write_server() as database:
        config = write_config(tmp_path, reports={'dir': tmp_path / 'jobs'},
                              influxdb=[{'url': database.url}])
        with Agent(*FAULTS, '--config', config) as agent:
            last = agent.rotation(3).rotations
            agent.stop()
            assert 'jobs hangs' in agent.log
    assert any(re.search(rf'\brotations_total={last:g}\b', line) for line in database.lines())
