"""Runs the agent. A launcher is a command that runs the rest of its line, such as simnode."""
import json
import os
import re
import signal
import subprocess
import tempfile
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any, Optional

from support.metrics import Metrics
from support.programs import HPMON, PATIENCE_SECONDS, Command, Word, run, wait_for, words

# Loopback is never reached through the environment's proxy.
http = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def write_config(folder: Path, **settings: object) -> Path:
    """Writes one setting a line, each value in the part of YAML that is JSON."""
    path = folder / 'hpmon.yaml'
    path.write_text(''.join(f'{key}: {json.dumps(value, default=str)}\n'
                            for key, value in settings.items()))
    return path


def once(*flags: Word, launcher: Command = (), program: Path = HPMON) -> tuple[Metrics, str]:
    """One rotation, and the log."""
    result = run(*launcher, program, 'agent', '--once', *flags)
    print(result.stderr)  # pytest shows it with a failure
    return Metrics(result.stdout), result.stderr


class Agent:
    """A running agent on a free loopback port, with a control socket of its own.

    Leaving the block requires a clean stop.
    """

    def __init__(self, *flags: Word, launcher: Command = (), program: Path = HPMON,
                 listen: Command = ('--listen', '127.0.0.1:0')) -> None:
        # Not under tmp_path, which may be too long for a socket's address.
        self._folder = tempfile.TemporaryDirectory(prefix='hpmon.')
        os.chmod(self._folder.name, 0o755)
        self.socket = Path(self._folder.name) / 'control'
        self._command: Command = [program, 'agent', *listen, '--socket', self.socket, *flags]
        self._launcher = launcher

    def __enter__(self) -> 'Agent':
        self._log = tempfile.NamedTemporaryFile(prefix='hpmon.', suffix='.log')
        # The shell tells the agent's own process ID, whatever the launcher forks.
        announce = ['sh', '-c', 'echo "process $$" >&2; exec "$@"', 'sh']
        self._process = subprocess.Popen(words([*self._launcher, *announce, *self._command]),
                                         stdin=subprocess.DEVNULL, stdout=self._log,
                                         stderr=self._log)
        self.pid = self._process.pid
        try:
            self.pid = int(self.wait_for_log(r'process (\d+)\n')[1])
            self.url = self.wait_for_log(r'serving (https?://\S+/metrics)')[1]
        except BaseException:
            self._close()
            raise
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            if failure is None and self._process.returncode is None:
                self.stop()
        finally:
            self._close()

    def _close(self) -> None:
        if self._process.poll() is None:
            os.kill(self.pid, signal.SIGKILL)
            self._process.wait()
        print(self.log)  # pytest shows it with a failure
        self._log.close()
        self._folder.cleanup()

    def _require_alive(self) -> None:
        assert self._process.poll() is None, f'the agent exited with {self._process.returncode}'

    def stop(self, number: int = signal.SIGTERM) -> None:
        self._require_alive()
        os.kill(self.pid, number)
        assert self._process.wait(PATIENCE_SECONDS) == 0

    def kill(self) -> None:
        self._require_alive()
        os.kill(self.pid, signal.SIGKILL)
        self._process.wait(PATIENCE_SECONDS)

    @property
    def log(self) -> str:
        return Path(self._log.name).read_text(errors='replace')

    def wait_for_log(self, pattern: str) -> 're.Match[str]':
        def search() -> Optional['re.Match[str]']:
            self._require_alive()
            return re.search(pattern, self.log)
        return wait_for(f'{pattern!r} in the log', search)

    def status(self) -> Any:
        return json.loads(run(HPMON, 'status', '--json', '--socket', self.socket).stdout)

    def reload(self) -> bool:
        """Sends SIGHUP, and tells whether the agent took the config."""
        outcome = r'hpmon: (reloaded|error: keeping the old config)'
        before = len(re.findall(outcome, self.log))
        os.kill(self.pid, signal.SIGHUP)
        latest = wait_for('the reload', lambda: re.findall(outcome, self.log)[before:])
        return bool(latest[0] == 'reloaded')

    def _fetch(self) -> Optional[str]:
        self._require_alive()
        try:
            with http.open(self.url, timeout=PATIENCE_SECONDS) as response:
                return str(response.read(), 'utf-8')
        except urllib.error.HTTPError as error:
            if error.code != 503:  # nothing is published yet
                raise
            return None

    def scrape(self) -> Metrics:
        return Metrics(wait_for('the first publication', self._fetch))

    def rotation(self, number: int) -> Metrics:
        """The first page that shows this rotation or a later one."""
        def reached() -> Optional[str]:
            page = self._fetch() or ''
            count = re.search(r'^hpmon_agent_rotations_total\b.* (\S+)$', page, re.MULTILINE)
            return page if count and float(count[1]) >= number else None
        return Metrics(wait_for(f'rotation {number}', reached))

    def fresh_rotation(self) -> Metrics:
        """A page whose counters were read after this call. The next one may be under way."""
        return self.rotation(self.scrape().rotations + 2)
