"""The agent as a system runs it: privileges, systemd's notices, diskless images, hardening."""
import gzip
import os
import queue
import re
import shutil
import signal
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from support.agent import Agent, write_config
from support.process import AS_NOBODY, NOBODY, needs_root, public_folder, threads
from support.programs import HPMON, PATIENCE_SECONDS, PERFCTR, run, wait_for

FAULTS = ['--interval', '100ms', '--groups', 'FAULTS']
CAP_SYS_ADMIN, CAP_PERFMON = 21, 38
HOST_NAME = '/proc/sys/kernel/hostname'
PARANOID = '/proc/sys/kernel/perf_event_paranoid'


@pytest.fixture
def folder():
    with public_folder() as path:
        yield path


def privately(script):
    """A launcher that first runs the script, with mounts and a host name of its own."""
    return ['unshare', '--mount', '--uts', 'sh', '-ec', f'{script}; exec "$@"', 'sh']


@needs_root
def test_root_becomes_the_user_and_still_reopens_counters(folder):
    needed = CAP_PERFMON if int(Path(PARANOID).read_text()) <= 2 else CAP_SYS_ADMIN
    with Agent(*FAULTS, '--config', write_config(folder, user='nobody')) as agent:
        run(HPMON, 'pause', '--socket', agent.socket)
        run(HPMON, 'resume', '--socket', agent.socket)
        assert agent.reload()
        assert set(agent.fresh_rotation().states('FAULTS')) == {'measuring'}
        every = threads(agent.pid)
    assert len(every) >= 3
    for thread in every:
        ids = f'{thread["Uid"]} {thread["Gid"]} {thread["Groups"]}'
        assert set(ids.split()) == {str(NOBODY)}
        assert {int(thread[kind], 16) for kind in ['CapPrm', 'CapEff', 'CapBnd']} == {1 << needed}
        assert {int(thread[kind], 16) for kind in ['CapInh', 'CapAmb']} == {0}
        assert thread['NoNewPrivs'] == '1'


@needs_root
def test_after_becoming_the_user_it_can_read_its_own_files_in_proc(folder):
    """The NFS mount is made up, so the kernel's real mountstats disagrees: but it can be read."""
    own = folder / 'proc/self'
    own.mkdir(parents=True)
    (own / 'mountinfo').write_text('30 21 0:50 / /home rw - nfs4 nas:/home rw\n')
    (own / 'mountstats').symlink_to('/proc/self/mountstats')
    config = write_config(folder, user='nobody', host={'proc_root': own.parent})
    with Agent(*FAULTS, '--config', config) as agent:
        failure = agent.wait_for_log('.*(mountstats|NFS mounts).*\n')[0]
        assert 'the NFS mounts changed' in failure
        # Another process of the same user lacks the capability, and so cannot look inside.
        run(*AS_NOBODY, 'cat', f'/proc/{agent.pid}/environ', status=1)


@needs_root
def test_at_debians_paranoid_level_it_keeps_what_works_there(folder):
    (folder / 'level').write_text('3\n')
    with Agent(*FAULTS, '--config', write_config(folder, user='nobody'),
               launcher=privately(f'mount --bind {folder}/level {PARANOID}')) as agent:
        assert int(threads(agent.pid)[0]['CapPrm'], 16) == 1 << CAP_SYS_ADMIN


@needs_root
def test_it_does_not_stay_root_for_a_misspelt_user(folder):
    result = run(HPMON, 'agent', '--once', '--config', write_config(folder, user='nobdy'), status=1)
    assert 'there is no user "nobdy"' in result.stderr


@needs_root
def test_an_ordinary_user_runs_without_a_socket(folder):
    with Agent(*FAULTS, launcher=AS_NOBODY, program=shutil.copy(HPMON, folder)) as agent:
        agent.scrape()
        assert f'cannot create {agent.socket}: Permission denied' in agent.log
        assert threads(agent.pid)[0]['NoNewPrivs'] == '1'


