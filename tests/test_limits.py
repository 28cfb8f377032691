"""Start-up, and jobs that cannot fit. Each runs in a process of its own."""

import subprocess
import sys

import pytest

from spectral_ssnc.numerics import memory


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=300)


def loaded(code):
    result = python(f"import atexit, sys; atexit.register(lambda: print(*sys.modules))\n{code}")
    return set(result.stdout.splitlines()[-1].split()), result.returncode


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["--help"], 0),
        (["classify", "--help"], 0),
        (["classify"], 2),
        (["classify", "a"], 2),
        (["generate", "--seed", "x"], 2),
    ],
)
def test_help_and_usage_errors_load_nothing_heavy(arguments, status):
    modules, code = loaded(f"from spectral_ssnc.cli import app; app({arguments})")
    assert code == status and "typer" in modules and not {"torch", "pandas", "numpy"} & modules


def test_the_package_loads_no_plotting_and_no_extra():
    assert not {"torch", "numpy"} & loaded("import spectral_ssnc")[0]
    modules, code = loaded("from spectral_ssnc import Graph, read_graph, load, assess, sweep, load_dataset, JSBM")
    assert code == 0 and not {"matplotlib", "torch_geometric", "distributed", "nbdev", "fastcore"} & modules


CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (4 * 10**9,) * 2)
import numpy as np, spectral_ssnc as ssnc
from scipy import sparse

n = 3_000_000
big = ssnc.Graph(sparse.eye_array(n, k=1), directed=False)
ring = ssnc.Graph(sparse.eye_array(15_000, k=1), directed=False)
names = "NodeClassifier", "KernelClassifier", "BPClassifier", "BPGCNClassifier"
jobs = [lambda name=name: getattr(ssnc, name)().fit(big[:200], np.arange(200) % 100) for name in names] + [
    lambda: ssnc.belief_propagation(big, ssnc.JSBM.planted(n, 0, 100, degree=2, edge_noise=0.5)),
    lambda: ssnc.cluster(big, 100),
    lambda: ssnc.JSBM.planted(10**8, degree=10, edge_noise=0.5).sample(0),
    lambda: ssnc.KernelAggregator(ring, 2, 2, form="dense"),
]
for job in jobs:
    try:
        job()
    except MemoryError as error:
        print(error)
print(ssnc.NodeClassifier().fit(ring[[0, -1]], ["a", "b"]).predict(ring[[1, -2]]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="sets a Linux limit")
def test_under_a_cap_large_jobs_are_refused_and_small_ones_run():
    *refusals, last = python(CAPPED).stdout.splitlines()
    assert len(refusals) == 8 and all("GB of memory, and " in line for line in refusals) and last == "['a' 'b']"


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/job/step",
            {"job/memory.max": "4000", "job/memory.stat": "anon 1000\nfile 2500", "job/step/memory.max": "max"},
        ),
        (
            "3:cpu:/\n4:memory:/job",
            {"memory/job/memory.limit_in_bytes": "4000", "memory/job/memory.stat": "total_rss 1000"},
        ),
    ],
)
def test_the_cap_of_a_container_counts(tmp_path, membership, files):
    for name, content in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert memory._room_in_groups(tmp_path, tmp_path / "membership") == [3000]
