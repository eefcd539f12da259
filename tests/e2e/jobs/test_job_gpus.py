"""Jobs and their GPUs, from a stand-in for NVML that repeats an H100 under known loads."""
import json
import time

import pytest

from support.agent import Agent, write_config
from support.cgroups import JobTrees
from support.gpus import HANG, LOADS, StandIn
from support.programs import HPMON, run, wait_for

GIB = 1 << 30


class Node:
    def __init__(self, folder):
        self.gpus, self.jobs = StandIn(folder, count=4, without_gpm=(1,)), JobTrees(folder)
        self.config = write_config(folder, interval='300ms', groups=['FAULTS'],
                                   jobs=self.jobs.settings(container_logs=str(folder)),
                                   reports={'dir': str(folder / 'kept')})

    def agent(self):
        return Agent('--config', self.config, launcher=self.gpus.command())

    def use(self, gpu, *jobs):
        self.gpus.set_processes(gpu, {self.jobs.task(job): GIB for job in jobs})


@pytest.fixture
def node(tmp_path):
    node = Node(tmp_path)
    node.jobs.start(1, '0')
    node.jobs.start(2, '1')
    return node


def values(scrape, name, **labels):
    return [value for _, value in scrape.select(name, **labels)]


def with_gpus(agent, job, **counts):
    """A scrape in which the job has so many GPUs in these states."""
    def fits():
        scrape = agent.scrape()
        return all(values(scrape, 'hpmon_job_gpus', job_id=job, state=state) == [count]
                   for state, count in counts.items()) and scrape

    return wait_for(f'GPUs of job {job} that are {counts}', fits)


def report(agent, job, *flags):
    return run(HPMON, 'job', '--socket', agent.socket, *flags, str(job)).stdout


def test_a_job_gets_its_gpus_keeps_the_idle_one_and_is_told_so(node):
    watts = LOADS['bf16']['facts']['milliwatts'] / 1000
    node.gpus.set_load(0, 'bf16')
    node.use(0, 1, 1)
    node.use(1, 1)
    with node.agent() as agent:
        with_gpus(agent, 1, own=2)
        node.use(1)
        agent.fresh_rotation()
        scrape = with_gpus(agent, 1, own=2)
        assert scrape.value('hpmon_job_gpu_tensor_active_ratio', job_id=1, gpu=0) == pytest.approx(
            LOADS['bf16']['gpm']['ANY_TENSOR_UTIL'] / 100, rel=0.01)
        assert values(scrape, 'hpmon_job_gpu_tensor_active_ratio', gpu=1) == []
        assert scrape.value('hpmon_job_idle_gpus', job_id=1) == 1
        assert values(scrape, 'hpmon_job_gpus', job_id=2) == []

        node.jobs.end(1)
        scrape = wait_for('the end', lambda: (now := agent.scrape()).value(
            'hpmon_job_running', job_id=1) == 0 and now)
        assert values(scrape, 'hpmon_job_gpus') == values(scrape, 'hpmon_job_gpu_power_watts') == []
        joules = scrape.value('hpmon_job_gpu_energy_joules_total', job_id=1, gpu=0)

    with node.agent() as agent:
        agent.scrape()
        stored = json.loads(report(agent, 1, '--json'))
        power = stored['gpus'][0]['power_watts']
        assert [gpu['gpu'] for gpu in stored['gpus']] == [0, 1]
        assert power['total'] == pytest.approx(joules)
        assert joules == pytest.approx(watts * power['measured_seconds'], rel=0.1)
        assert 'Idle GPUs: 1 of 2 did next to nothing (GPU 1)' in report(agent, 1)
        assert 'gpus' not in json.loads(report(agent, 2, '--json'))


def test_an_allocated_gpu_that_is_never_opened_is_idle(node):
    node.gpus.set_load(2, 'bf16')
    node.gpus.set(2, minor=3)
    node.gpus.set(3, minor=2)
    node.use(2, 1)
    with node.agent() as agent:
        agent.scrape()
        run(HPMON, 'describe', '--socket', agent.socket, '1', 'gpus=0,2')
        scrape = with_gpus(agent, 1, own=2)
        assert scrape.value('hpmon_job_idle_gpus', job_id=1) == 1
        assert scrape.value('hpmon_job_gpu_power_watts', job_id=1, gpu=0) == pytest.approx(
            LOADS['idle']['facts']['milliwatts'] / 1000, rel=0.1)
        known = [json.loads(report(agent, job, '--json'))['gpu_allocation_known'] for job in (1, 2)]
        assert known == [True, False]
        assert '(GPU 0)' in report(agent, 1)


