"""Remote write, to a loopback server and to real Prometheus and VictoriaMetrics."""
import base64
import json
import re
import shutil
import time
import urllib.request
from contextlib import ExitStack

import pytest

from rigs.simnode import Simulation
from support import remote_write
from support.agent import Agent, http, write_config
from support.cgroups import JobTrees
from support.peers import configured_prometheus, free_addresses, victoria_metrics
from support.programs import HPMON, PATIENCE_SECONDS, REPOSITORY, run, wait_for
from support.write_server import Reply, write_server

NODE = Simulation('icx-small', hostname='n1')
ODD_TEXT = 'a "b"\\\n,c=\u20ac'
ROTATIONS = 'hpmon_agent_rotations_total'


def pushing(folder, *sinks, **settings):
    config = write_config(folder, **{'interval': '100ms', 'groups': ['CPI'], **settings},
                          remote_write=[{'spread': '0s', **sink} for sink in sinks])
    return Agent('--config', config, launcher=['env', f'STATE_DIRECTORY={folder}', *NODE.command()])


def receiver(folder, address='', shipped=True):
    """Prometheus with our files, or with its own defaults."""
    home = folder / 'receiver'
    shutil.copytree(REPOSITORY / 'packaging/prometheus', home, dirs_exist_ok=True)
    config = home / 'prometheus.yml'
    config.write_text(config.read_text().replace('30s', '500ms') if shipped else '{}')
    return configured_prometheus(config, '--web.enable-remote-write-receiver', address=address)


def received(server, start=0):
    return [sample for request in server.requests[start:]
            for sample in remote_write.samples(request.body)]


def values_of(samples):
    return {(each.labels, each.time_ms): each.value for each in samples if not each.is_stale}


def in_prometheus(prometheus, selector='{__name__=~"hpmon_.*"}'):
    return {(tuple(sorted(series['metric'].items())), round(seconds * 1000)): float(value)
            for series in prometheus.get('query', query=f'{selector}[1h]')['result']
            for seconds, value in series['values']}


def in_victoria_metrics(victoria):
    return {(tuple(sorted(series['metric'].items())), time_ms): value
            for series in victoria.export('{job="hpmon"}')
            for time_ms, value in zip(series['timestamps'], series['values'])}


def rotation_counts(stored):
    return [value for (labels, _), value in sorted(stored.items())
            if labels[0] == ('__name__', ROTATIONS)]


def assert_has_no_gap(counts, runs):
    assert counts.count(1) == runs and counts[0] == 1
    assert all(count in (1, before + 1) for before, count in zip(counts, counts[1:]))


def sink_figures(agent, name):
    return [value for _, value in agent.fresh_rotation().select(f'hpmon_agent_sink_{name}')]


def test_a_request_is_the_page_with_a_scrapes_labels(tmp_path):
    (tmp_path / 'secret').write_text('s3cret\n')
    with write_server() as plain, write_server() as mimir:
        sinks = [{'url': plain.url, 'token_file': tmp_path / 'secret'},
                 {'url': f'{mimir.url}/api/v1/push', 'tenant': 'hpc', 'username': 'me',
                  'password_file': tmp_path / 'secret'}]
        with pushing(tmp_path, *sinks, labels={'cluster': 'c1'}) as agent:
            page, status = agent.rotation(3), agent.status()
            request = wait_for('that rotation', lambda: plain.requests[page.rotations - 1:])[0]
            wait_for('the other sink', lambda: mimir.requests)
    target = {'job': 'hpmon', 'instance': 'n1', 'hostname': 'n1'}
    expected = {tuple(sorted({'__name__': name, **labels, **target}.items())): value
                for name, family in page.families.items() for labels, value in family}
    expected[('__name__', 'hpmon_remote_write_info'), ('cluster', 'c1'),
             *sorted(target.items())] = 1
    samples = [each for each in remote_write.samples(request.body) if not each.is_stale]
    assert {each.labels: each.value for each in samples} == pytest.approx(expected, rel=1e-13)
    assert len(samples) == len(expected)
    assert samples[0].time_ms == pytest.approx(
        1000 * page.value('hpmon_agent_rotation_timestamp_seconds'), abs=1.1)

    assert request.path == '/api/v1/write' and mimir.requests[0].path == '/api/v1/push'
    assert request.headers.items() >= {
        'Content-Encoding': 'snappy', 'Content-Type': 'application/x-protobuf',
        'X-Prometheus-Remote-Write-Version': '0.1.0', 'Authorization': 'Bearer s3cret'}.items()
    assert request.headers['User-Agent'].startswith('hpmon/')
    assert 'X-Scope-OrgID' not in request.headers
    assert mimir.requests[0].headers.items() >= {
        'X-Scope-OrgID': 'hpc', 'THANOS-TENANT': 'hpc',
        'Authorization': f'Basic {base64.b64encode(b"me:s3cret").decode()}'}.items()

    names = [f'{plain.url}/api/v1/write', f'{mimir.url}/api/v1/push/hpc']
    assert [sink['name'] for sink in status['sinks']] == names
    assert [labels['sink'] for labels, _ in page.select('hpmon_agent_sink_backlog_points')] == names
    assert len(status['config']['remote_write']) == 2 and not status['config']['influxdb']
    assert 's3cret' not in json.dumps(status)
    (tmp_path / 'secret').unlink()
    assert f'{names[0]}: token_file' in run(*NODE.command(), HPMON, 'check-config',
                                            tmp_path / 'hpmon.yaml', status=1).stderr


