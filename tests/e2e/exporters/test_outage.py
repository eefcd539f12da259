"""Real databases go away, the agent is killed meanwhile, and no point is lost."""
from collections import Counter
from contextlib import ExitStack

from rigs.simnode import Simulation
from support.agent import Agent, write_config
from support.peers import free_addresses, influxdb, victoria_metrics
from support.programs import wait_for
from support.write_server import write_server

# It would end the tags, the fields and the line, if it could.
HOSTILE = 'x y=1,z="\\" 1\ninjected v=1 1\n\\'
STORED = 'x y=1,z="_" 1_injected v=1 1__'
FIELDS = {'hpmon_agent': 'rotations_total', 'hpmon_cpu': 'instructions_per_cycle'}


def published(lines):
    """Points as (measurement, CPU, time in ms)."""
    points = []
    for line in lines:
        measurement, cpu = line.partition(',')[0], line.partition(',cpu=')[2].partition(',')[0]
        if measurement in FIELDS and f'{FIELDS[measurement]}=' in line:
            points.append((measurement, cpu, int(line.rpartition(' ')[2]) // 10**6))
    return Counter(points)


def in_influxdb(database):
    return Counter((measurement, row.get('cpu', ''), row['time'] // 10**6)
                   for measurement, field in FIELDS.items()
                   for row in database.query(f'SELECT {field} FROM {measurement} GROUP BY *'))


def in_victoria_metrics(database):
    return Counter((measurement, series['metric'].get('cpu', ''), time)
                   for measurement, field in FIELDS.items()
                   for series in database.export(f'{measurement}_{field}')
                   for time in series['timestamps'])


def test_every_published_point_arrives_once(tmp_path):
    addresses = free_addresses(2)

    def start_databases(stack):
        return (stack.enter_context(influxdb(tmp_path, addresses[0])),
                stack.enter_context(victoria_metrics(tmp_path, addresses[1])))

    with write_server() as witness, ExitStack() as databases:
        sinks = [{'url': f'http://{address}', 'api': api, 'spool_dir': tmp_path / api,
                  'spread': '0s', 'gzip': True, 'backlog_rate': '4MiB'}
                 for address, api in zip(addresses, ['v1', 'v2'])]
        config = write_config(tmp_path, interval='100ms', groups=['CPI'], labels={'note': HOSTILE},
                              influxdb=[*sinks, {'url': witness.url, 'spread': '0s'}])
        command = Simulation('icx-small').command()
        start_databases(databases)
        with Agent('--config', config, launcher=command) as agent:
            agent.rotation(5)
            databases.close()
            rotations_before = agent.rotation(agent.scrape().rotations + 40).rotations
            # The kill may fall between a publication and its way to the spool.
            expected = published(witness.lines())
            agent.fresh_rotation()
            agent.kill()
        with Agent('--config', config, launcher=command) as agent:
            restart = len(witness.requests)
            agent.rotation(20)
            influx, victoria = start_databases(databases)
            wait_for('the spools to drain',
                     lambda: not list(tmp_path.glob('v[12]/*.spool')))
        expected += published(witness.lines(restart))
        assert len({time for _, _, time in expected}) >= 60

        wait_for('the points to be searchable',
                 lambda: not expected - in_victoria_metrics(victoria))
        for stored in in_influxdb(influx), in_victoria_metrics(victoria):
            assert not expected - stored
            assert set(stored.values()) == {1}
        counts = [row['rotations_total']
                  for row in influx.query('SELECT rotations_total FROM hpmon_agent')]
        first_run = counts.index(1, 1)
        assert first_run >= rotations_before
        assert counts == [*range(1, first_run + 1), *range(1, len(counts) - first_run + 1)]

        assert all(row['name'].startswith('hpmon') for row in influx.query('SHOW MEASUREMENTS'))
        assert {row['value'] for row in influx.query('SHOW TAG VALUES WITH KEY = note')} == {STORED}
        assert {series['metric']['note'] for series in victoria.export('{__name__=~".+"}')} == {
            STORED}
