"""One job, across its nodes."""
import gpus
from panels import Dashboard, Json, Panel, choice, lines, stat
from roofline import PEAKS, roofline
from sources import Prometheus, promql

JOB = 'cluster=~"$cluster",job_id="$job_id"'
NODE = "{{hostname}}"
SOCKET = "{{hostname}}, socket {{socket}}"
SHARES = "Where the job does not have a socket to itself, its share is an estimate."


def gauge(name: str) -> str:
    return f"avg_over_time(hpmon_job_{name}{{{JOB}}}[$__rate_interval])"


def rate(total: str, kind: str = "") -> str:
    """By node, per second of measured time. Exact and estimated parts add up."""
    amount = f"rate(hpmon_job_{total}{{{JOB}{kind}}}[$__rate_interval])"
    seconds = f'rate(hpmon_job_measured_seconds_total{{{JOB},metric="{total}"}}[$__rate_interval])'
    return f"(sum by (hostname) ({amount}) / sum by (hostname) ({seconds} > 0))"


def shares(total: str) -> list[Json]:
    return [promql(rate(total, ',estimate=""'), NODE),
            promql(rate(total, ',estimate="true"'), f"{NODE} (estimate)")]


def over_the_range(name: str) -> str:
    return f"max_over_time(hpmon_job_{name}{{{JOB}}}[$__range])"


def job_roofline() -> Panel:
    flops, traffic = rate("flops_total"), rate("memory_bytes_total")
    return roofline(Prometheus(), f"avg({flops} and {traffic})", f"avg({traffic} and {flops})",
                    f"The mean of the job's nodes that measure both. {SHARES}")


VARIABLES = [
    choice("cluster", "Cluster", "label_values(hpmon_job_running, cluster)", several=True),
    choice("job_id", "Job", 'label_values(hpmon_job_running{cluster=~"$cluster"}, job_id)'),
    *PEAKS,
]

DASHBOARDS = [Dashboard("hpmon-job", "hpmon / Job", "prometheus", VARIABLES, {
    "The whole job": [[
        stat("Nodes", "none", promql(f"count({over_the_range('running')})"),
             "On which it was seen in the time range."),
        stat("Cores", "none", promql(f"sum({over_the_range('cores')})"),
             "On which it had a CPU of its own. Shared CPUs count for no job."),
        stat("Floating-point operations", "short", promql(f"sum({over_the_range('flops_total')})"),
             "From its start, or the agent's, to the end of the time range, while measured."),
        stat("Package energy", "joule",
             promql(f"sum({over_the_range('package_energy_joules_total')})"),
             f"From its start, or the agent's, to the end of the time range. {SHARES}"),
    ], [
        lines("FLOP/s", "flops", promql(rate("flops_total"), NODE), about="Of both precisions.",
              stacked=True),
        lines("Memory bandwidth", "Bps", *shares("memory_bytes_total"), about=SHARES, stacked=True),
        lines("Package power", "watt", *shares("package_energy_joules_total"), about=SHARES,
              stacked=True),
    ]],
    "Efficiency": [[
        job_roofline(),
        lines("Instructions per cycle", "none",
              promql(f"{rate('instructions_total')} / {rate('cycles_total')}", NODE),
              about="The job's instructions on a node over its cycles there."),
        lines("Vectorization", "percentunit", promql(gauge("dp_vectorization_ratio"), f"{NODE} DP"),
              promql(gauge("sp_vectorization_ratio"), f"{NODE} SP"),
              about="The share of floating-point instructions that are packed."),
    ]],
    "Balance": [[
        lines("Idle cores", "none", promql(gauge("idle_cores"), NODE), stacked=True,
              about="The job's cores on which no CPU was busy for 5 % of the time."),
        lines("Instructions per second and CPU", "short",
              promql(f"{gauge('socket_instructions_per_second')} / {gauge('socket_cpus')}", SOCKET),
              about="A slow or idle socket lies below the band."),
    ], [
        lines("Clock", "hertz", promql(gauge("socket_clock_hertz"), SOCKET),
              about="Of the job's CPUs, while not halted. x86 only."),
        lines("Coverage", "percentunit", promql(gauge("coverage_ratio"), NODE),
              about="The share of the job's CPUs that were its own and were measured. It falls "
                    "while they are shared with another job, or lent to a profiler."),
    ]],
    "GPUs": gpus.of_job(gauge, over_the_range),
})]
