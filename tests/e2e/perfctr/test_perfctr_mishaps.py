"""What goes wrong around hpmon-perfctr costs neither results nor the command."""
import re

from support.programs import PERFCTR, run

FAULTS = f'{PERFCTR} -g FAULTS'


def test_a_command_that_cannot_run_keeps_the_old_file(tmp_path):
    (tmp_path / 'old.csv').write_text('old')
    run(PERFCTR, '-g', 'FAULTS', '-o', tmp_path / 'old.csv', tmp_path / 'nonesuch', status=1)
    assert (tmp_path / 'old.csv').read_text() == 'old'


def test_an_appended_standard_output_is_not_emptied(tmp_path):
    (tmp_path / 'log').write_text('old\n')
    run('sh', '-c', f'{FAULTS} -O -o /dev/stdout true >>{tmp_path}/log')
    assert re.match(r'old\n.*PAGE_FAULTS', (tmp_path / 'log').read_text(), re.DOTALL)


def test_a_batch_systems_warning_signal_loses_nothing():
    result = run(PERFCTR, '-g', 'FAULTS', 'sh', '-c', 'kill -USR1 $PPID; exit 7', status=7)
    assert 'PAGE_FAULTS' in result.stdout


def test_the_command_runs_with_standard_output_closed(tmp_path):
    run('sh', '-c', f'{FAULTS} touch {tmp_path}/ran >&-')
    assert (tmp_path / 'ran').exists()


def test_a_timeline_without_a_sample_says_so():
    assert 'shorter -t' in run(PERFCTR, '-g', 'FAULTS', '-t', '100s', 'true').stderr


def test_the_advice_works_inside_a_cpuset():
    escape = ['taskset', '-c', '0', 'sh', '-c', 'i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done']
    inside = ['taskset', '-c', '1', PERFCTR, '-g', 'FAULTS']
    advice = re.search(r'set (\S+) and pass -c (\S+)', run(*inside, *escape).stderr)
    assert 'outside' not in run('env', advice[1], *inside, '-c', advice[2], *escape).stderr
