"""One job, across its nodes, from Prometheus or from InfluxDB."""
import gpus
from job_sources import NODE, InfluxDBJob, JobSource, PrometheusJob
from panels import Dashboard, Json, lines, stat
from roofline import PEAKS, roofline

SOCKET = "{{hostname}}, socket {{socket}}"
SHARES = "Where the job does not have a socket to itself, its share is an estimate."
FLOPS = "flops_per_second", "flops_total"
TRAFFIC = "memory_bytes_per_second", "memory_bytes_total"
POWER = "package_power_watts", "package_energy_joules_total"


def describe(uid: str, title: str, source: JobSource) -> Dashboard:
    def nodes(gauge: str, part: str = "") -> Json:
        return source.series("job", gauge, f"{NODE} {part}".strip())

    def shares(gauge: str, total: str) -> list[Json]:
        return [source.share(gauge, total, estimated) for estimated in (False, True)]

    flops, traffic = source.mean("job", *FLOPS), source.mean("job", *TRAFFIC)
    pace = " / ".join(source.mean("job_socket", gauge)
                      for gauge in ("instructions_per_second", "cpus"))
    return Dashboard(uid, title, source.type, [*source.variables(), *PEAKS], {
        "The whole job": [[
            stat("Nodes", "none", source.overall("count", "job", "running"),
                 "On which it was seen in the time range."),
            stat("Cores", "none", source.overall("sum", "job", "cores"),
                 "On which it had a CPU of its own. Shared CPUs count for no job."),
            stat("Floating-point operations", "short", source.overall("sum", "job", "flops_total"),
                 "From its start, or the agent's, to the end of the time range, while measured."),
            stat("Package energy", "joule",
                 source.overall("sum", "job", "package_energy_joules_total"),
                 f"From its start, or the agent's, to the end of the time range. {SHARES}"),
        ], [
            lines("FLOP/s", "flops", source.query("job", flops, NODE), about="Of both precisions.",
                  stacked=True),
            lines("Memory bandwidth", "Bps", *shares(*TRAFFIC), about=SHARES, stacked=True),
            lines("Package power", "watt", *shares(*POWER), about=SHARES, stacked=True),
        ]],
        "Efficiency": [[
            roofline(source, *source.of_nodes(flops, traffic),
                     f"The mean of the job's nodes. {SHARES}", "job"),
            lines("Instructions per cycle", "none", source.ipc(),
                  about="The job's instructions on a node over its cycles there."),
            lines("Vectorization", "percentunit", nodes("dp_vectorization_ratio", "DP"),
                  nodes("sp_vectorization_ratio", "SP"),
                  about="The share of floating-point instructions that are packed."),
        ]],
        "Balance": [[
            lines("Idle cores", "none", nodes("idle_cores"), stacked=True,
                  about="The job's cores on which no CPU was busy for 5 % of the time."),
            lines("Instructions per second and CPU", "short",
                  source.query("job_socket", pace, SOCKET),
                  about="A slow or idle socket lies below the band."),
        ], [
            lines("Clock", "hertz", source.series("job_socket", "clock_hertz", SOCKET),
                  about="Of the job's CPUs, while not halted. x86 only."),
            lines("Coverage", "percentunit", nodes("coverage_ratio"),
                  about="The share of the job's CPUs that were its own and were measured. It falls "
                        "while they are shared with another job, or lent to a profiler."),
        ]],
        "GPUs": gpus.of_job(source),
    })


DASHBOARDS = [describe("hpmon-job", "hpmon / Job", PrometheusJob()),
              describe("hpmon-job-influxdb", "hpmon / Job (InfluxDB)", InfluxDBJob())]
