"""Short and suspended jobs under a real Slurm in x86vm, with the agent's default config.

The guest's CPUs count at known rates, and the kernel's trace says when each job had a process.
A job's own account of its CPU time and memory comes from batch_job.
"""
import json
import re
from typing import NamedTuple

import pytest

from rigs.x86vm import Machine
from support.guest import HOME
from support.programs import BIN, REPOSITORY
from support.x86_guest import in_x86_guest

# Debian's Linux 6.12 has no cpusets on cgroup v1. One CPU retires nine times as much as the other.
MACHINES = {'v2': Machine('icx', '6.12', skew=True), 'v1': Machine('icx', '6.1', skew=True)}
TOLERANCE = 0.03
ARRAY, TASKS = 2, range(1, 7)
SUSPENDED, URGENT, LARGE = (ARRAY + len(TASKS) + n for n in range(3))

SLURM_CONF = f'''Prolog={HOME}/share/hpmon/prolog
SelectTypeParameters=CR_CPU_Memory
JobAcctGatherType=jobacct_gather/cgroup
PreemptType=preempt/partition_prio
PreemptMode=SUSPEND,GANG
PartitionName=urgent Nodes=n1 PriorityTier=2
'''
# The agent has the service's privileges. The first job brings the host's files into memory.
# On v1 only Contain keeps a job's accounts for more than a moment after its last task.
START = f'''
mkdir -p share/hpmon; mkdir -m 1777 out /run/hpmon /run/state
cp {BIN}/batch_job bin; cp {BIN.parent}/share/hpmon/prolog share/hpmon
echo '{SLURM_CONF}' >extra.conf; [ $version = v2 ] || echo PrologFlags=Contain >>extra.conf
{REPOSITORY}/tests/rigs/slurmnode {HOME} guest $version
export SLURM_CONF={HOME}/slurm.conf
submit() {{ sbatch --quiet --uid=65534 --gid=65534 --mem=300 --output=out/%j "$@"; }}
drain() {{ while [ "$(squeue --noheader)" ]; do sleep 3; done; }}
STATE_DIRECTORY=/run/state setpriv --reuid=1 --regid=1 --clear-groups --inh-caps=+perfmon \\
    --ambient-caps=+perfmon hpmon agent --socket /run/hpmon/control 2>agent.log &
submit --wrap 'batch_job 0 0 1'; drain
trace=/sys/kernel/tracing; mount -t tracefs none $trace
echo mono >$trace/trace_clock; echo 1 >$trace/events/cgroup/cgroup_notify_populated/enable
'''
JOBS = f'''
submit --array={TASKS[0]}-{TASKS[-1]} --mem=100 --account=physics --wrap 'exec batch_job 3 0.5 64'
drain
submit --ntasks=2 --mem=100 --wrap 'exec batch_job 8 0 1'; sleep 3
submit --ntasks=2 --mem=100 --partition=urgent --wrap 'exec batch_job 3 0.5 1'
drain
submit --wrap 'exec batch_job 0 4 250'; drain
tail -n 20 *.log >&2
'''
RESULTS = {
    'cpusets': "awk '$1 == \"cpuset\" { print $2 }' /proc/cgroups",
    'trace': 'cat /sys/kernel/tracing/trace',
    'jobs': f'''for id in $(seq {ARRAY} {LARGE}); do
        echo "$id $(cat out/$id) $(hpmon job --json --socket /run/hpmon/control $id | tr -d '\\n')"
    done''',
    'array': ''.join(f'hpmon job --socket /run/hpmon/control {ARRAY}_{task} | head -n 1 || true\n'
                     for task in TASKS),
}


class Job(NamedTuple):
    start: float
    end: float
    did: dict
    report: dict


class Site(NamedTuple):
    truth: dict
    jobs: dict
    headings: list


def read_job(line, outputs):
    job_id, did, report = re.fullmatch(r'(\d+) (\{.*?\}) (.*)', line).groups()
    times = re.findall(rf'([\d.]+): cgroup_notify_populated: root={int(outputs["cpusets"] or 0)} '
                       rf'.*/job_{job_id} val', outputs['trace'])
    return int(job_id), Job(float(times[0]), float(times[-1]), json.loads(did),
                            json.loads(report or '{}'))


