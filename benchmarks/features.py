"""What each feature costs beside a plain fit: python benchmarks/features.py [python] [commands]

The commands run inside this process, so their times leave out the imports, which everything.py measures.
"""

import io
import sqlite3
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from contextlib import chdir, closing, redirect_stderr, redirect_stdout
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from common import Rows, run, timed
from scipy import sparse
from workloads import workload

import spectral_ssnc as ssnc
from spectral_ssnc.cli import app

SIZES = (2000, 50_000)
WARM_UP_NODES = 200
N_LABELS = {200: 40, 2000: 200, 50_000: 1000}
N_CLASSES = 3
N_SHOPS = 200
PLAIN = "NodeClassifier: fit and predict"
Jobs = dict[str, Callable[[], Any]]


class Shop:
    """One graph of customers, with each kind of label, and with orders as a second table."""

    def __init__(self, n: int) -> None:
        rng = np.random.default_rng(0)
        self.job = job = workload(n, n_classes=N_CLASSES, labelled=N_LABELS[n] / n, seed=1)
        classes = job.classes
        self.nodes = pd.DataFrame(job.features).add_prefix("x").rename_axis("id")
        self.edges = pd.DataFrame(np.transpose(sparse.triu(job.links).nonzero()), columns=["source", "target"])
        is_alike = classes[self.edges.source] == classes[self.edges.target]
        self.calls = self.edges.assign(
            minutes=rng.exponential(1 + is_alike), channel=rng.choice(["voice", "text", "video"], len(is_alike))
        )
        buyers = rng.integers(n, size=3 * n)
        shops = (10 * classes[buyers] + rng.integers(N_SHOPS // 2, size=len(buyers))) % N_SHOPS
        self.orders = pd.DataFrame({"source": buyers, "target": shops, "total": rng.exponential(20, len(buyers))})
        self.shops = pd.DataFrame({"area": rng.exponential(100, N_SHOPS)}).rename_axis("id")

        names = pd.Series(classes).map("c{}".format)
        degrees = np.diff(job.links.indptr)
        is_chosen = rng.random(n) < job.known.mean() * degrees / degrees.mean()
        self.classes = names[job.known]
        self.newer = names[job.known | (rng.random(n) < 0.01)]
        self.biased = names[is_chosen]
        self.several = pd.Series([[name, f"half {code % 2}"] for name, code in zip(names, classes, strict=True)])
        self.several = self.several[job.known]
        self.numbers = pd.Series(classes + rng.standard_normal(n))[job.known]
        self.positives = np.flatnonzero(job.known & (classes == 0))
        self.unlabelled = int(np.argmin(job.known))

    def graph(self) -> ssnc.Graph:
        """A fresh one, with an empty cache."""
        return ssnc.Graph(self.job.links, self.nodes, self.nodes.index)

    def tables(self) -> ssnc.Graph:
        relations = {"knows": ("customer", "customer", self.edges), "orders": ("customer", "shop", self.orders)}
        return ssnc.Graph.from_tables({"customer": self.nodes, "shop": self.shops}, relations, directed=False)

    def write(self) -> None:
        """All of it as CSV files, and as a database, in the working folder."""
        self.nodes.to_csv("nodes.csv")
        self.edges.assign(directed=False).to_csv("edges.csv", index=False)
        self.calls.assign(directed=False).to_csv("calls.csv", index=False)
        labels = {"classes": self.classes, "newer": self.newer, "biased": self.biased, "numbers": self.numbers}
        for name, values in (labels | {"several": self.several.str.join(";")}).items():
            values.rename_axis("id").rename("y").to_csv(f"{name}.csv")
        pd.DataFrame({"id": self.positives}).to_csv("positives.csv", index=False)
        features = ", ".join(f"{name} real" for name in self.nodes)
        with closing(sqlite3.connect("shop.db")) as database:
            database.executescript(f"""
                create table customers (id integer primary key, {features}, y text);
                create table shops (id integer primary key, area real);
                create table knows (source integer references customers, target integer references customers);
                create table orders (source integer references customers, target integer references shops, total real);
            """)
            self.nodes.assign(y=self.classes).to_sql("customers", database, if_exists="append")
            self.shops.to_sql("shops", database, if_exists="append")
            self.edges.to_sql("knows", database, if_exists="append", index=False)
            self.orders.to_sql("orders", database, if_exists="append", index=False)


def in_python(shop: Shop) -> Jobs:
    """In an order in which each job finds the models that it needs."""
    fits: dict[str, tuple[Any, ssnc.Graph]] = {}
    builders: dict[str, Callable[[], Any]] = {}

    def fit(name: str, model: Any, graph_of: Callable[[], Any], labels: Any) -> None:
        nodes = graph_of()
        ssnc.prediction_table(model.fit(nodes, labels), nodes)
        fits[name] = model, nodes.graph
        builders[name] = graph_of

    def classify(name: str, graph_of: Callable[[], Any], labels: Any) -> Callable[[], None]:
        return partial(fit, name, ssnc.NodeClassifier(), graph_of, labels)

    def explain(name: str) -> None:
        model, _ = fits[name]
        model.explain_node(builders[name]().graph, shop.unlabelled)  # a fresh graph has kept no run

    def report(name: str) -> None:
        ssnc.write_report(ssnc.assess(*fits[name]), "report.html")

    with_columns = partial(ssnc.Graph.from_edges, shop.calls, shop.nodes, directed=False)
    jobs: Jobs = {
        PLAIN: classify("classes", shop.graph, shop.classes),
        "biased labels: fit and predict": classify("biased", shop.graph, shop.biased),
        "several labels: fit and predict": classify("several labels", shop.graph, shop.several),
        "NodeRegressor: fit and predict": partial(fit, "a number", ssnc.NodeRegressor(), shop.graph, shop.numbers),
        "NodeRanker: fit and predict": partial(fit, "positives", ssnc.NodeRanker(), shop.graph, shop.positives),
        "edge columns: fit and predict": classify("edge columns", with_columns, shop.classes),
        "Graph.from_tables": shop.tables,
        "read_database": partial(ssnc.read_database, "shop.db", label="customers.y"),
        "tables: fit and predict": classify("tables", lambda: shop.tables().of_type("customer"), shop.classes),
        "later labels": lambda: fits["classes"][0].predict(fits["classes"][1], labels=shop.newer),
        "save": lambda: fits["classes"][0].save("model.ssnc"),
        "load and predict": lambda: ssnc.load("model.ssnc").predict(shop.graph()),
    }
    for name in ("classes", "several labels", "a number", "positives", "tables"):
        jobs[f"explain_node: {name}"] = partial(explain, name)
        jobs[f"report: {name}"] = partial(report, name)
    jobs["explain_node: a further node"] = lambda: fits["classes"][0].explain_node(fits["classes"][1], shop.unlabelled)
    return jobs


def _command(line: str) -> None:
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as messages:
        status = app(line.split(), standalone_mode=False)
    if status:
        raise RuntimeError(messages.getvalue())


def as_commands(shop: Shop) -> Jobs:
    files = "edges.csv nodes.csv"
    classify = f"classify {files} -o out.csv --labels"
    lines = {
        "classify": f"{classify} classes.csv",
        "classify: biased labels": f"{classify} biased.csv",
        "classify: several labels": f"{classify} several.csv",
        "classify: a number": f"{classify} numbers.csv",
        "classify: positives": f"{classify} positives.csv",
        "classify: edge columns": "classify calls.csv nodes.csv -o out.csv --labels classes.csv",
        "classify: a database": "classify shop.db -o out.csv --label customers.y",
        "classify --report --save": f"{classify} classes.csv --report report.html --save model.ssnc",
        "predict": f"predict model.ssnc {files} -o out.csv",
        "predict: later labels": f"predict model.ssnc {files} -o out.csv --labels newer.csv",
        "explain --node": f"explain model.ssnc {files} --node {shop.unlabelled}",
        "explain --top 10": f"explain model.ssnc {files} --top 10 --class c0",
        "evaluate, two folds": f"evaluate {files} --labels classes.csv --model auto --folds 2",
    }
    return {PLAIN: in_python(shop)[PLAIN]} | {f"ssnc {name}": partial(_command, line) for name, line in lines.items()}


def measure(jobs_for: Callable[[Shop], Jobs], n: int) -> Rows:
    shop = Shop(n)
    rows = []
    with tempfile.TemporaryDirectory() as folder, chdir(folder), warnings.catch_warnings(action="ignore"):
        shop.write()
        for name, job in jobs_for(shop).items():
            start = time.process_time()
            _, seconds = timed(job)
            rows.append({"feature": name, "nodes": n, "seconds": seconds, "CPU seconds": time.process_time() - start})
    return [row | {"plain fits": row["CPU seconds"] / rows[0]["CPU seconds"]} for row in rows]


def _costs(jobs_for: Callable[[Shop], Jobs]) -> Rows:
    """Each job's CPU time, as a multiple of that of the first."""
    measure(jobs_for, WARM_UP_NODES)
    return [row for n in SIZES for row in measure(jobs_for, n)]


def python() -> Rows:
    return _costs(in_python)


def commands() -> Rows:
    return _costs(as_commands)


if __name__ == "__main__":
    run([python, commands], "feature", sys.argv[1:])
