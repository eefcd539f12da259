"""With the packaged config and only a url, every point arrives once, whatever goes wrong."""
import json
import re
import resource
import shutil
import time
from collections import Counter
from contextlib import ExitStack, contextmanager

import pytest

from support.agent import Agent, http
from support.cgroups import JobTrees
from support.peers import free_addresses, influxdb, victoria_metrics
from support.process import NOBODY, needs_root, public_folder
from support.programs import BIN, REPOSITORY, wait_for
from support.write_server import Reply, write_server

DOWN = Reply(503)
MAINTENANCE = Reply(200, '<!DOCTYPE html>\n<h1>Back soon</h1>', {'Content-Type': 'text/html'})


class Node:
    """The packaged config, and a state folder as systemd gives it."""

    def __init__(self, folder):
        self.folder, self.state = folder, folder / 'state'
        self.state.mkdir()
        (folder / 'conf.d').mkdir()
        shutil.copy(REPOSITORY / 'config/hpmon.yaml', folder)

    def push_to(self, url, user=None, **keys):
        settings = {'influxdb': [{'url': url, **keys}], **({'user': user} if user else {})}
        (self.folder / 'conf.d/sink.yaml').write_text(json.dumps(settings))

    def agent(self, *launcher, interval='100ms'):
        return Agent('--config', self.folder / 'hpmon.yaml', '--interval', interval,
                     launcher=['env', f'STATE_DIRECTORY={self.state}', *launcher])


@pytest.fixture
def node(tmp_path):
    return Node(tmp_path)


@contextmanager
def failing_server(failure):
    with write_server() as server:
        server.outage = failure
        yield server


def sink(agent):
    return agent.status()['sinks'][0]


def await_backlog(agent):
    """Returns how many rotations there have been at least."""
    wait_for('a failure', lambda: sink(agent)['failed_requests'])
    return int(agent.fresh_rotation().rotations)


def drain(agent):
    assert agent.reload()  # which ends the wait for the next try
    wait_for('the backlog', lambda: not sink(agent)['spooled_bytes'] and sink(agent)['sent_points'])
    assert sink(agent)['dropped_points'] == 0


def assert_whole_runs(counts, *least):
    """The rotations' numbers, by time, count up from 1 in each run."""
    starts = [i for i, count in enumerate(counts) if count == 1]
    lengths = [end - start for start, end in zip(starts, [*starts[1:], len(counts)])]
    assert counts == [count for length in lengths for count in range(1, length + 1)]
    assert len(lengths) == len(least)
    assert all(length >= bound for length, bound in zip(lengths, least))


def assert_all_arrived_once(server, *least):
    lines = server.lines()
    assert set(Counter(lines).values()) == {1}
    by_time = sorted((int(line.rpartition(' ')[2]), line.partition('rotations_total=')[2])
                     for line in lines if 'rotations_total=' in line)
    assert_whole_runs([int(float(rest.split()[0].split(',')[0])) for _, rest in by_time], *least)


def rotations_in(database):
    return [row['rotations_total']
            for row in database.query('SELECT rotations_total FROM hpmon_agent')]


def test_a_restart_while_the_database_is_down(node, tmp_path):
    address, = free_addresses(1)
    node.push_to(f'http://{address}')
    with node.agent() as agent:
        before = await_backlog(agent)
    with ExitStack() as stack:
        agent = stack.enter_context(node.agent())
        after = await_backlog(agent)
        database = stack.enter_context(influxdb(tmp_path, address))
        drain(agent)
        agent.stop()
        assert_whole_runs(rotations_in(database), before, after)


@pytest.mark.parametrize('restart', [False, True])
def test_a_mistyped_database_is_corrected(node, tmp_path, restart):
    with influxdb(tmp_path) as database:
        node.push_to(database.url, database='hpmno')
        with node.agent() as agent:
            least = [await_backlog(agent)]
            node.push_to(database.url)
            if not restart:
                drain(agent)
        if restart:
            with node.agent() as agent:
                least.append(agent.scrape().rotations)
                drain(agent)
        assert_whole_runs(rotations_in(database), *least)


