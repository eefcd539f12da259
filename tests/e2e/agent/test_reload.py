"""Reloading on SIGHUP, and the folder conf.d."""
import os
import re
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.agent import Agent, http, write_config
from support.groups import write_group
from support.metrics import Metrics
from support.peers import free_addresses
from support.process import threads
from support.programs import HPMON, PATIENCE_SECONDS, REPOSITORY, cpu_wide, run
from support.write_server import write_server

FAULTS = ['--interval', '100ms', '--groups', 'FAULTS']
SUCCESS = 'hpmon_agent_last_reload_successful'


def drop_in(folder, name, text):
    (folder / 'conf.d').mkdir(exist_ok=True)
    (folder / 'conf.d' / name).write_text(text)


def test_counters_carry_on_and_no_scrape_fails(tmp_path):
    done = threading.Event()

    def scrape_until_done():
        pages = []
        while not done.wait(0.005):
            with http.open(agent.url, timeout=PATIENCE_SECONDS) as response:
                pages.append(response.read().decode())
        return pages

    config = write_config(tmp_path)
    with Agent(*FAULTS, '--config', config, launcher=cpu_wide()) as agent:
        agent.rotation(3)
        with ThreadPoolExecutor() as pool:
            scraper = pool.submit(scrape_until_done)
            try:
                for number in range(4):
                    write_config(tmp_path, raw_events=number % 2 == 0)
                    assert agent.reload()
                    page = agent.fresh_rotation()
                    assert ('hpmon_events_total' in page.families) == (number % 2 == 0)
            finally:
                done.set()
    pages = [Metrics(text) for text in scraper.result()]
    for name in ['hpmon_node_page_faults_total', 'hpmon_agent_rotations_total']:
        totals = [page.value(name) for page in pages]
        assert totals == sorted(totals) and totals[0] < totals[-1]


def test_the_flags_still_override_the_file(tmp_path):
    with Agent(*FAULTS, '--config', write_config(tmp_path)) as agent:
        write_config(tmp_path, interval='1h', groups=['SCHED'], labels={'rack': 'b'})
        assert agent.reload()
        groups = agent.fresh_rotation().select('hpmon_group_cpus')
    assert {(labels['group'], labels['rack']) for labels, _ in groups} == {('FAULTS', 'b')}


def test_group_files_are_read_again(tmp_path):
    write_group(tmp_path, 'Mine', ['SW0 PAGE_FAULTS'], ['Before SW0/time'])
    config = write_config(tmp_path, interval='100ms', groups=['Mine'], group_paths=[tmp_path])
    with Agent('--config', config, launcher=cpu_wide()) as agent:
        assert 'hpmon_node_mine_before' in agent.scrape().families
        write_group(tmp_path, 'Mine', ['SW0 PAGE_FAULTS'], ['After SW0/time'])
        assert agent.reload()
        families = agent.fresh_rotation().families
    assert 'hpmon_node_mine_after' in families and 'hpmon_node_mine_before' not in families


@pytest.mark.parametrize('mistake, reason', [
    ({'intervall': '1s'}, 'hpmon.yaml:3: unknown key'),
    ({'groups': ['NO_SUCH']}, 'NO_SUCH'),
    ({'user': 'nobody'}, 'user cannot change'),
    ({'housekeeping_cpus': '4095'}, 'cannot run on the housekeeping_cpus'),
])
def test_a_bad_file_leaves_the_old_config_running(tmp_path, mistake, reason):
    good = {'groups': ['FAULTS'], 'labels': {'rack': 'old'}}
    with Agent('--interval', '100ms', '--config', write_config(tmp_path, **good)) as agent:
        assert agent.scrape().value(SUCCESS) == 1
        write_config(tmp_path, labels={'rack': 'new'},
                     influxdb=[{'url': f'http://{free_addresses(1)[0]}'}], **mistake)
        assert not agent.reload()
        assert agent.fresh_rotation().value(SUCCESS, rack='old') == 0
        status = agent.status()
        assert reason in status['reload_error'] and reason in agent.log
        assert status['sinks'] == []
        write_config(tmp_path, **good)
        assert agent.reload()
        assert agent.fresh_rotation().value(SUCCESS) == 1
        assert agent.status()['reload_error'] is None


