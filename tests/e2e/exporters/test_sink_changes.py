"""What a reload, a check and a change of user do to the sinks and their backlogs."""
import gzip
import os
import re
import socket
import time

import pytest

from support.agent import Agent, write_config
from support.peers import free_addresses
from support.process import NOBODY, needs_root, public_folder
from support.programs import HPMON, run, wait_for
from support.write_server import Reply, write_server

BUSY = Reply(503, headers={'Retry-After': '300'})


def configure(folder, *sinks, **settings):
    return write_config(folder, **{'interval': '100ms', 'groups': ['FAULTS'], **settings},
                        influxdb=[{'spread': '0s', **sink} for sink in sinks])


def await_backlog(agent):
    agent.rotation(3)
    wait_for('a failure', lambda: 'cannot write' in agent.log)


def total(agent, name):
    (_, value), = agent.fresh_rotation().select(f'hpmon_agent_sink_{name}_total')
    return value


def test_a_refused_reload_leaves_the_sinks_alone(tmp_path):
    with write_server(lambda _: BUSY) as server:
        with Agent('--config', configure(tmp_path, {'url': server.url})) as agent:
            await_backlog(agent)
            configure(tmp_path, {'url': server.url, 'database': 'b', 'spool_dir': tmp_path / 's'},
                      groups=['NO_SUCH'])
            assert not agent.reload()
            assert total(agent, 'failed_requests') == 1
            assert len(server.requests) == 1 and not (tmp_path / 's').exists()
    assert set(server.requests[0].lines) <= set(server.lines(1))


@pytest.mark.parametrize('before, after', [
    ({}, {'queue_size': '1MiB'}),
    ({}, {'database': 'renamed'}),
    ({}, {'spool_dir': 's'}),
    ({'spool_dir': 's'}, {'spool_dir': 's/', 'gzip': True}),
    ({'spool_dir': 's'}, {'spool_dir': 's', 'database': 'renamed'}),
])
def test_a_changed_sink_keeps_its_backlog_and_figures(tmp_path, before, after):
    def config(keys):
        spool = {'spool_dir': f'{tmp_path}/{keys["spool_dir"]}'} if 'spool_dir' in keys else {}
        return configure(tmp_path, {'url': server.url, 'backlog_rate': '1MiB', **keys, **spool})

    with write_server(lambda _: BUSY) as server, Agent('--config', config(before)) as agent:
        await_backlog(agent)
        config(after)
        assert agent.reload()
        wait_for('the backlog', lambda: set(server.requests[0].lines) <= set(server.lines(1)))
        assert (total(agent, 'failed_requests'), total(agent, 'dropped_points')) == (1, 0)
        assert not re.search('stopping with|stay in|in use', agent.log)
    last = server.requests[-1]
    assert last.path.endswith(after.get('database', 'hpmon'))
    assert ('Content-Encoding' in last.headers) == ('gzip' in after)


def test_a_corrected_scheme_keeps_the_backlog_and_another_dialect_counts_it(tmp_path):
    with write_server() as server:
        wrong = {'url': server.url.replace('http:', 'https:'), 'timeout': '100ms'}
        with Agent('--config', configure(tmp_path, wrong)) as agent:
            await_backlog(agent)
            configure(tmp_path, {**wrong, 'api': 'clustercockpit', 'cluster': 'hpmon'})
            assert agent.reload()
            wait_for('the loss', lambda: total(agent, 'dropped_points'))
            configure(tmp_path, {'url': server.url})
            assert agent.reload()
            wait_for('points', server.lines)
            assert total(agent, 'failed_requests') and 'stopping with' not in agent.log


def test_removed_sinks_share_their_last_second(tmp_path):
    with socket.create_server(('127.0.0.1', 0)) as silent:
        sinks = [{'url': f'http://127.0.0.1:{silent.getsockname()[1]}', 'database': f'd{number}',
                  'timeout': '5m'} for number in range(8)]
        with Agent('--config', configure(tmp_path, *sinks)) as agent:
            agent.rotation(2)
            configure(tmp_path)
            start = time.monotonic()
            assert agent.reload()
            wait_for('their end', lambda: agent.log.count('stopping with') == len(sinks))
            assert time.monotonic() - start < len(sinks) - 1


@pytest.mark.parametrize('key, good', [
    ('token_file', 'secret'),
    ('ca_file', '-----BEGIN CERTIFICATE-----\n-----END CERTIFICATE-----\n')])
def test_an_unusable_file_fails_a_check_and_a_reload_but_not_a_start(tmp_path, key, good):
    file = tmp_path / 'file'
    config = configure(tmp_path, {'url': f'https://{free_addresses(1)[0]}', key: file})
    with Agent('--config', config) as agent:
        agent.scrape()
        for _ in 'missing', 'empty':
            check = run(HPMON, 'check-config', config, status=1)
            assert f'{key}: cannot use {file}' in check.stderr
            assert not agent.reload()
            file.touch()
        file.write_text(good)
        run(HPMON, 'check-config', config)
        assert agent.reload()


def test_a_check_finds_an_unknown_user_and_a_spool_under_two_spellings(tmp_path):
    def complaint(*sinks, **settings):
        return run(HPMON, 'check-config', configure(tmp_path, *sinks, **settings), status=1).stderr

    assert 'there is no user "nosuchuser"' in complaint(user='nosuchuser')
    for spelling in '/a/b/', '//a/./b', '/a/b/.':
        sinks = [{'url': 'http://127.0.0.1:1', 'spool_dir': '/a/b'},
                 {'url': 'http://127.0.0.1:2', 'spool_dir': spelling}]
        assert 'the same spool_dir' in complaint(*sinks)


@needs_root
def test_a_check_reads_the_token_as_the_agents_user(tmp_path):
    (tmp_path / 'token').write_text('secret')
    (tmp_path / 'token').chmod(0o600)
    config = configure(tmp_path, {'url': 'http://127.0.0.1:1', 'token_file': tmp_path / 'token'},
                       user='nobody')
    assert 'Permission denied' in run(HPMON, 'check-config', config, status=1).stderr


@needs_root
def test_roots_spool_goes_to_the_user_and_nothing_else_does():
    with public_folder() as folder, write_server() as server:
        spool, other = folder / 'spool', folder / 'other'
        away = {'url': f'http://{free_addresses(1)[0]}', 'spool_dir': spool}
        with Agent('--config', configure(folder, away)) as agent:
            await_backlog(agent)
        spooled = {line for file in spool.glob('*.spool')
                   for line in gzip.decompress(file.read_bytes()[40:]).decode().splitlines()}
        other.mkdir()
        (folder / 'link').symlink_to(other)
        for name, link in ('soft', os.symlink), ('hard', os.link):
            (folder / name).touch(0o600)
            link(folder / name, spool / f'{900 + (name == "hard"):018}.spool')
        sinks = [{'url': server.url, 'database': path.name, 'spool_dir': path}
                 for path in (spool, folder / 'new', folder / 'link', folder)]
        with Agent('--config', configure(folder, *sinks, user='nobody')) as agent:
            wait_for('the backlog', lambda: spooled <= set(server.lines()))
            assert f'2 spool files, from {spool}/{900:018}.spool on' in agent.log
            assert not re.search('/(spool|new): points are queued in memory', agent.log)
        assert spooled and (folder / 'new').stat().st_uid == NOBODY
        assert {(folder / name).stat().st_uid for name in ('soft', 'hard', 'other', '.')} == {0}
