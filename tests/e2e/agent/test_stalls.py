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
from support.process import needs_root
from support.programs import HPMON, PATIENCE_SECONDS, wait_for, words
from support.write_server import Reply, write_server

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


def test_measuring_goes_on_while_a_reload_waits_for_its_config(tmp_path):
    config = write_config(tmp_path)
    with Agent(*FAULTS, '--config', config) as agent:
        config.unlink()
        os.mkfifo(config)
        os.kill(agent.pid, signal.SIGHUP)
        agent.rotation(agent.scrape().rotations + 3)
        assert 'reloaded' not in agent.log
        config.write_text('labels: {rack: late}\n')
        agent.wait_for_log('reloaded')
        assert agent.fresh_rotation().value('hpmon_agent_last_reload_successful', rack='late') == 1
        os.kill(agent.pid, signal.SIGHUP)
        agent.fresh_rotation()  # and the stop does not wait for that one


@needs_root
def test_measuring_goes_on_while_a_reload_waits_for_a_name(tmp_path):
    """In a mount namespace of its own, where names come only from a file that never opens."""
    os.mkfifo(tmp_path / 'hosts')
    (tmp_path / 'nsswitch.conf').write_text('hosts: files\n')
    config = write_config(tmp_path, prometheus={'listen': '127.0.0.1:0'})
    script = 'for f in hosts nsswitch.conf; do mount --bind "$0/$f" "/etc/$f"; done; exec "$@"'
    launcher = ['unshare', '--mount', 'sh', '-ec', script, tmp_path]
    with Agent(*FAULTS, '--config', config, launcher=launcher, listen=[]) as agent:
        write_config(tmp_path, prometheus={'listen': 'slow.invalid:0'})
        os.kill(agent.pid, signal.SIGHUP)
        agent.rotation(agent.scrape().rotations + 3)
        assert 'reloaded' not in agent.log and 'old config' not in agent.log


def test_a_reload_does_not_wait_for_the_sink_that_it_removes(tmp_path):
    with write_server(lambda _: Reply(0)) as silent:
        config = write_config(tmp_path, influxdb=[{'url': silent.url}])
        with Agent(*FAULTS, '--config', config) as agent:
            wait_for('a request', lambda: silent.requests)
            silent.outage = Reply(0)
            write_config(tmp_path)
            assert agent.reload()
            agent.wait_for_log(r'reloaded\n(.*\n)*.*points unsent')