@pytest.mark.parametrize('page', [MAINTENANCE, Reply(200, 'Down for maintenance')])
def test_a_proxys_page_with_status_200(node, page):
    with failing_server(page) as server:
        node.push_to(server.url)
        with node.agent() as agent:
            least = await_backlog(agent)
            assert agent.scrape().value('hpmon_agent_sink_failing') == 1
            assert agent.scrape().value('hpmon_agent_sink_backlog_fill_ratio') > 0
            assert 'any proxy in front' in sink(agent)['last_error']
            server.outage = None
            drain(agent)
        assert_all_arrived_once(server, least)


def test_a_kill_loses_no_rotation_that_the_server_has_yet_to_answer(node):
    with write_server(lambda _: Reply(0)) as server:
        node.push_to(server.url, timeout='60s', spread='0s')
        with node.agent(interval='1s') as agent:
            wait_for('a request', lambda: server.requests)
            agent.kill()
        unanswered = set(server.requests[0].lines)
        with node.agent() as agent:
            wait_for('the rotation', lambda: unanswered <= set(server.lines(1)))
            assert unanswered and sink(agent)['dropped_points'] == 0


def with_two_jobs(node):
    trees = JobTrees(node.folder)
    trees.start(7, '0')
    trees.start(8, '1')
    (node.folder / 'conf.d/jobs.yaml').write_text(json.dumps({'jobs': trees.settings()}))


def test_victoria_metrics_tells_jobs_apart_with_only_a_url(node, tmp_path):
    with_two_jobs(node)
    with victoria_metrics(tmp_path, free_addresses(1)[0]) as database:
        node.push_to(database.url)
        with node.agent() as agent:
            wait_for('both jobs', lambda: {'7', '8'} == {
                series['metric']['job_id'] for series in database.export('{job_id!=""}')})
            assert not sink(agent)['last_error']


def test_the_kind_of_server_outlasts_a_restart_and_yields_to_the_config(node):
    def job_series(reply, **keys):
        with write_server(lambda _: reply, always=True) as server:
            node.push_to(server.url, **keys)
            with node.agent():
                wait_for('a fifth request with jobs', lambda: len(lines(server)) >= 5)
            return lines(server)

    def lines(server):
        found = [re.search(r'^hpmon_job,\S*', each.body.decode(), re.M)
                 for each in list(server.requests)]
        return [match[0] for match in found if match]

    victoria = Reply(204, headers={'X-Server-Hostname': 'store'})
    with_two_jobs(node)
    assert 'job_id=' in job_series(victoria)[-1]
    # A server that stores nothing teaches nothing, so these tags come from the spool's label.
    assert all('job_id=' in line for line in job_series(Reply(400)))
    assert not any('job_id=' in line for line in job_series(victoria, job_tags=False))
    assert 'job_id=' not in job_series(Reply(204))[-1]