def test_a_busy_server_gets_the_samples_again_and_refused_ones_are_counted(tmp_path):
    with ExitStack() as stack:
        servers = {status: stack.enter_context(write_server(lambda _, s=status: Reply(s)))
                   for status in (400, 409, 429, 500)}
        with pushing(tmp_path, *[{'url': each.url} for each in servers.values()]) as agent:
            wait_for('more requests', lambda: all(each.requests[5:] for each in servers.values()))
            drops = sink_figures(agent, 'dropped_points_total')
    for (status, server), dropped in zip(servers.items(), drops):
        first, retried = remote_write.samples(server.requests[0].body), status in (429, 500)
        assert (server.requests[1].body == server.requests[0].body) == retried
        assert dropped == (0 if retried else len(first))
        times = [sample.time_ms for sample in received(server)]
        assert times == sorted(times)


def test_the_rules_work_on_pushed_data_and_series_end_at_once(tmp_path):
    trees = JobTrees(tmp_path)
    trees.start(7, '0-3')
    with receiver(tmp_path) as prometheus:
        with pushing(tmp_path, {'url': prometheus.url},
                     groups=['FLOPS_DP', 'FLOPS_SP', 'CPI', 'MEM'],
                     labels={'cluster': 'c1'}, jobs=trees.settings(expire_after='1s')) as agent:
            for query in ('up{job="hpmon",hostname="n1"}', 'model:hpmon_flops:rate5m{cluster="c1"}',
                          'node:hpmon_memory_bytes:rate5m{hostname="n1"}',
                          'node:hpmon_busy_ratio:avg5m', 'job_id:hpmon_flops:rate5m{job_id="7"}'):
                wait_for(query, lambda: prometheus.query(query))
            assert prometheus.query('node:hpmon_instructions_per_cycle:ratio_rate5m') == (
                pytest.approx(agent.scrape().value('hpmon_node_instructions_per_cycle'), rel=0.05))
            # Without stale markers, each of these waits would take five minutes.
            trees.end(7)
            wait_for("the job's series to end", lambda: not prometheus.query(
                'count({job_id="7",__name__=~"hpmon_.*"})'))
            assert prometheus.query('count({__name__=~"hpmon_.*"})')
            assert sink_figures(agent, 'dropped_points_total') == [0]
        wait_for('all series to end', lambda: not prometheus.query('count({__name__=~"hpmon_.*"})'))