@needs_root
def test_the_default_socket_is_made_with_its_folder(folder):
    config = write_config(folder, user='nobody')
    without_flag = f'exec "{HPMON}" agent --config {config} --listen 127.0.0.1:0'
    launcher = privately(f'mount -t tmpfs none /run; umask 077; echo process $$; {without_flag}')
    with Agent(launcher=launcher) as agent:
        inside = ['nsenter', '--mount', '--target', agent.pid, *AS_NOBODY]
        status = run(*inside, shutil.copy(HPMON, folder), 'status', '--config', config).stdout
    assert 'control_socket: "/run/hpmon/control"' in status


@pytest.fixture
def database():
    """Its URL, and the bodies that it gets."""
    bodies = queue.Queue()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers['Content-Length']))
            bodies.put(gzip.decompress(body) if self.headers['Content-Encoding'] else body)
            self.send_response(204)
            self.end_headers()

    with ThreadingHTTPServer(('127.0.0.1', 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield f'http://127.0.0.1:{server.server_port}', bodies
        server.shutdown()


@needs_root
def test_a_read_only_root_and_a_late_host_name(folder, database):
    def pushed(name):
        return b'hostname=' + name in bodies.get(timeout=PATIENCE_SECONDS)

    url, bodies = database
    config = write_config(folder, influxdb=[{'url': url, 'spread': '0s'}])
    diskless = privately(f'echo localhost > {HOST_NAME}; mount -o remount,bind,ro /; '
                         'for at in /run /var; do mount -t tmpfs -o ro none $at; done')
    with Agent(*FAULTS, '--config', config, '--socket', '/run/hpmon/control',
               launcher=diskless) as agent:
        assert 'Read-only file system' in agent.log
        assert pushed(b'localhost')
        run('nsenter', '--uts', '--target', agent.pid, 'sh', '-c', f'echo node042 > {HOST_NAME}')
        wait_for('the new name', lambda: pushed(b'node042'))
        assert agent.reload()
        assert set(agent.fresh_rotation().states('FAULTS')) == {'measuring'}


@pytest.mark.parametrize('prefix', ['', '@'], ids=['path', 'abstract'])
def test_systemd_hears_of_each_phase_and_its_watchdog_is_fed(folder, prefix):
    def next_phase():
        while (notice := systemd.recv(256)) == b'WATCHDOG=1':
            pass
        return notice.decode()

    name = f'{prefix}{folder}/notify'
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(name.replace('@', '\0'))
        systemd.settimeout(PATIENCE_SECONDS)
        launcher = ['env', f'NOTIFY_SOCKET={name}', 'WATCHDOG_USEC=800000']
        with Agent('--interval', '1h', '--groups', 'FAULTS', launcher=launcher) as agent:
            assert systemd.recv(256) == b'READY=1'
            # The last of these falls into the rotation of an hour.
            assert [systemd.recv(256) for _ in range(5)] == [b'WATCHDOG=1'] * 5
            sent_us = time.monotonic_ns() // 1000
            os.kill(agent.pid, signal.SIGHUP)
            stamp = re.fullmatch(r'RELOADING=1\nMONOTONIC_USEC=(\d+)', next_phase())
            assert sent_us <= int(stamp[1]) <= time.monotonic_ns() // 1000
            assert next_phase() == 'READY=1'
        assert next_phase() == 'STOPPING=1'


def test_a_systemd_that_does_not_read_holds_up_nothing(folder):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(folder / 'notify'))
        launcher = ['env', f'NOTIFY_SOCKET={folder}/notify', 'WATCHDOG_USEC=2000']
        with Agent(*FAULTS, launcher=launcher) as agent:
            agent.wait_for_log('cannot notify systemd')
            agent.fresh_rotation()
            assert agent.log.count('cannot notify systemd') == 1


@pytest.mark.parametrize('program', [HPMON, PERFCTR], ids=lambda path: path.name)
def test_the_programs_are_hardened(program):
    elf = run('readelf', '--wide', '--program-headers', '--dynamic', '--dyn-syms', program).stdout
    assert re.search(r'FLAGS_1.* NOW PIE', elf) and 'GNU_RELRO' in elf
    assert re.search(r'GNU_STACK.* RW ', elf)
    assert '__stack_chk_fail' in elf
    assert 'printf_chk' in elf or '__asan_init' in elf
    units = run('readelf', '--string-dump=.debug_str', program).stdout
    ours = [line for line in units.splitlines() if '-std=c11' in line]
    assert ours and all('-fstack-clash-protection' in line for line in ours)
