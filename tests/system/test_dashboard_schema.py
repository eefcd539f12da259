"""The dashboards compile as literals of Grafana's own TypeScript types."""
import json

import pytest

from support.dashboards import DASHBOARDS, panels
from support.programs import REPOSITORY, run

MODULES = REPOSITORY / 'build/grafana-schema/node_modules'
PANEL_TYPES = {'stat': 'Stat', 'timeseries': 'TimeSeries', 'heatmap': 'Heatmap', 'table': 'Table',
               'xychart': 'XYChart'}
# JSON holds an enum's value, which TypeScript would not take for the enum.
PRELUDE = '''\
import { Dashboard } from '@grafana/schema';
type Plain<T> = T extends string ? `${T}` : T extends number ? number
    : T extends object ? { [K in keyof T]: Plain<T[K]> } : T;
'''


def literals(dashboard):
    """The dashboard's own type leaves the panels' options open, so they are given apart."""
    yield 'Dashboard', dashboard
    for panel in panels(dashboard):
        kind = panel['type']
        module = (f'import("@grafana/schema/dist/esm/raw/composable/{kind}/panelcfg/x/'
                  f'{PANEL_TYPES[kind]}PanelCfg_types.gen.js")')
        yield f'Partial<{module}.Options>', panel['options']
        if 'custom' in panel['fieldConfig']['defaults']:
            yield f'{module}.FieldConfig', panel['fieldConfig']['defaults']['custom']


def compile_dashboards(folder, dashboards, status=0):
    if not MODULES.is_dir():
        pytest.skip('@grafana/schema is not in build, where ./dev test-system puts it')
    (folder / 'node_modules').symlink_to(MODULES)
    typed = [literal for dashboard in dashboards for literal in literals(dashboard)]
    source = folder / 'dashboards.ts'
    source.write_text(PRELUDE + ''.join(
        f'const _{number}: Plain<{kind}> = {json.dumps(value, indent=1)};\n'
        for number, (kind, value) in enumerate(typed)))
    return run('node', MODULES / 'typescript/bin/tsc', '--noEmit', '--strict', '--skipLibCheck',
               '--lib', 'es2020', '--module', 'preserve', source, status=status).stdout


def test_the_dashboards_fit_the_schema(tmp_path):
    compile_dashboards(tmp_path, DASHBOARDS.values())


def test_the_schema_finds_mistakes(tmp_path):
    text = json.dumps(DASHBOARDS['hpmon-node'])
    mistakes = {'gridPos': 'gridPosition', 'cellGap': 'cellGaps', 'never': 'seldom'}
    for right, wrong in mistakes.items():
        text = text.replace(f'"{right}"', f'"{wrong}"')
    findings = compile_dashboards(tmp_path, [json.loads(text)], status=2)
    assert all(wrong in findings for wrong in mistakes.values()), findings
