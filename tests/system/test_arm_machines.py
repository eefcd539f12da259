"""The agent on a real kernel without a PMU, without permission, and with a CPU offline."""
import pytest

from support.guest import NOBODY, in_guest
from support.metrics import Metrics

ONCE = 'hpmon agent --once --interval 250ms'


def test_without_a_pmu_software_groups_are_the_default(tmp_path):
    log = in_guest(tmp_path, f'''
        {ONCE} >"$OUT/default"
        {ONCE} --groups CPI,FAULTS >"$OUT/chosen" 2>/dev/null''',
                   '--cpu', 'neoverse-n1,pmu=off').stderr
    assert 'PMU' in log and './dev demo' in log

    page = Metrics((tmp_path / 'default').read_text())
    assert page.states('SCHED') == page.states('FAULTS') == {'measuring': 1}
    assert page.value('hpmon_node_context_switches_per_second') > 0

    page = Metrics((tmp_path / 'chosen').read_text())
    assert page.states('CPI') == {'unsupported': 1}
    assert page.states('FAULTS') == {'measuring': 1}
    assert 'hpmon_node_instructions_per_cycle' not in page.families


def test_a_group_that_the_cpu_lacks_is_a_state(tmp_path):
    result = in_guest(tmp_path, f'{ONCE} --groups MEM,CPI')
    page = Metrics(result.stdout)
    assert page.states('MEM') == {'unsupported': 1}
    assert 'MEM' in result.stderr
    assert 'hpmon_node_memory_bytes_per_second' not in page.families
    assert page.states('CPI') == {'measuring': 1}


def test_the_remedy_for_a_refusal_works(tmp_path):
    log = in_guest(tmp_path, f'''
        echo 2 >/proc/sys/kernel/perf_event_paranoid
        {NOBODY} {ONCE} --groups CPI >"$OUT/refused"
        count_down 1000000000000 &
        {NOBODY} --inh-caps=+perfmon --ambient-caps=+perfmon \
            {ONCE} --groups CPI >"$OUT/allowed" 2>/dev/null''').stderr
    assert 'CAP_PERFMON' in log
    assert Metrics((tmp_path / 'refused').read_text()).states('CPI') == {'denied': 1}

    page = Metrics((tmp_path / 'allowed').read_text())
    assert page.states('CPI') == {'measuring': 1}
    assert page.value('hpmon_node_instructions_per_cycle') == pytest.approx(1, rel=0.001)


def test_an_offline_cpu_is_left_out(tmp_path):
    page = Metrics(in_guest(tmp_path, f'''
        echo 0 >/sys/devices/system/cpu/cpu1/online
        echo 'cpu_metrics: [all]' >hpmon.yaml
        {ONCE} --config hpmon.yaml --groups CPI,FAULTS''',
                            '--smp', '4,sockets=2,cores=2,threads=1').stdout)
    assert page.states('CPI') == page.states('FAULTS') == {'measuring': 3}
    assert set(page.by('cpu', 'hpmon_cpu_page_faults_per_second')) == {0, 2, 3}
    assert len(page.by('socket', 'hpmon_socket_page_faults_per_second')) == 2
    assert 'hpmon_node_page_faults_per_second' in page.families