@pytest.fixture(scope='module', params=MACHINES)
def site(request):
    machine = MACHINES[request.param]
    outputs = in_x86_guest(machine, {'run': f'version={request.param}{START}{JOBS}', **RESULTS},
                           fast=True)
    return Site(machine.truth(), dict(read_job(line, outputs)
                                      for line in outputs['jobs'].splitlines()),
                outputs['array'].splitlines())


def assert_counts(site, job, cpus, seconds):
    share = len(cpus) / len(site.truth['cpus'])
    rates = {'instructions_per_second': sum(site.truth['cpus'][n]['instructions'] for n in cpus),
             'package_power_watts': share * site.truth['node']['watts_pkg']}
    ratios = {name: job.report['metrics'][name]['total'] / (rate * seconds)
              for name, rate in rates.items()}
    print(job.report['job_id'], f'{seconds:.3f} s', ratios)
    assert ratios == pytest.approx(dict.fromkeys(rates, 1), rel=TOLERANCE)


@pytest.mark.parametrize('job_id', range(ARRAY, SUSPENDED))
def test_each_short_task_has_its_instructions_and_energy(site, job_id):
    job = site.jobs[job_id]
    (began, ended), = job.did['awake']
    assert job.start < began < ended < min(job.end, began + 3.5)
    assert_counts(site, job, job.did['cpus'], job.end - job.start)
    assert job.report['coverage_ratio'] >= 1 - TOLERANCE


@pytest.mark.parametrize('job_id', range(ARRAY, SUSPENDED))
def test_each_short_task_has_its_cpu_time_and_peak_memory(site, job_id):
    """Slurm's daemon is in the cgroup too. It works before and after the task, slowly in QEMU."""
    job = site.jobs[job_id]
    usage, ((began, ended),) = job.report['usage'], job.did['awake']
    daemon_seconds = job.end - job.start - (ended - began)
    assert (1 - TOLERANCE) * job.did['cpu_seconds'] <= usage['cpu_seconds']
    assert usage['cpu_seconds'] <= (1 + TOLERANCE) * job.did['cpu_seconds'] + daemon_seconds
    assert usage['memory_peak_bytes'] == pytest.approx(job.did['bytes'], rel=TOLERANCE)


def test_a_suspended_job_has_nothing_of_the_one_that_preempts_it(site):
    job, urgent = site.jobs[SUSPENDED], site.jobs[URGENT]
    (_, stopped), (resumed, _) = job.did['awake']
    assert stopped < urgent.start < urgent.end < resumed + 0.5
    assert_counts(site, job, [0, 1], urgent.start - job.start + job.end - resumed)


def test_the_preempting_job_has_its_own(site):
    """Slurm starts it at once, and freezes the other job two seconds after it has stopped it."""
    job = site.jobs[URGENT]
    assert_counts(site, job, [0, 1], job.end - job.start)


def test_cpu_time_and_peak_memory_are_what_the_job_used(site):
    job = site.jobs[LARGE]
    usage = job.report['usage']
    print(usage, job.did)
    assert usage['cpu_seconds'] == pytest.approx(job.did['cpu_seconds'], rel=TOLERANCE)
    assert usage['memory_peak_bytes'] == pytest.approx(job.did['bytes'], rel=TOLERANCE)
    assert usage['memory_limit_bytes'] == 300 << 20


def test_the_prolog_describes_the_jobs(site):
    tasks = [site.jobs[job_id].report for job_id in range(ARRAY, SUSPENDED)]
    assert sorted((task['array'], task['account'], task['partition'], task['user'])
                  for task in tasks) == [(f'{ARRAY}_{n}', 'physics', 'all', 'nobody')
                                         for n in TASKS]
    urgent = site.jobs[URGENT].report
    assert (urgent['partition'], urgent.get('account'), urgent.get('array')) == (
        'urgent', None, None)


def test_a_task_is_found_by_its_place_in_the_array(site):
    """Slurm gives the array's id to the last task, and new ids to the others."""
    assert [heading.split()[1] for heading in site.headings] == [
        str(job_id) for job_id in (*range(ARRAY + 1, SUSPENDED), ARRAY)]