def test_a_pod_gets_the_gpu_of_its_process_and_its_name(node, tmp_path):
    pod = 'kubepods.slice/kubepods-pod0a_1b.slice'
    process = node.jobs.process(1000)
    (node.jobs.proc / process.strip() / 'cgroup').write_text(f'0::/{pod}/crio-c0ffee.scope\n')
    node.jobs.add(pod, {'crio-c0ffee.scope/cgroup.procs': process})
    (tmp_path / 'train_ml_main-c0ffee.log').symlink_to('/var/log/pods/ml_train_0a-1b/main/0.log')
    node.gpus.set_processes(3, {int(process): GIB})
    with node.agent() as agent:
        scrape = with_gpus(agent, '0a-1b', own=1)
        assert scrape.value('hpmon_job_gpu_shared', job_id='0a-1b', gpu=3) == 0
        assert scrape.value('hpmon_job_info', job_id='0a-1b', pod='train', account='ml') == 1
        assert values(scrape, 'hpmon_job_cores', job_id=1) == [1]


def test_a_shared_gpu_is_nobodys_until_one_job_ends_and_a_hung_one_is_unknown(node):
    node.use(2, 1, 2)
    node.use(3, 2)
    with node.agent() as agent:
        scrape = with_gpus(agent, 2, own=1, shared=1)
        assert values(scrape, 'hpmon_job_gpu_shared', gpu=2) == [1, 1]
        assert values(scrape, 'hpmon_job_gpu_power_watts', gpu=2) == []
        assert 'not measured, shared' in report(agent, 1)
        node.use(2, 2)
        node.jobs.end(1)
        with_gpus(agent, 2, own=2)
        node.gpus.answer(3, HANG)
        node.gpus.wait_for_hang(3)
        agent.fresh_rotation()
        scrape = with_gpus(agent, 2, own=1, unknown=1)
        assert values(scrape, 'hpmon_job_gpu_power_watts', gpu=3) == []
        node.gpus.answer(3, None)
        with_gpus(agent, 2, own=2)


def test_short_jobs_in_turn_get_their_own_energy_and_activity(tmp_path):
    """At the default interval. Each report is asked for at once, as by an epilog."""
    gpus, jobs = StandIn(tmp_path, count=2), JobTrees(tmp_path)
    config = write_config(tmp_path, interval='10s', groups=['FAULTS'], jobs=jobs.settings())
    loads = {1: 'bf16', 2: 'idle', 3: 'stream'}
    with Agent('--config', config, launcher=gpus.command()) as agent:
        wait_for('the GPU', lambda: values(agent.scrape(), 'hpmon_gpu_power_watts', gpu=0))
        for job in loads:
            run(HPMON, 'describe', '--socket', agent.socket, str(job), 'gpus=0')
        got, first = {}, gpus.joules(0)
        for job, load in loads.items():
            before = gpus.joules(0)
            jobs.start(job, '0')
            gpus.set_load(0, load)
            if job != 2:
                gpus.set_processes(0, {jobs.task(job): GIB})
            time.sleep(3)
            gpus.set_processes(0, {})
            gpus.set_load(0, 'idle')
            jobs.end(job)
            truth = gpus.joules(0) - before
            [gpu] = json.loads(report(agent, job, '--json'))['gpus']
            got[job] = gpu['power_watts']['total']
            print(job, got[job], truth)
            assert got[job] == pytest.approx(truth, rel=0.03)
            active = gpu['sm_active_ratio']
            assert active['measured_seconds'] == pytest.approx(3, rel=0.1)
            assert active['total'] / active['measured_seconds'] == pytest.approx(
                LOADS[load]['gpm']['SM_UTIL'] / 100, rel=0.03, abs=1e-3)
        assert sum(got.values()) <= gpus.joules(0) - first


def test_a_gpu_that_hangs_at_a_jobs_end_costs_only_its_own_last_stretch(node):
    node.use(2, 1)
    node.use(3, 1)
    with node.agent() as agent:
        with_gpus(agent, 1, own=2)
        node.gpus.answer(3, HANG)
        time.sleep(0.6)
        node.jobs.end(1)
        stored = json.loads(report(agent, 1, '--json'))
        sound, hung = (gpu['power_watts']['measured_seconds'] for gpu in stored['gpus'])
        assert stored['state'] == 'ended'
        assert hung < sound - 0.4
        node.gpus.answer(3, None)
