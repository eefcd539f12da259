"""One node, from Prometheus or from InfluxDB."""
import gpus
import host
from panels import Dashboard, Json, choice, heat_rows, lines
from roofline import PEAKS, roofline
from sources import InfluxDB, Prometheus, Source

TOP_DOWN = {"retiring": "Retiring", "bad_speculation": "Bad speculation",
            "frontend_bound": "Front end", "backend_bound": "Back end",
            "smt_contention": "Sibling thread"}


def describe(uid: str, title: str, source: Source) -> Dashboard:
    def cpus(gauge: str) -> Json:
        return source.series("cpu", gauge, "{{cpu}}")

    def sockets(gauge: str, total: str = "", part: str = "") -> Json:
        return source.series("socket", gauge, f"Socket {{{{socket}}}} {part}".strip(), total)

    variables = [choice("hostname", "Node", source.hostnames), *PEAKS]
    return Dashboard(uid, title, source.type, variables, {
        "CPUs": [[
            heat_rows("Busy", "percentunit", cpus("busy_ratio"),
                      "The share of the time that each CPU was not halted. x86 only."),
            heat_rows("FLOP/s", "flops", cpus("flops_per_second"), "Of both precisions."),
        ], [
            heat_rows("Instructions per cycle", "none", cpus("instructions_per_cycle"),
                      "An idle CPU has none."),
            heat_rows("Clock", "hertz", cpus("clock_hertz"), "While not halted. x86 only."),
        ]],
        "Sockets": [[
            lines("FLOP/s", "flops", sockets("flops_per_second", "flops_total"),
                  about="Of both precisions."),
            lines("Memory bandwidth", "Bps",
                  sockets("memory_read_bytes_per_second", "memory_read_bytes_total", "read"),
                  sockets("memory_write_bytes_per_second", "memory_write_bytes_total", "write"),
                  sockets("memory_bytes_per_second", "memory_bytes_total"),
                  about="Some CPUs count only the sum of reads and writes."),
            lines("Power", "watt",
                  sockets("package_power_watts", "package_energy_joules_total", "package"),
                  sockets("dram_power_watts", "dram_energy_joules_total", "DRAM"),
                  about="From the CPU's own energy counters."),
        ], [
            lines("Clock", "hertz", sockets("clock_hertz"), about="While not halted. x86 only."),
            lines("Instructions per cycle", "none", sockets("instructions_per_cycle"),
                  about="The socket's instructions over its cycles."),
            lines("Vectorization", "percentunit", sockets("dp_vectorization_ratio", part="DP"),
                  sockets("sp_vectorization_ratio", part="SP"),
                  about="The share of floating-point instructions that are packed."),
        ]],
        "Bottlenecks": [[
            lines("Top-down", "percentunit",
                  *(source.series("node", f"topdown_{part}_ratio", legend)
                    for part, legend in TOP_DOWN.items()), stacked=True,
                  about="What became of the pipeline's slots. Add TMA to the agent's groups."),
            roofline(source, source.mean("node", "flops_per_second", "flops_total"),
                     source.mean("node", "memory_bytes_per_second", "memory_bytes_total"),
                     "Of the whole node."),
        ]],
        "GPUs": gpus.of_node(source),
        **host.sections(source),
    })


DASHBOARDS = [describe("hpmon-node", "hpmon / Node", Prometheus()),
              describe("hpmon-node-influxdb", "hpmon / Node (InfluxDB)", InfluxDB())]
