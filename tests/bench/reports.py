"""What 100,000 stored reports cost: at the agent's start, in its memory, and to find and remove."""
import json
import os
import socket
import subprocess
import time
from pathlib import Path

from bench.meters import MILLI, cpu_seconds, resident_mebibytes
from bench.row import Baseline, Goal, Row
from support.agent import Agent, write_config
from support.process import NOBODY, public_folder
from support.programs import HPMON, PATIENCE_SECONDS, REPOSITORY, Command, wait_for, words

REPORTS = 100_000
ROUNDS = 101
SAMPLE = min(REPOSITORY.glob('tests/fixtures/job-reports-1-simulated/job-23-*'))


def configure(folder: Path, **limits: object) -> Path:
    """Root hands the folder over to another user, as at a site."""
    user: dict[str, object] = {} if os.geteuid() else {'user': 'nobody'}
    return write_config(folder, groups=['FAULTS'], reports=dict(limits, dir=folder / 'jobs'),
                        **user)


def write_reports(folder: Path, count: int) -> None:
    """Beside those of running jobs, and as the agent's user would."""
    (folder / 'jobs').mkdir(parents=True)
    report = {**json.loads(SAMPLE.read_text()), 'uid': os.getuid()}
    for job in range(count):
        path = folder / f'jobs/job-{job}-1-1.json'
        path.write_text(json.dumps({**report, 'job_id': str(job)}, indent=2))
        os.chown(path, os.geteuid() or NOBODY, -1)


def store(folder: Path, count: int) -> float:
    """The agent itself moves the files to its archive. Returns its memory after that."""
    write_reports(folder, count)
    with Agent('--config', configure(folder)) as agent:
        while not (folder / 'jobs/past/ledger').exists():
            assert 'in memory' not in agent.log
            time.sleep(0.1)
        agent.fresh_rotation()
        return resident_mebibytes(agent.pid)


def find_oldest(control: Path) -> None:
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(control))
        client.sendall(b'job 0\n')
        assert client.makefile('rb').read().startswith(b'ok\n')


def start(folder: Path) -> tuple[float, float, float]:
    """The time until it tells systemd that it is ready; then a request's CPU time; the memory."""
    name = f'hpmon-bench-{os.getpid()}'
    command: Command = [HPMON, 'agent', '--config', configure(folder), '--listen', '127.0.0.1:0',
                        '--socket', folder / 'control']
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind('\0' + name)
        manager.settimeout(PATIENCE_SECONDS)
        began = time.monotonic()
        with subprocess.Popen(words(command), stderr=subprocess.DEVNULL,
                              env={'NOTIFY_SOCKET': '@' + name}) as agent:
            try:
                assert b'READY=1' in manager.recv(100)
                ready = time.monotonic()
                find_oldest(folder / 'control')
                before = cpu_seconds(agent.pid)
                find_oldest(folder / 'control')
                return ((ready - began) * MILLI, (cpu_seconds(agent.pid) - before) * MILLI,
                        resident_mebibytes(agent.pid))
            finally:
                agent.terminate()


def expire_all(folder: Path) -> float:
    with Agent('--config', configure(folder, keep=1)) as agent:
        for number in range(998, REPORTS, 1000):  # a slow disk gets its time
            wait_for('the clean-up', lambda: not (folder / f'jobs/past/{number}.json').exists())
        return cpu_seconds(agent.pid) / REPORTS * MILLI


def measure(_: Path) -> list[Row]:
    with public_folder() as folder:
        one, many = folder / 'one', folder / 'many'
        moved_1, moved = store(one, 1), store(many, REPORTS)
        os.sync()
        rounds = [(*start(one), *start(many)) for _ in range(ROUNDS)]
        start_1, find_1, memory_1, started, found, memory = zip(*rounds)
        tenth = Goal('≤', 1.1)
        return [Row(f'The start with {REPORTS:,} stored reports', 'ms', started,
                    Baseline('with 1', start_1), tenth),
                Row('Its resident memory', 'MiB', memory, Baseline('with 1', memory_1), tenth),
                Row('The memory after they have moved to the archive', 'MiB', [moved],
                    Baseline('with 1', [moved_1]), tenth),
                Row('Finding the oldest of them', 'ms', found, Baseline('with 1', find_1)),
                Row('Removing one of them', 'ms', [expire_all(many)])]
