"""The kinds of panel, and their layout as a dashboard in Grafana's classic JSON."""
from dataclasses import dataclass, field
from string import ascii_uppercase
from typing import Any, Mapping, Sequence

Json = dict[str, Any]

GRID_WIDTH = 24
# Grafana rewrites the options of a panel that names no version, taking them for an old format.
PLUGIN_VERSION = "11.6.0"
LEGEND = {"showLegend": True, "displayMode": "list", "placement": "bottom", "calcs": []}
INSTANT_TABLE = {"instant": True, "range": False, "format": "table"}
CONTEXT = "&${datasource:queryparam}&${__url_time_range}"
LINKS = {"hostname": {"title": "Show this node",
                      "url": "/d/hpmon-node?var-hostname=${__value.raw}" + CONTEXT},
         "job_id": {"title": "Show this job",
                    "url": "/d/hpmon-job?var-job_id=${__value.raw}&${cluster:queryparam}"
                           + CONTEXT}}


@dataclass
class Panel:
    type: str
    title: str
    about: str
    queries: Sequence[Json]
    defaults: Json
    options: Json
    height: int = 8
    overrides: Sequence[Json] = ()
    extra: Json = field(default_factory=dict)


def by_name(name: str) -> Json:
    return {"id": "byName", "options": name}


def override(name: str, properties: Json) -> Json:
    return {"matcher": by_name(name),
            "properties": [{"id": key, "value": value} for key, value in properties.items()]}


def stat(title: str, unit: str, query: Json, about: str) -> Panel:
    """The present value alone, so that a series that has ended shows none."""
    instant = {"instant": True, "range": False} if "expr" in query else {}
    return Panel("stat", title, about, [{**query, **instant}], {"unit": unit},
                 {"colorMode": "none", "graphMode": "none",
                  "reduceOptions": {"calcs": ["lastNotNull"]}}, height=4)


def lines(title: str, unit: str, *queries: Json, about: str, stacked: bool = False) -> Panel:
    custom = {"fillOpacity": 60 if stacked else 0, "showPoints": "never", "axisSoftMin": 0,
              "stacking": {"mode": "normal" if stacked else "none"}}
    return Panel("timeseries", title, about, queries, {"unit": unit, "custom": custom},
                 {"legend": LEGEND, "tooltip": {"mode": "multi", "sort": "desc"}})


def _heat_map(title: str, query: Json, about: str, height: int, options: Json) -> Panel:
    color = {"mode": "scheme", "scheme": "Viridis", "steps": 64, "exponent": 0.5,
             "fill": "dark-orange", "reverse": False}
    return Panel("heatmap", title, about, [query], {},
                 {"color": color, "cellGap": 0, "legend": {"show": True},
                  "tooltip": {"mode": "single"}, **options},
                 height, extra={"maxDataPoints": 120})


def distribution(title: str, unit: str, query: Json, about: str) -> Panel:
    """A heat map of how many series had each value. It stays legible with thousands of them."""
    return _heat_map(title, query, about, 8, {"calculate": True, "yAxis": {"unit": unit}})


def heat_rows(title: str, unit: str, query: Json, about: str) -> Panel:
    """A heat map with a row for each series. Grafana sorts legends that are numbers."""
    return _heat_map(title, query, about, 12, {
        "calculate": False, "cellValues": {"unit": unit}, "rowsFrame": {"layout": "unknown"},
        "filterValues": {"le": -1}})  # by default, a zero is hidden like an unknown value


def table(title: str, unit: str, query: Json, labels: Sequence[str], about: str,
          lowest_first: bool = False) -> Panel:
    """The present values beside these labels, of which a node and a job are links. For PromQL."""
    columns = {"id": "filterFieldsByName", "options": {"include": {"names": [*labels, "Value"]}}}
    return Panel("table", title, about, [{**query, **INSTANT_TABLE}], {},
                 {"sortBy": [{"displayName": "Value", "desc": not lowest_first}]}, height=10,
                 overrides=[override("Value", {"unit": unit}),
                            *(override(label, {"links": [LINKS[label]]})
                              for label in labels if label in LINKS)],
                 extra={"transformations": [columns]})


