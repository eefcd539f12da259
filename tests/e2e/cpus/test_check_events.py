"""./dev check-events, on descriptions and vendor lists that are made up here."""

import json
import subprocess
from pathlib import Path

import pytest

DEV = Path(__file__).resolve().parents[3] / "dev"

LISTS = {
    "maker/one/core.json": {"Events": [
        {"EventName": "STALLS.ANY", "EventCode": "0x0E", "UMask": "0x01", "CounterMask": "10",
         "Invert": "1", "EdgeDetect": "0"},
        {"EventName": "FAR.READS", "EventCode": "0xB7, 0xBB", "UMask": "0x01",
         "MSRIndex": "0x1a6,0x1a7", "MSRValue": "0x10001"},
        {"EventName": "UNC_CHA_ASKS.ALL", "Unit": "CHA", "EventCode": "0x35", "UMask": "0x01",
         "UMaskExt": "0xC8"}]},
    "maker/two/core.json": [{"ArchStdEvent": "STALLS.ANY"}],
    "maker/both/core.json": [{"EventName": "STALLS.ANY", "Unit": "cpu_core", "EventCode": "0x0E"},
                             {"EventName": "STALLS.ANY", "Unit": "cpu_atom", "EventCode": "0x71"}],
    "maker/common.json": [{"EventName": "STALLS.ANY", "EventCode": "0x23"}],
}
ONE = """match vendor=Maker model=1
vendor-list maker/one
counter PMC core
counter CBOX uncore_cha_#
counter MBOX uncore_imc_#
"""
STALLS = "event STALLS_ANY PMC event=0x0e,umask=1,cmask=10,inv\n"


@pytest.fixture
def check(tmp_path):
    def run(**descriptions):
        files = {name: json.dumps(events) for name, events in LISTS.items()}
        files |= {f"cpus/{name}.cpu": text for name, text in descriptions.items()}
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return subprocess.run([DEV, "check-events", tmp_path, "--cpus", tmp_path / "cpus"],
                              capture_output=True, text=True)
    return run


def test_accepts_what_the_vendor_publishes(check):
    result = check(one=ONE + STALLS + """
        event REMOTE PMC event=0xbb,umask=1,offcore_rsp=0x10001 vendor=FAR.READS
        event ASKS_ALL CBOX event=0x35,umask=0xc801
        event SECRET PMC event=0x99 unpublished
        event CYCLES PMC cpu-cycles""")
    assert (result.returncode, result.stdout) == (0, "one: 3 agree, 1 unpublished, 0 wrong\n")


@pytest.mark.parametrize("line, complaint", [
    ("STALLS_ANY PMC event=0x0e,umask=1,cmask=0x10,inv", "but STALLS.ANY is"),
    ("STALLS_ANY PMC event=0x0e,umask=1,cmask=10", "but STALLS.ANY is"),
    ("STALLS_ANY PMC event=0x0e,umask=1,cmask=10,inv,edge", "but STALLS.ANY is"),
    ("FAR_READS PMC event=0xb7,umask=1,offcore_rsp=1", "offcore_rsp=0x10001"),
    ("ASKS_ALL CBOX event=0x35,umask=0x01", "umask=0xc801"),
    ("ASKS_ALL MBOX event=0x35,umask=0xc801", "not on the vendor's unit"),
    ("SECRET PMC event=0x99", "not in the vendor's list"),
    ("STALLS_ANY PMC event=0x0e unpublished", "marked unpublished"),
])
def test_refuses(check, line, complaint):
    result = check(one=f"{ONE}event {line}\n")
    assert result.returncode == 1
    assert "one.cpu:6: " in result.stderr and complaint in result.stderr


def test_checks_an_event_for_every_cpu_that_inherits_it(check):
    two = "match vendor=Maker model=2\nextends one\nvendor-list maker/two\n"
    result = check(one=ONE + STALLS, two=two)
    assert result.returncode == 1 and result.stderr.endswith("is event=0x23 (two)\n")
    assert check(two=two + "event STALLS_ANY PMC event=0x23\n").returncode == 0


@pytest.mark.parametrize("small_code, status", [("0x71", 0), ("0x0e", 1)])
def test_a_hybrids_one_list_is_split_by_core_type(check, small_code, status):
    core = "vendor-list maker/both\ncounter PMC core\nevent STALLS_ANY PMC event="
    result = check(both="match vendor=Maker\ncore cpu_core large\ncore cpu_atom small\n",
                   large=f"{core}0x0e\n", small=f"{core}{small_code}\n")
    assert result.returncode == status and "large: 1 agree" in result.stdout


@pytest.mark.parametrize("line", ["", "vendor-list maker/three"])
def test_a_missing_list_is_no_pass(check, line):
    assert check(one=ONE.replace("vendor-list maker/one", line) + STALLS).returncode != 0
