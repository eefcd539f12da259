"""ClusterCockpit's store takes no sample from before its newest buffer, and loses none of ours."""
from rigs.simnode import Simulation
from support.agent import Agent, write_config
from support.programs import wait_for
from support.write_server import Reply, write_server


def stored(requests):
    """What cc-backend's pkg/metricstore keeps (buffer.go, lineprotocol.go), had a buffer one slot.

    A sample from before the start of its series' newest buffer ends the request.
    """
    starts, kept = {}, set()
    for request in requests:
        for line in request.lines:
            series, _, second = line.split(' ')
            if int(second) < starts.get(series, 0):
                break
            starts[series] = int(second)
            kept.add(line)
    return kept


def test_a_backlog_arrives_whole_though_a_request_is_repeated(tmp_path):
    def start_agent(url):
        sinks = [{'url': each, 'api': 'clustercockpit', 'cluster': 'c1', 'spread': '0s',
                  'spool_dir': tmp_path / name}
                 for name, each in (('store', url), ('witness', witness.url))]
        config = write_config(tmp_path, interval='200ms', groups=['CPI'], influxdb=sinks)
        return Agent('--config', config, launcher=Simulation('icx-small').command())

    def never(_):
        return Reply(0)

    with write_server() as witness, write_server(never) as down, write_server(never) as store:
        with start_agent(down.url) as agent:
            agent.rotation(8)
            expected = set(witness.lines())
            agent.fresh_rotation()
            agent.kill()
        # The store takes the first request, and the agent is killed before it hears so.
        with start_agent(store.url) as agent:
            wait_for('the request', lambda: store.requests)
            agent.rotation(3)
            agent.kill()
        with start_agent(store.url) as agent:
            agent.rotation(3)
            wait_for('the spool to drain', lambda: not list(tmp_path.glob('store/*.spool')))
    assert len({line.split(' ')[2] for line in expected}) > 1
    assert store.requests[0].lines[0] == store.requests[1].lines[0]
    assert expected <= stored(store.requests) == set(store.lines())