def log_scatter(title: str, unit: str, *queries: Json, x: str, line: str, about: str) -> Panel:
    """Points against the series whose legend is `x`. The series `line` is drawn as one."""
    custom = {"show": "points", "pointSize": {"fixed": 6},
              "scaleDistribution": {"type": "log", "log": 10}}
    steps = [{"id": "joinByField", "options": {"mode": "inner"}},
             {"id": "sortBy", "options": {"sort": [{"field": x}]}}]
    return Panel("xychart", title, about, queries, {"unit": unit, "custom": custom},
                 {"mapping": "auto", "series": [{"x": {"matcher": by_name(x)}}], "legend": LEGEND,
                  "tooltip": {"mode": "single", "sort": "none"}}, height=10,
                 overrides=[override(x, {"unit": "none"}),
                            override(line, {"custom.show": "points+lines"})],
                 extra={"transformations": steps})


def choice(name: str, label: str, query: str, several: bool = False) -> Json:
    """A variable whose values come from a query. `All` also matches where the label is absent."""
    many = {"multi": True, "includeAll": True, "allValue": ".*",
            "current": {"text": "All", "value": "$__all"}}
    return {"type": "query", "name": name, "label": label, "query": query, "refresh": 2, "sort": 7,
            **(many if several else {})}


def text_box(name: str, label: str, default: str) -> Json:
    return {"type": "textbox", "name": name, "label": label, "query": default,
            "current": {"text": default, "value": default}}


@dataclass
class Dashboard:
    """Each section is a list of rows, and the panels of a row share its width."""

    uid: str
    title: str
    source: str  # the type of the data source
    variables: Sequence[Json]
    sections: Mapping[str, Sequence[Sequence[Panel]]]

    def json(self) -> Json:
        source = {"type": "datasource", "name": "datasource", "label": "Data source",
                  "query": self.source}
        variables = [{**each, "datasource": self._datasource()} if each["type"] == "query" else each
                     for each in self.variables]
        links = {"title": "hpmon", "type": "dashboards", "tags": ["hpmon"], "asDropdown": False,
                 "icon": "", "tooltip": "", "url": "", "includeVars": False, "keepTime": True,
                 "targetBlank": False}
        return {"uid": self.uid, "title": self.title, "tags": ["hpmon"], "schemaVersion": 41,
                "graphTooltip": 1, "refresh": "1m", "time": {"from": "now-3h", "to": "now"},
                "links": [links], "templating": {"list": [source, *variables]},
                "panels": [{"id": number, **each} for number, each in enumerate(self._layout(), 1)]}

    def _datasource(self) -> Json:
        return {"type": self.source, "uid": "${datasource}"}

    def _layout(self) -> list[Json]:
        placed: list[Json] = []
        y = 0
        for title, rows in self.sections.items():
            placed.append({"type": "row", "title": title, "collapsed": False, "panels": [],
                           "gridPos": {"x": 0, "y": y, "w": GRID_WIDTH, "h": 1}})
            y += 1
            for row in rows:
                height = max(panel.height for panel in row)
                edges = [GRID_WIDTH * i // len(row) for i in range(len(row) + 1)]
                placed += [self._panel(panel, {"x": left, "y": y, "w": right - left, "h": height})
                           for panel, left, right in zip(row, edges, edges[1:])]
                y += height
        return placed

    def _panel(self, panel: Panel, position: Json) -> Json:
        return {"type": panel.type, "title": panel.title, "description": panel.about,
                "gridPos": position, "pluginVersion": PLUGIN_VERSION,
                "datasource": self._datasource(),
                "targets": [{"refId": letter, **query}
                            for letter, query in zip(ascii_uppercase, panel.queries)],
                "fieldConfig": {"defaults": panel.defaults, "overrides": list(panel.overrides)},
                "options": panel.options, **panel.extra}
