"""An array of one-CPU tasks on a simulated server, as a real Prometheus accounts for it."""
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from rigs.simnode import Simulation
from support.agent import Agent, write_config
from support.cgroups import JobTrees
from support.peers import free_addresses, prometheus
from support.programs import wait_for

TASKS, AT_ONCE, TASK_SECONDS, SCRAPE_SECONDS = 300, 75, 25, 30
ENERGY, FLOPS, CPU_TIME = 'package_energy_joules', 'flops', 'allocated_cpu_seconds'


def accounted_shares(folder: Path, speed: float) -> dict[str, float]:
    """`sum(increase())` of each account counter, over its truth. All times are divided by `speed`.

    A restart cannot be sped up. So a faster run has it between two waves of tasks, and not in one.
    """
    def scaled(seconds: float) -> str:
        return f'{round(1000 * seconds / speed)}ms'

    def agent(*gate: str) -> Agent:
        return Agent('--config', config, listen=('--listen', address),
                     launcher=['env', f'STATE_DIRECTORY={folder}', *node.command(), *gate])

    def successor_of(old: Agent) -> Agent:
        """Its simulator starts beforehand, so that the restart takes only the agent's own time."""
        gate = f'while kill -0 {old.pid} 2>/dev/null; do sleep 0.05; done; exec "$@"'
        return agent('sh', '-c', gate, 'sh')

    def start_wave() -> None:
        for cpu in cpus:
            task = len(started)
            trees.start(task + 1, str(cpu['cpu']))
            started.append(time.monotonic())

    def end_wave() -> None:
        first = len(started) - AT_ONCE
        for task, cpu in enumerate(cpus, first):
            time.sleep(max(0, started[task] + TASK_SECONDS / speed - time.monotonic()))
            trees.end(task + 1)
            seconds = time.monotonic() - started[task]
            true[CPU_TIME] += seconds
            true[FLOPS] += seconds * cpu['flops']
            true[ENERGY] += seconds * watts_per_cpu[cpu['socket']]

    node, trees, (address,) = Simulation('spr', skew=True), JobTrees(folder), free_addresses(1)
    truth: Any = node.truth()
    cpus = truth['cpus'][:AT_ONCE]
    watts_per_cpu = [socket['watts_pkg'] * len(truth['sockets']) / len(truth['cpus'])
                     for socket in truth['sockets']]
    started: list[float] = []
    true = dict.fromkeys([ENERGY, FLOPS, CPU_TIME], 0.0)
    config = write_config(folder, interval=scaled(10), groups=['FLOPS_DP', 'FLOPS_SP', 'ENERGY'],
                          jobs=trees.settings(metrics=[], account_delay=scaled(60)))
    with ExitStack() as stack:
        pool = stack.enter_context(ThreadPoolExecutor(1))
        server = stack.enter_context(
            prometheus(folder, f'http://{address}', scrape_interval=scaled(SCRAPE_SECONDS)))
        with agent() as first:
            first.scrape()
            wait_for('the target', lambda: bool(server.get('targets')['activeTargets']))
            start_wave()
            end_wave()
            restart = pool.submit(lambda: stack.enter_context(successor_of(first)))
            start_wave()
            end_wave()
            if speed == 1:
                start_wave()
                time.sleep(TASK_SECONDS / 2)
        second: Agent = restart.result()
        second.scrape()
        if speed == 1:
            end_wave()
        while len(started) < TASKS:
            start_wave()
            end_wave()
        final = second.fresh_rotation().rotations
        while not second.scrape().value('hpmon_account_flops_total'):
            final = second.rotation(final + 1).rotations
            assert final < 30, 'the counters still show 0'
        server.wait_for_rotation(final)
        # At the last scrape, since increase() extrapolates from there to the query's time.
        at = server.query('timestamp(hpmon_agent_rotations_total)')
        counted = {name: server.query(f'sum(increase(hpmon_account_{name}_total[1h] @ {at}))')
                   for name in true}
    return {name: (counted[name] or 0) / true[name] for name in true}
