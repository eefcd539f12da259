"""The roofline of a node or a job."""
from panels import Panel, log_scatter, text_box
from sources import Source

PEAKS = [text_box("peak_gflops", "Roof: GFLOP/s", "3000"),
         text_box("peak_gbytes", "Roof: GB/s", "300")]


def roofline(source: Source, flops: str, traffic: str, about: str, scope: str = "node") -> Panel:
    """The two expressions give one series each. The dashboard needs PEAKS among its variables."""
    intensity = f"{flops} / {traffic}"
    giga = 10**9  # InfluxQL has no exponents
    roof = source.at_most(f"{intensity} * $peak_gbytes * {giga}", f"$peak_gflops * {giga}")
    return log_scatter(
        "Roofline", "flops", source.query(scope, intensity, "FLOP per byte"),
        source.query(scope, flops, "Measured"), source.query(scope, roof, "Roof as entered"),
        x="FLOP per byte", line="Roof as entered",
        about=f"{about} A point for each step of time. The roof is not measured: enter one node's "
              "peaks at the top of the page.")
