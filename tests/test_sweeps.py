import os
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import spectral_ssnc as ssnc


def noisy(size, seed):
    """Depends on the global generators, and on how a sum is split among threads."""
    return {"sum": torch.randn(size).sum().item(), "draw": np.random.random() + seed}  # noqa: NPY002


def test_results_do_not_depend_on_the_workers():
    grid, state = {"size": np.array([10, 10**6]), "seed": range(3)}, torch.get_rng_state()
    one, two = (ssnc.sweep(noisy, grid, n_jobs=n, progress=False).drop(columns="seconds") for n in (1, 2))
    pd.testing.assert_frame_equal(one, two, check_exact=True)
    assert one.seed.tolist() == [0, 1, 2] * 2 and one["sum"].is_unique and torch.equal(state, torch.get_rng_state())


def test_one_store_keeps_functions_and_their_arguments_apart(tmp_path):
    def power(x, exponent):
        return [{"y": x**exponent}, {"y": None}]

    for exponent in (2, 3, 2):
        table = ssnc.sweep(partial(power, exponent=exponent), [{"x": 2}], store=tmp_path / "runs.db", progress=False)
        assert table.y[0] == 2**exponent and len(table) == 2


@pytest.mark.parametrize(
    ("run", "grid", "message"),
    [
        (noisy, {"size": 3}, "must be a list"),
        (noisy, {"size": [object()]}, "not object"),
        (lambda x: x, {"x": [1]}, "must return"),
    ],
)
def test_mistakes(run, grid, message):
    with pytest.raises(TypeError, match=message):
        ssnc.sweep(run, grid, progress=False)


DRIVER = """
import os, sys, time, joblib, distributed, spectral_ssnc as ssnc

def square(x):
    with open("started", "a") as log:
        print(x, os.getpid(), file=log)
    turn = open("started").read().splitlines().index(f"{x} {os.getpid()}")
    while turn >= 4 and not os.path.exists("go on") or turn >= 8 and not os.path.exists("finish"):
        time.sleep(0.02)
    return {"y": x * x}

with distributed.Client(sys.argv[1]) as client:
    client.wait_for_workers(int(sys.argv[2]))
    with joblib.parallel_config(backend="dask"):
        ssnc.sweep(square, {"x": range(12)}, store="runs.db").to_csv("table.csv")
"""


def test_a_dask_sweep_survives_a_killed_worker_and_a_killed_caller(tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.chdir(tmp_path)
    with closing(socket.create_server(("127.0.0.1", 0))) as free:
        address = f"tcp://127.0.0.1:{free.getsockname()[1]}"

    def started():
        return [tuple(map(int, line.split())) for line in Path("started").read_text().splitlines()]

    def finished():
        with closing(sqlite3.connect("runs.db")) as file:
            return {int(rows.split('"y": ')[1][:-2]) ** 0.5 for (rows,) in file.execute("select rows from runs")}

    def wait_until(condition):
        deadline = time.monotonic() + 120
        while not (Path("started").exists() and condition()):
            assert time.monotonic() < deadline
            time.sleep(0.05)

    with ExitStack() as stack:

        def launch(*arguments):
            process = stack.enter_context(subprocess.Popen([sys.executable, *arguments]))
            stack.callback(process.kill)
            return process

        local = "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        launch("-m", "dask", "scheduler", "--host", address, *local)
        for _ in range(2):
            launch("-m", "dask", "worker", address, "--host", "127.0.0.1", "--nthreads", "1", "--no-nanny", *local)
        caller = launch("-c", DRIVER, address, "2")
        wait_until(lambda: len(started()) == 6 and len(finished()) == 4)  # both workers are held mid-run
        os.kill(started()[5][1], signal.SIGKILL)
        Path("go on").touch()
        wait_until(lambda: len(started()) == 9 and len(finished()) == 7)
        caller.kill()
        caller.wait()
        before = finished()
        Path("finish").touch()
        assert launch("-c", DRIVER, address, "1").wait(120) == 0

    assert pd.read_csv("table.csv").y.tolist() == [x * x for x in range(12)]
    times, lost = Counter(x for x, _ in started()), started()[5][0]
    assert times[lost] >= 2 and all(times[x] == 1 for x in before - {lost})


@pytest.mark.cuda
def test_a_sweep_on_cuda_agrees_with_the_cpu():
    def run(device, noise):
        graph, y = (model := ssnc.JSBM.planted(3000, degree=6, edge_noise=noise)).sample(0)
        beliefs = ssnc.belief_propagation(graph, model, np.where(np.arange(3000) < 300, y, -1), device=device)
        return {"accuracy": np.mean(beliefs.marginals.argmax(axis=1) == y)}

    n_jobs = 2 if torch.cuda.device_count() else 1  # a pretend device exists in this process only
    table = ssnc.sweep(run, {"device": ["cpu", "cuda"], "noise": [0.1, 0.3]}, n_jobs=n_jobs, progress=False)
    assert np.allclose(*table.accuracy.to_numpy().reshape(2, -1), atol=0.005)
