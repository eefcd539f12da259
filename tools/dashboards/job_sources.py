"""One job's metrics in PromQL and in InfluxQL, so that a panel is described once for both."""
from abc import abstractmethod

from panels import Json, choice
from sources import InfluxDB, Prometheus, Source, influxql, promql

NODE = "{{hostname}}"


class JobSource(Source):
    """Its means are those of the chosen job, for each of its nodes."""

    @abstractmethod
    def variables(self) -> list[Json]:
        """To choose the cluster and the job."""

    @abstractmethod
    def of_nodes(self, first: str, second: str) -> tuple[str, str]:
        """For two of the means: their means over the nodes."""

    @abstractmethod
    def overall(self, function: str, scope: str, name: str) -> Json:
        """The `sum` or `count` of the highest values that its series had in the time range."""


class PrometheusJob(Prometheus, JobSource):
    job = 'cluster=~"$cluster",job_id="$job_id"'

    def variables(self) -> list[Json]:
        return [
            choice("cluster", "Cluster", "label_values(hpmon_job_running, cluster)", several=True),
            choice("job_id", "Job", 'label_values(hpmon_job_running{cluster=~"$cluster"}, job_id)')]

    def mean(self, scope: str, gauge: str, total: str = "") -> str:
        return f"avg_over_time(hpmon_{scope}_{gauge}{{{self.job}}}[$__rate_interval])"

    def rate(self, scope: str, total: str) -> str:
        return f"rate(hpmon_{scope}_{total}{{{self.job}}}[$__rate_interval])"

    def of_nodes(self, first: str, second: str) -> tuple[str, str]:
        return f"avg({first} and {second})", f"avg({second} and {first})"

    def overall(self, function: str, scope: str, name: str) -> Json:
        return promql(f"{function}(max_over_time(hpmon_{scope}_{name}{{{self.job}}}[$__range]))")


class InfluxDBJob(InfluxDB, JobSource):
    cluster = '"cluster" =~ /^$cluster$/'
    chosen = cluster + ' AND "job.id" =~ /^${job_id:regex}$/'

    def variables(self) -> list[Json]:
        clusters = 'SHOW TAG VALUES FROM "hpmon_job" WITH KEY = "cluster"'
        jobs = ('SELECT distinct("job.id") AS "value" FROM "hpmon_job"'
                f' WHERE {self.cluster} AND "metric" = \'\' AND $timeFilter')
        return [choice("cluster", "Cluster", clusters, several=True), choice("job_id", "Job", jobs)]

    def of_nodes(self, first: str, second: str) -> tuple[str, str]:
        return first, second  # InfluxQL cannot leave out the nodes that have only one

    def overall(self, function: str, scope: str, name: str) -> Json:
        highest = (f'SELECT max("{name}") FROM "hpmon_{scope}"'
                   f" WHERE {self.chosen} AND $timeFilter GROUP BY *")
        return influxql(f'SELECT {function}("max") FROM ({highest}) WHERE $timeFilter')
