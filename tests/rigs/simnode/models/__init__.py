"""The simulated machines, as data.

PMU names, formats, aliases and counter constraints follow Linux 6.12. Event encodings follow
the vendors' lists, never hpmon's own tables: the rig is the oracle for those.
"""
from . import amd, arm, intel, intel_clients, unknown

MODELS = {model.name: model for model in (
    *intel.MODELS, *intel_clients.MODELS, *amd.MODELS, *arm.MODELS, *unknown.MODELS)}
