"""What hpmon declares of NVML agrees with NVIDIA's own header."""
import re

import pytest

from support.conda import conda_package
from support.programs import REPOSITORY, run

OURS = REPOSITORY / 'collectors/gpu/nvml_api.h'
COMPARISON = REPOSITORY / 'tests/system/nvml_declarations.cpp'


@pytest.fixture(scope='module')
def header():
    return next(conda_package('cuda-nvml-dev', '13.2.51', 'nvml').glob('targets/*/include/nvml.h'))


def compare(header, folder, status=0):
    return run('c++', '-std=c++17', '-fsyntax-only', '-Wno-deprecated-declarations', '-isystem',
               header.parent, '-I', folder, COMPARISON, status=status).stderr


def test_sizes_offsets_constants_and_signatures_agree(header):
    compare(header, OURS.parent)
    declared = re.findall(r'\bNV_[A-Z0-9_]+|(?<=struct )nv_\w+', OURS.read_text())
    assert not set(declared) - set(re.findall(r'\w+', COMPARISON.read_text()))


@pytest.mark.parametrize('right, wrong', [
    ('NV_GPM_FP32_UTIL = 12', 'NV_GPM_FP32_UTIL = 13'),
    ('total, reserved, free', 'total, free, reserved'),
    ('Consumption, struct nv_device *, unsigned long long *',
     'Consumption, struct nv_device *, unsigned *')])
def test_a_mistake_would_be_noticed(header, tmp_path, right, wrong):
    (tmp_path / OURS.name).write_text(OURS.read_text().replace(right, wrong))
    assert 'static assertion failed' in compare(header, tmp_path, status=1)
