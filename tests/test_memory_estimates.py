"""What the classifiers expect to need, against what they take."""

import multiprocessing
import platform
from concurrent.futures import ProcessPoolExecutor

import pytest
from peak_memory import measure, measure_all

import spectral_ssnc as ssnc


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="reads the peak from Linux, after trimming glibc's heap")
@pytest.mark.parametrize(
    ("estimator", "most_nodes"),
    [
        (ssnc.BPClassifier(device="cpu"), 200_000),
        (ssnc.BPGCNClassifier(depth=6, field=True, device="cpu"), 50_000),  # with a fixed depth it always trains
        (ssnc.KernelClassifier(device="cpu"), 10_000),
        (ssnc.NodeClassifier(device="cpu"), 30_000),
    ],
    ids=["BP", "BP-GCN", "kernel", "automatic"],
)
def test_the_estimate_is_near_the_measured_peak(estimator, most_nodes):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        results = process.submit(measure_all, estimator, range(3), most_nodes).result()
    for result in results:
        assert result["measured"] < 1.25 * result["estimated"], result
        assert result["estimated"] < 3 * result["measured"] + 2e8, result


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="reads the peak from Linux, after trimming glibc's heap")
def test_many_labels_with_many_words_make_no_dense_matrix_of_both():
    shape = {"nodes": 4500, "edges": 20_000, "classes": 5, "labels": 4000, "features": 100_000, "stored": 450_000}
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        result = process.submit(measure, ssnc.NodeClassifier(device="cpu"), shape).result()
    assert result["measured"] < 1.25 * result["estimated"] < 1e9
