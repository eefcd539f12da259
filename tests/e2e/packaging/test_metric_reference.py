"""docs/reference/series.md lists what the agent exports."""
import sys

from rigs.simnode import Simulation
from support.agent import Agent, write_config
from support.peers import free_addresses
from support.programs import HPMON, REPOSITORY, run
from support.reference import assert_listed


def test_the_page_is_current(tmp_path):
    run(sys.executable, '-B', REPOSITORY / 'tools/metric_reference.py', HPMON, '--output',
        tmp_path / 'page.md')
    page = (REPOSITORY / 'docs/reference/series.md').read_text()
    assert page == (tmp_path / 'page.md').read_text(), 'run ./dev docs'


def test_every_served_series_is_listed(tmp_path):
    config = write_config(tmp_path, interval='300ms', cpu_metrics=['all'], raw_events=True,
                          groups=['FLOPS_DP', 'FLOPS_SP', 'MEM', 'ENERGY', 'TMA', 'FAULTS'],
                          influxdb=[{'url': f'http://{free_addresses(1)[0]}'}])
    with Agent('--config', config, launcher=Simulation('icx-small').command()) as agent:
        page = agent.rotation(2)
    assert {'hpmon_events_total', 'hpmon_agent_sink_queued_bytes'} <= set(page.families)
    assert_listed(page)
