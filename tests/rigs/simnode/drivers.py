"""A machine on which some drivers are not loaded."""
from __future__ import annotations

import dataclasses
import re

from .models.model import Model


def without(model: Model, names: str) -> Model:
    """`names` are separated by commas. One without its number stands for all instances."""
    for name in filter(None, names.split(",")):
        instances = re.compile(rf"{re.escape(name)}(_\d+)?")
        kept = [pmu for pmu in model.pmus if not instances.fullmatch(pmu.name)]
        if name == "powercap" and model.powercap:
            model = dataclasses.replace(model, powercap=False)
        elif len(kept) < len(model.pmus):
            model = dataclasses.replace(model, pmus=kept)
        else:
            raise ValueError(f"--without: {model.name} has no {name}")
    return model
