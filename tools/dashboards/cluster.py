"""All nodes. It reads only recording rules, which hold a few series for each node."""
import gpus
from panels import Dashboard, Json, Panel, choice, distribution, lines, stat, table
from sources import promql


def rule(name: str) -> str:
    return name + '{cluster=~"$cluster",model=~"$model"}'


def total(name: str) -> Json:
    return promql(f"sum({rule(name)})")


def by_model(name: str) -> Json:
    return promql(f"sum by (model) ({rule(name)})", "{{model}}")


def each(name: str) -> Json:
    return promql(rule(name), "{{hostname}}")


def top_jobs(title: str, unit: str, name: str, about: str) -> Panel:
    return table(title, unit, promql(f'topk(10, {name}{{cluster=~"$cluster"}})'),
                 ["job_id", "user", "cluster"], f"{about} Of all CPU models, over five minutes.")


def of_accounts(name: str) -> str:
    return f'account:hpmon_{name}:rate5m{{cluster=~"$cluster"}}'


def by_account(name: str) -> Json:
    return promql(f"sum by (account) ({of_accounts(name)})", "{{account}}")


def top_accounts(title: str, unit: str, name: str, about: str, scale: str = "") -> Panel:
    """The rule has a sample for each minute."""
    amount = f"sum by (account) (sum_over_time({of_accounts(name)}[$__range])) * 60{scale}"
    return table(title, unit, promql(f"topk(20, {amount})"), ["account"],
                 f"{about} Of all CPU models, over the time range.")


HELD = "The CPUs that its jobs were allocated, or used where that is unknown."
SHARES = "With estimated shares of the sockets that a job does not have to itself."
BUSY_NODES = f"({rule('node:hpmon_busy_ratio:avg5m')} > 0.4)"
IPC = "node:hpmon_instructions_per_cycle:ratio_rate5m"
MEASURED = "Of the nodes that measure it, over five minutes."
NODES = "The colour is the number of nodes that had this value over five minutes."

VARIABLES = [
    choice("cluster", "Cluster", "label_values(model:hpmon_nodes:count, cluster)", several=True),
    choice("model", "CPU model", "label_values(model:hpmon_nodes:count, model)", several=True),
]

DASHBOARDS = [Dashboard("hpmon-cluster", "hpmon / Cluster", "prometheus", VARIABLES, {
    "Totals": [[
        stat("Nodes", "none", total("model:hpmon_nodes:count"), "Whose agent answers."),
        stat("FLOP/s", "flops", total("model:hpmon_flops:rate5m"), MEASURED),
        stat("Memory bandwidth", "Bps", total("model:hpmon_memory_bytes:rate5m"), MEASURED),
        stat("Package power", "watt", total("model:hpmon_package_joules:rate5m"), MEASURED),
    ], [
        lines("FLOP/s", "flops", by_model("model:hpmon_flops:rate5m"),
              about=MEASURED, stacked=True),
        lines("Memory bandwidth", "Bps", by_model("model:hpmon_memory_bytes:rate5m"),
              about=MEASURED, stacked=True),
        lines("Package power", "watt", by_model("model:hpmon_package_joules:rate5m"),
              about=MEASURED, stacked=True),
    ], [
        lines("InfiniBand traffic", "Bps", by_model("model:hpmon_infiniband_transmit_bytes:rate5m"),
              about="What the nodes send, over five minutes.", stacked=True),
        lines("Lustre traffic", "Bps", by_model("model:hpmon_lustre_bytes:rate5m"),
              about="Reads and writes, over five minutes.", stacked=True),
        lines("NFS traffic", "Bps", by_model("model:hpmon_nfs_bytes:rate5m"),
              about="Reads and writes, over five minutes.", stacked=True),
    ]],
    "Top jobs": [[
        top_jobs("FLOP/s", "flops", "job_id:hpmon_flops:rate5m", "Of both precisions."),
        top_jobs("Memory bandwidth", "Bps", "job_id:hpmon_memory_bytes:rate5m", SHARES),
        top_jobs("Package power", "watt", "job_id:hpmon_package_joules:rate5m", SHARES),
    ], [
        top_jobs("Idle cores", "none", "job_id:hpmon_idle_cores:avg5m", "Allocated and not used."),
        top_jobs("Waiting for I/O", "percentunit", "job_id:hpmon_io_wait:ratio_rate5m",
                 "The share of the time in which a task waited, on the job's worst node."),
        table("Slowest sockets within their jobs", "percentunit",
              promql(f"bottomk(10, {rule('job_socket:hpmon_pace_to_median:ratio')})"),
              ["job_id", "hostname", "socket"], lowest_first=True,
              about="Instructions per busy second, as a share of the job's median. x86 only."),
    ]],
    "Accounts": [[
        top_accounts("CPU hours by account", "short", "allocated_cpu_seconds", HELD, " / 3600"),
        top_accounts("Package energy by account", "joule", "package_joules", SHARES),
        top_accounts("Floating-point operations by account", "short", "flops",
                     "Of both precisions."),
    ], [
        lines("CPUs by account", "none", by_account("allocated_cpu_seconds"), about=HELD,
              stacked=True),
        lines("Package power by account", "watt", by_account("package_joules"), about=SHARES,
              stacked=True),
        lines("FLOP/s by account", "flops", by_account("flops"), about="Of both precisions.",
              stacked=True),
    ]],
    "GPUs": gpus.of_cluster(rule, top_jobs),
    "Outliers": [[
        table("Slowest busy sockets", "percentunit",
              promql(f"bottomk(10, {rule('socket:hpmon_busy_clock_to_median:ratio')})"),
              ["hostname", "socket", "model"], lowest_first=True,
              about="The clock as a share of the median of the model's busy sockets."),
        table("Lowest IPC of busy nodes", "none",
              promql(f"bottomk(10, {rule(IPC)} and {BUSY_NODES})"), ["hostname", "model"],
              lowest_first=True, about="These mostly wait, as for memory. x86 only."),
        table("Highest package power", "watt",
              promql(f"topk(10, {rule('node:hpmon_package_joules:rate5m')})"),
              ["hostname", "model"], about=MEASURED),
    ]],
    "Spread over the nodes": [[
        distribution("Busy", "percentunit", each("node:hpmon_busy_ratio:avg5m"),
                     f"{NODES} x86 only."),
        distribution("FLOP/s", "flops", each("node:hpmon_flops:rate5m"), NODES),
        distribution("Memory bandwidth", "Bps", each("node:hpmon_memory_bytes:rate5m"), NODES),
    ], [
        distribution("Instructions per cycle", "none", each(IPC), NODES),
        distribution("Package power", "watt", each("node:hpmon_package_joules:rate5m"), NODES),
        distribution("Clock of busy sockets, to their model's median", "percentunit",
                     each("socket:hpmon_busy_clock_to_median:ratio"),
                     "The colour is the number of sockets. A sick one lies below the band."),
    ]],
})]