def test_every_thread_follows_the_housekeeping_cpus(tmp_path):
    def masks():
        return {frozenset(os.sched_getaffinity(int(one['Pid']))) for one in threads(agent.pid)}

    allowed = frozenset(os.sched_getaffinity(0))
    with Agent(*FAULTS, '--config', write_config(tmp_path)) as agent:
        write_config(tmp_path, housekeeping_cpus=str(max(allowed)))
        assert agent.reload() and masks() == {frozenset([max(allowed)])}
        write_config(tmp_path)
        assert agent.reload() and masks() == {allowed}


def test_drop_ins_are_merged_in_name_order(tmp_path):
    config = write_config(tmp_path, interval='5s', pack=False, groups=['CPI', 'MEM'],
                          labels={'cluster': 'alpha', 'rack': 'a'})
    drop_in(tmp_path, '20-late.yaml', 'interval: 2s\r\nlabels: {rack: c}')
    drop_in(tmp_path, '10-early.yml', 'interval: 1s\ngroups: [FAULTS]\nlabels: {rack: b, row: x}')
    for ignored in ['30-old.yaml.rpmsave', '30-old.yaml~', '.30-hidden.yaml', 'README']:
        drop_in(tmp_path, ignored, 'not: [valid')
    with Agent('--config', config) as agent:
        merged = agent.status()['config']
        (tmp_path / 'conf.d/20-late.yaml').unlink()
        assert agent.reload()
        assert agent.status()['config']['interval_seconds'] == 1
    assert (merged['interval_seconds'], merged['pack'], merged['groups']) == (2, False, ['FAULTS'])
    assert merged['labels'] == {'cluster': 'alpha', 'rack': 'c', 'row': 'x'}
    assert merged['files'] == [str(config), f'{tmp_path}/conf.d/10-early.yml',
                               f'{tmp_path}/conf.d/20-late.yaml']


@pytest.mark.parametrize('line', ['interval: soon', 'groups: [NO_SUCH]'])
def test_a_drop_ins_mistake_names_its_own_place(tmp_path, line):
    drop_in(tmp_path, 'site.yaml', f'# The site\npack: true\n{line}\n')
    result = run(HPMON, 'check-config', write_config(tmp_path), status=1)
    assert f'{tmp_path}/conf.d/site.yaml:3: ' in result.stderr


def test_too_many_drop_ins_are_refused(tmp_path):
    config = write_config(tmp_path, groups=['FAULTS'])
    for number in range(64):
        drop_in(tmp_path, f'{number}.yaml', '')
    run(HPMON, 'check-config', config)
    drop_in(tmp_path, 'more.yaml', '')
    assert 'more than 64 files' in run(HPMON, 'check-config', config, status=1).stderr


def test_fifty_reloads_in_ten_seconds_lose_no_rotation(tmp_path):
    def field(line, name):
        return float(re.search(rf'\b{name}=([^, ]+)', line)[1])

    config = shutil.copy(REPOSITORY / 'config/hpmon.yaml', tmp_path)
    with write_server() as database:
        drop_in(tmp_path, 'sink.yaml', f'influxdb: [{{url: "{database.url}"}}]\n')
        with Agent('--config', config, launcher=['env', f'STATE_DIRECTORY={tmp_path}',
                                                 *cpu_wide()]) as agent:
            first, started = agent.scrape(), time.monotonic()
            for number in range(1, 51):
                assert agent.reload()
                time.sleep(max(0, started + number / 5 - time.monotonic()))
            last = agent.rotation(first.rotations + 1)
    lines = database.lines()
    own = [line for line in lines if re.search(r'[ ,]rotation_seconds=', line)]
    assert len(lines) == len(set(lines))
    assert [field(line, 'rotations_total') for line in own] == list(range(1, len(own) + 1))
    assert len(own) >= last.rotations
    for before, line in zip(own, own[1:]):
        elapsed = (field(line, 'rotation_timestamp_seconds')
                   - field(before, 'rotation_timestamp_seconds'))
        assert field(line, 'rotation_seconds') == pytest.approx(elapsed, abs=0.1)
