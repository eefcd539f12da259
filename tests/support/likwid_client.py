"""A client of liblikwid with its own copies of the structs, as Julia's and Python's wrappers have.

`python3 likwid_client.py LIBRARY EXPRESSION` prints the value of an expression over this module's
names as JSON. The layouts are LIKWID's on x86-64, and owe nothing to our header."""
import ctypes
import json
import os
import sys
import time
from ctypes import POINTER, c_char_p, c_double, c_int, c_uint8, c_uint32, c_uint64, c_void_p
from typing import Any

lib = ctypes.CDLL(sys.argv[1], use_errno=True)
OLD = sys.argv[1].endswith('5.2')


def struct(size: int, *fields: Any) -> Any:
    """A field is (names, type), or just names for uint32_t."""
    pairs = [(field, c_uint32) if isinstance(field, str) else field for field in fields]
    kind = type('struct', (ctypes.Structure,),
                {'_fields_': [(name, of) for names, of in pairs for name in names.split()]})
    assert ctypes.sizeof(kind) == size
    return kind


CpuInfo = struct(
    128, 'family model stepping vendor part', ('clock', c_uint64), ('turbo', c_int),
    ('osname name short_name features', c_char_p), ('isIntel', c_int),
    ('architecture', ctypes.c_char * 20), ('supportUncore supportClientmem', c_int),
    ('featureFlags', c_uint64), 'perf_version perf_num_ctr perf_width_ctr perf_num_fixed_ctr')
HWThread = struct(24, 'threadId coreId packageId apicId dieId inCpuSet')
CacheLevel = struct(32, 'level type associativity sets lineSize size threads inclusive')
CpuTopology = struct(
    56, 'numHWThreads activeHWThreads numSockets numDies numCoresPerSocket numThreadsPerCore',
    'numCacheLevels', ('threadPool', POINTER(HWThread)), ('cacheLevels', POINTER(CacheLevel)),
    ('topologyTree', c_void_p))
NumaNode = struct(56, 'id', ('totalMemory freeMemory', c_uint64), 'numberOfProcessors',
                  ('processors', POINTER(c_uint32)), 'numberOfDistances',
                  ('distances', POINTER(c_uint32)))
NumaTopology = struct(16, 'numberOfNodes', ('nodes', POINTER(NumaNode)))
Counted = struct(16, ('capacity length', c_int), ('data', c_char_p))
AffinityDomain = struct(24, ('tag', POINTER(Counted) if OLD else c_char_p),
                        'numberOfProcessors numberOfCores', ('processorList', POINTER(c_int)))
AffinityDomains = struct(
    40 if OLD else 48, 'numberOfSocketDomains numberOfNumaDomains numberOfProcessorsPerSocket',
    'numberOfCacheDomains numberOfCoresPerCache numberOfProcessorsPerCache',
    '' if OLD else 'numberOfCudaDomains numberOfRocmDomains', 'numberOfAffinityDomains',
    ('domains', POINTER(AffinityDomain)))
Configuration = struct(48, ('configFileName topologyCfgFileName daemonPath groupPath', c_char_p),
                       ('daemonMode maxNumThreads maxNumNodes', c_int))
PowerData = struct(12 if OLD else 24, ('domain', c_int),
                   ('before after', c_uint32 if OLD else c_uint64))
PowerDomain = struct(48, 'type supportFlags',
                     ('energyUnit tdp minPower maxPower maxTimeWindow', c_double))
PowerInfo = struct(
    320 if OLD else 328, ('baseFrequency minFrequency', c_double), ('numSteps', c_int),
    ('steps', c_void_p), ('hasRAPL', c_int),
    ('powerUnit timeUnit uncoreMinFreq uncoreMaxFreq', c_double), ('perfBias', c_uint8),
    ('' if OLD else 'statusRegWidth numDomains', c_int), ('domains', PowerDomain * 5))

LENGTHS = {'threadPool': 'numHWThreads', 'cacheLevels': 'numCacheLevels',
           'nodes': 'numberOfNodes', 'processors': 'numberOfProcessors',
           'distances': 'numberOfDistances', 'processorList': 'numberOfProcessors',
           'domains': 'numberOfAffinityDomains'}

for name, result in dict(
        get_cpuInfo=POINTER(CpuInfo), get_cpuTopology=POINTER(CpuTopology),
        get_numaTopology=POINTER(NumaTopology), get_affinityDomains=POINTER(AffinityDomains),
        get_configuration=POINTER(Configuration), get_powerInfo=POINTER(PowerInfo),
        power_printEnergy=c_double, freq_getGovernor=c_char_p, freq_getAvailGovs=c_char_p,
        freq_getAvailFreq=c_char_p, timer_getCycleClock=c_uint64,
        timer_getCpuClockCurrent=c_uint64).items():
    getattr(lib, name).restype = result


def plain(value: Any) -> Any:
    """For json.dumps()."""
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, ctypes.Array):
        return list(value)
    if not isinstance(value, ctypes.Structure):
        return value.contents
    fields = {name: getattr(value, name) for name, *_ in value._fields_}
    return {name: field[:fields[LENGTHS[name]]] if LENGTHS.get(name) in fields else field
            for name, field in fields.items()}


def choose(expression: str, room: int = 64) -> list[int]:
    cpus = (c_int * room)()
    return cpus[:lib.cpustr_to_cpulist(expression.encode(), cpus, room)]


def measure_energy(cpu: int, domain: int) -> tuple[int, int, float, float, float]:
    """The statuses, the joules, and the least and most seconds that they can span."""
    data = (PowerData * 2)()  # the second shows an overrun
    times = [time.monotonic()]
    started = lib.power_start(data, cpu, domain)
    times.append(time.monotonic())
    time.sleep(0.2)
    times.append(time.monotonic())
    stopped = lib.power_stop(data, cpu, domain)
    times.append(time.monotonic())
    assert bytes(data[1]) == bytes(PowerData())
    return (started, stopped, lib.power_printEnergy(data),
            times[2] - times[1], times[3] - times[0])


def held() -> tuple[int, int]:
    """The bytes that malloc has handed out, and the open descriptors."""
    libc = ctypes.CDLL(None)
    libc.mallinfo.restype = struct(40, 'arena a b c mapped d e used f g')
    heap = libc.mallinfo()
    return heap.used + heap.mapped, len(os.listdir('/proc/self/fd'))


def cycle(count: int) -> tuple[int, int]:
    for _ in range(count):
        assert (lib.topology_init(), lib.numa_init(), lib.affinity_init()) == (0, 0, 0)
        assert lib.get_cpuInfo() and lib.get_cpuTopology() and lib.get_numaTopology()
        assert lib.get_affinityDomains() and choose('S1:0') and lib.power_init(0)
        for part in ('power', 'affinity', 'numa', 'topology'):
            getattr(lib, part + '_finalize')()
    return held()


print(json.dumps(eval(sys.argv[2]), default=plain))
