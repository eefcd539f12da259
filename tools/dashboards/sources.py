"""One node's metrics in PromQL and in InfluxQL, so that a panel is described once for both."""
import re
from abc import ABC, abstractmethod

from panels import Json


def promql(expression: str, legend: str = "") -> Json:
    return {"expr": expression, "legendFormat": legend or "__auto", "range": True}


def influxql(query: str, alias: str = "") -> Json:
    return {"query": query, "alias": alias, "rawQuery": True, "resultFormat": "time_series"}


class Source(ABC):
    """In a legend, `{{label}}` asks for a series for each value of that label."""

    type: str
    hostnames: str  # the query that lists the nodes

    @abstractmethod
    def mean(self, scope: str, gauge: str, total: str = "") -> str:
        """The mean of hpmon_SCOPE_GAUGE over a step. Name its total if it has one."""

    @abstractmethod
    def rate(self, scope: str, total: str) -> str:
        """How fast a counter grows that counts all of the time, such as one of the kernel's."""

    @abstractmethod
    def at_most(self, expression: str, limit: str) -> str:
        """The lesser of an expression and a number."""

    @abstractmethod
    def query(self, scope: str, expression: str, legend: str) -> Json:
        """For arithmetic on the means of one scope."""

    def series(self, scope: str, gauge: str, legend: str, total: str = "") -> Json:
        return self.query(scope, self.mean(scope, gauge, total), legend)


class Prometheus(Source):
    type = "prometheus"
    hostnames = "label_values(hpmon_build_info, hostname)"

    def mean(self, scope: str, gauge: str, total: str = "") -> str:
        node, window = 'hostname="$hostname"', "[$__rate_interval]"
        if not total:
            return f"avg_over_time(hpmon_{scope}_{gauge}{{{node}}}{window})"
        seconds = f'hpmon_{scope}_measured_seconds_total{{{node},metric="{total}"}}'
        return (f"(rate(hpmon_{scope}_{total}{{{node}}}{window})"
                f" / ignoring (metric) (rate({seconds}{window}) > 0))")

    def rate(self, scope: str, total: str) -> str:
        return f'rate(hpmon_{scope}_{total}{{hostname="$hostname"}}[$__rate_interval])'

    def at_most(self, expression: str, limit: str) -> str:
        return f"clamp_max({expression}, {limit})"

    def query(self, scope: str, expression: str, legend: str) -> Json:
        return promql(expression, legend)


class InfluxDB(Source):
    type = "influxdb"
    hostnames = 'SHOW TAG VALUES FROM "hpmon_build" WITH KEY = "hostname"'
    chosen = '"hostname" =~ /^${hostname:regex}$/'

    def mean(self, scope: str, gauge: str, total: str = "") -> str:
        return f'mean("{gauge}")'  # it holds every rotation, so it needs no total

    def rate(self, scope: str, total: str) -> str:
        return f'non_negative_derivative(mean("{total}"), 1s)'

    def at_most(self, expression: str, limit: str) -> str:
        return f"({expression} + {limit} - abs({expression} - {limit})) / 2"

    def query(self, scope: str, expression: str, legend: str) -> Json:
        label = re.compile(r"\{\{(\w+)\}\}")
        tags = "".join(f', "{tag}"' for tag in label.findall(legend))
        return influxql(f'SELECT {expression} FROM "hpmon_{scope}"'
                        f" WHERE {self.chosen} AND $timeFilter"
                        f" GROUP BY time($__interval){tags} fill(none)",
                        label.sub(r"$tag_\1", legend))