def test_every_sample_outlasts_an_outage_a_kill_and_a_stop(tmp_path):
    addresses = free_addresses(2)

    def start_receivers(stack):
        return (stack.enter_context(receiver(tmp_path, addresses[0], shipped=False)),
                stack.enter_context(victoria_metrics(tmp_path, addresses[1])))

    def start_agent():
        sinks = [{'url': f'http://{address}'} for address in addresses]
        return pushing(tmp_path, *sinks, {'url': witness.url}, labels={'note': ODD_TEXT},
                       host={'enabled': False})

    with write_server() as witness, ExitStack() as receivers:
        start_receivers(receivers)
        with start_agent() as agent:
            wait_for('the first samples', lambda: all(sink_figures(agent, 'sent_points_total')))
            receivers.close()
            agent.rotation(agent.scrape().rotations + 40)
            # The kill may fall between a publication and its way to the spool.
            before_kill = len(witness.requests)
            agent.fresh_rotation()
            agent.kill()
        del witness.requests[before_kill:]
        with start_agent() as agent:
            agent.rotation(10)
        with start_agent() as agent:
            agent.rotation(10)
            prometheus, victoria = start_receivers(receivers)
            assert agent.reload()  # ends the wait for the next attempt
            wait_for('the spools to drain', lambda: not list(tmp_path.glob('spools/*/*.spool')))
            assert sink_figures(agent, 'dropped_points_total') == [0, 0, 0]
            expected = values_of(received(witness))
            wait_for('all samples', lambda: expected.keys() <= in_victoria_metrics(victoria).keys())
        assert len({time_ms for _, time_ms in expected}) >= 60
        assert {dict(labels)['note'] for labels, _ in expected} == {ODD_TEXT}

        stored = in_prometheus(prometheus)
        assert expected.items() <= stored.items()
        assert_has_no_gap(rotation_counts(stored), runs=3)
        stored = in_victoria_metrics(victoria)  # which keeps 12 digits
        assert all(abs(stored[key] - value) <= 1e-9 * abs(value) for key, value in expected.items())


def forward(request, url):
    headers = {name: value for name, value in request.headers.items() if name != 'Host'}
    http.open(urllib.request.Request(url + request.path, request.body, headers),
              timeout=PATIENCE_SECONDS).close()


def test_a_request_that_was_stored_just_before_a_kill_costs_nothing(tmp_path):
    def start_agent(url):
        return pushing(tmp_path, {'url': url})

    def store_without_answer(request):
        forward(request, prometheus.url)
        return Reply(0)

    with receiver(tmp_path, shipped=False) as prometheus:
        with write_server(lambda _: Reply(0)) as silent, start_agent(silent.url) as agent:
            agent.rotation(5)
            agent.kill()
        with write_server(store_without_answer) as proxy, start_agent(proxy.url) as agent:
            wait_for('the request', lambda: proxy.requests)
            agent.rotation(3)
            agent.kill()
        with start_agent(prometheus.url) as agent:
            wait_for('the present', lambda: rotation_counts(
                in_prometheus(prometheus, ROTATIONS)).count(1) == 3)
            assert sink_figures(agent, 'dropped_points_total') == [0]
        assert_has_no_gap(rotation_counts(in_prometheus(prometheus, ROTATIONS)), runs=3)


@pytest.mark.parametrize('shipped', [True, False], ids=['our config', "Prometheus's defaults"])
def test_a_node_that_is_a_day_behind_another(tmp_path, shipped):
    with receiver(tmp_path, shipped=shipped) as prometheus:
        remote_write.send(prometheus.url, 'other_node', int(1000 * (time.time() + 86400)))
        with pushing(tmp_path, {'url': prometheus.url}) as agent:
            if shipped:
                wait_for('samples', lambda: in_prometheus(prometheus, ROTATIONS))
            else:
                agent.wait_for_log('refused.*out of bounds(?s:.*)out_of_order_time_window')
            assert (sink_figures(agent, 'dropped_points_total') == [0]) == shipped


def test_a_prometheus_without_its_receiver_is_explained_and_costs_nothing(tmp_path):
    address, = free_addresses(1)
    (tmp_path / 'plain.yml').write_text('{}')
    with ExitStack() as plain:
        plain.enter_context(configured_prometheus(tmp_path / 'plain.yml', address=address))
        with pushing(tmp_path, {'url': f'http://{address}'}) as agent:
            agent.wait_for_log(re.escape('start Prometheus with --web.enable-remote-write'))
            plain.close()
            with receiver(tmp_path, address, shipped=False) as prometheus:
                assert agent.reload()
                stored = wait_for('samples', lambda: in_prometheus(prometheus, ROTATIONS))
    assert_has_no_gap(rotation_counts(stored), runs=1)