def limit_files(agent, size):
    resource.prlimit(agent.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


SURVIVES_THE_LIMIT = ('sh', '-c', 'trap "" XFSZ; exec "$@"', 'sh')


def fill_the_disk(agent):
    """Leaves room only for a label, which a real disk has given its block already."""
    limit_files(agent, 64)
    least = int(agent.rotation(agent.scrape().rotations + 5).rotations)
    assert sink(agent)['queued_bytes']
    return least


def test_a_stop_after_a_full_disk_has_recovered(node):
    with failing_server(DOWN) as server:
        node.push_to(server.url)
        with node.agent(*SURVIVES_THE_LIMIT) as agent:
            await_backlog(agent)
            least = fill_the_disk(agent)
            limit_files(agent, resource.RLIM_INFINITY)
        server.outage = None
        with node.agent() as agent:
            drain(agent)
        assert_all_arrived_once(server, least, 1)


def test_what_a_full_disk_loses_at_a_stop_is_counted_after_the_restart(node):
    with failing_server(DOWN) as server:
        node.push_to(server.url)
        with node.agent(*SURVIVES_THE_LIMIT) as agent:
            await_backlog(agent)
            fill_the_disk(agent)
            waiting = sink(agent)['backlog_points']
        server.outage, restart = None, time.time_ns()
        with node.agent() as agent:
            dropped = agent.scrape().value('hpmon_agent_sink_dropped_points_total')
            wait_for('the backlog', lambda: not sink(agent)['spooled_bytes'])
        saved = [line for line in server.lines() if int(line.rpartition(' ')[2]) < restart]
        assert dropped and saved and dropped + len(saved) >= waiting


def test_a_start_with_the_clock_two_days_ahead(node):
    with failing_server(DOWN) as server:
        node.push_to(server.url)
        least = []
        for launcher in (), ('env', f'LD_PRELOAD={BIN}/clock_ahead.so'):
            with node.agent(*launcher) as agent:
                least.append(await_backlog(agent))
        server.outage = None
        with node.agent() as agent:
            drain(agent)
        assert_all_arrived_once(server, least[0], 1, least[1])


@needs_root
def test_the_user_gets_roots_spool_and_can_start_another():
    with public_folder() as folder, failing_server(DOWN) as server:
        node = Node(folder)
        node.push_to(server.url)
        with node.agent() as agent:
            least = await_backlog(agent)
        node.push_to(server.url, user='nobody')
        server.outage = None
        with node.agent() as agent:
            drain(agent)
            node.push_to(f'http://{free_addresses(1)[0]}', user='nobody', api='clustercockpit',
                         cluster='alpha')
            assert agent.reload()
            wait_for('a second spool', (node.state / 'spools/2/sink').exists)
            assert 'queued in memory' not in agent.log
        assert_all_arrived_once(server, least, 1)
        assert {path.stat().st_uid for path in node.state.glob('spools/**/*')} == {NOBODY}


def test_a_spool_can_be_switched_off(node):
    with failing_server(DOWN) as server:
        node.push_to(server.url, spool_dir='off')
        with node.agent() as agent:
            await_backlog(agent)
            agent.stop()
            assert 'points unsent' in agent.log and not (node.state / 'spools').exists()


@pytest.mark.parametrize('fixture', ['spool-1', 'spool-2'])
def test_a_released_spool_is_delivered_whole(node, fixture):
    shutil.copytree(REPOSITORY / 'tests/fixtures' / fixture, node.state / 'spool')
    with write_server() as server:
        node.push_to(server.url, spool_dir=str(node.state / 'spool'))
        with node.agent() as agent:
            agent.scrape()
            wait_for('the backlog', lambda: not list(node.state.glob('spool/*.spool')))
    assert [line for line in server.lines() if not line.startswith('hpmon')] == [
        'a v=1 1', 'b v=2 1', 'a v=3 2']


def test_a_full_influxdb_is_explained_and_its_own_figure_counted(node, tmp_path):
    with influxdb(tmp_path, max_tag_values=1) as database:
        node.push_to(database.url)
        with node.agent() as agent:
            wait_for('points', lambda: sink(agent)['sent_points'])
            node.push_to(database.url, retention_policy='autogen')  # a new value of the tag sink
            assert agent.reload()
            wait_for('the remedy', lambda: 'tsi1' in agent.log)
        node.push_to(f'http://{free_addresses(1)[0]}')
        with node.agent() as agent, http.open(f'{database.url}/debug/vars') as reply:
            theirs, = [part['values'] for name, part in json.load(reply).items()
                       if name.startswith('httpd')]
            assert agent.scrape().value('hpmon_agent_sink_dropped_points_total') == (
                theirs['pointsWrittenDropped'])
