"""A real kernel kills a CPU's events when it goes offline. The agent must notice by itself."""
import pytest

from support.guest import in_guest
from support.metrics import Metrics

pytestmark = pytest.mark.system

SCRIPT = '''
printf 'interval: 500ms\\ngroups: [CPI]\\ncpu_metrics: [all]\\n' >hpmon.yaml
hpmon agent --config hpmon.yaml &
agent=$!
scrape() { wget -qO page http://127.0.0.1:19476/metrics 2>/dev/null; }
rotations() { sed -n 's/^hpmon_agent_rotations_total //p' page; }
await() { until scrape && (($(rotations) >= $1)); do sleep 0.1; done; }
# Keeps the page of the second rotation that ends from now on.
keep_second() { scrape; await $(($(rotations) + 2)); cp page "$OUT/$1"; }
cpu1=/sys/devices/system/cpu/cpu1/online

await 2
echo 0 >$cpu1
keep_second offline
echo 1 >$cpu1
keep_second back
echo 0 >$cpu1
echo 1 >$cpu1
keep_second blinked
kill $agent
wait $agent
'''


def test_a_cpu_that_returns_is_measured_within_two_intervals(tmp_path):
    in_guest(tmp_path, SCRIPT, '--smp', 2)
    for name, cpus in ('offline', {0}), ('back', {0, 1}), ('blinked', {0, 1}):
        page = Metrics((tmp_path / name).read_text())
        assert set(page.by('cpu', 'hpmon_cpu_instructions_per_second')) == cpus, name
        assert page.states('CPI') == {'measuring': len(cpus)}, name
