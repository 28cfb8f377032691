"""Databases and folders of tables, through read_database and the commands."""

import io
import os
import shutil
import sqlite3
import subprocess
import tempfile
import traceback
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa
from typer.testing import CliRunner

import spectral_ssnc as ssnc
from spectral_ssnc.cli import app

LABEL = "customers.churned"
PASSWORD = "hunter2-secret"
SCHEMA = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, age INTEGER, joined DATE, churned TEXT);
CREATE TABLE products (sku TEXT PRIMARY KEY, price DECIMAL(8, 2));
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER REFERENCES customers (id), total REAL);
CREATE TABLE lines (order_id INTEGER REFERENCES orders (id), sku TEXT REFERENCES products (sku), quantity INTEGER);
"""


def make_shop(n=120):
    """Customers who leave buy from the first half of the products."""
    rng = np.random.default_rng(0)
    truth = pd.Series(rng.choice(["yes", "no"], n), np.arange(1, n + 1))
    joined = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=n), "D")
    customers = {"id": truth.index, "age": rng.integers(18, 80, n), "joined": joined.date}
    buyers = np.repeat(truth.index, 2)
    orders = np.repeat(np.arange(1, 2 * n + 1), 2)
    bought = rng.integers(5, size=4 * n) + 5 * (truth[buyers[orders - 1]].to_numpy() == "no")
    return truth, {
        "customers": pd.DataFrame(customers | {"churned": truth.where(truth.index % 2 == 0).to_numpy()}),
        "products": pd.DataFrame({"sku": [f"p{number}" for number in range(10)], "price": np.arange(10) + 0.5}),
        "orders": pd.DataFrame({"id": range(1, 2 * n + 1), "customer_id": buyers, "total": rng.random(2 * n)}),
        "lines": pd.DataFrame(
            {"order_id": orders, "sku": [f"p{number}" for number in bought], "quantity": rng.integers(1, 9, 4 * n)}
        ),
    }


TRUTH, SHOP = make_shop()


def fill(url, schema=SCHEMA):
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        for statement in schema.split(";")[:-1]:
            connection.execute(sa.text(statement))
        for name, table in SHOP.items():
            table.to_sql(name, connection, if_exists="append", index=False)


def sqlite(script, file="shop.db"):
    with closing(sqlite3.connect(file)) as connection:
        connection.executescript(script)
    return file


def folder(tables, extension="csv"):
    Path("shop").mkdir(exist_ok=True)
    for name, table in tables.items():
        getattr(pd.DataFrame(table), f"to_{extension}")(f"shop/{name}.{extension}", index=False)
    return "shop"


def run(*arguments, status=0):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


def table_of(result):
    return pd.read_csv(io.StringIO(result.stdout), index_col="id")


def edges_of(graph, name):
    relation = graph.relations[name]
    ends = [graph.node_types[kind].ids[end].astype(str) for kind, end in zip(relation[:2], relation.ends, strict=True)]
    return list(zip(*ends, strict=True))


def assert_is_the_shop(graph, labels):
    columns = {name: list(each.features) for name, each in graph.node_types.items()}
    assert columns == {"customers": ["age", "joined"], "orders": ["total"], "products": ["price"]}
    assert set(graph.relations) == {"lines", "orders.customer_id"}
    assert edges_of(graph, "lines") == list(zip(SHOP["lines"].order_id.astype(str), SHOP["lines"].sku, strict=True))
    assert [int(id) for _, id in edges_of(graph, "orders.customer_id")] == SHOP["orders"].customer_id.tolist()
    assert graph.relations["lines"].columns.to_dict("list") == {"quantity": SHOP["lines"].quantity.tolist()}
    assert graph.node_types["customers"].features.joined.dt.date.tolist() == SHOP["customers"].joined.tolist()
    assert graph.node_types["products"].features.price.tolist() == SHOP["products"].price.tolist()
    assert labels.dropna().rename(index=int).to_dict() == TRUTH[1::2].to_dict()


@pytest.fixture(autouse=True)
def shop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fill("sqlite:///shop.db")


@pytest.mark.parametrize("kind", ["file", "url", "undeclared", "csv", "parquet"])
def test_every_source_gives_the_same_graph(kind):
    fill("sqlite:///bare.data", schema="")
    sources = {"file": Path("shop.db"), "url": "sqlite:///shop.db", "undeclared": "bare.data"}
    assert_is_the_shop(*ssnc.read_database(sources.get(kind) or folder(SHOP, kind), label="Customers.CHURNED"))


def test_the_labels_fit_the_whole_graph_or_their_type():
    graph, labels = ssnc.read_database("shop.db", label=LABEL)
    whole = ssnc.BPClassifier().fit(graph, labels).predict(graph)
    customers = graph.of_type("customers")
    assert np.array_equal(whole, ssnc.BPClassifier().fit(customers, labels).predict(customers))
    assert ssnc.cross_fit(ssnc.BPClassifier(), graph, labels, n_folds=2).proba.index.equals(labels.dropna().index)


def test_odd_keys_are_ordinary():
    graph, labels = ssnc.read_database(
        sqlite(
            """
            CREATE TABLE people (a, b, boss_a, boss_b, kind INTEGER, PRIMARY KEY (a, b),
                FOREIGN KEY (boss_a, boss_b) REFERENCES PEOPLE);
            INSERT INTO people VALUES (1, 'x', NULL, NULL, 0), (1, 'y', 1, 'x', 1), (2, 'x', 1, NULL, 1),
                (2, 'y', 7, 'x', NULL);
            CREATE TABLE "order" (id INTEGER PRIMARY KEY, gone_id REFERENCES gone (id));
            INSERT INTO "order" VALUES (5, 1), (6, 2);
            CREATE TABLE swaps (id INTEGER PRIMARY KEY, old REFERENCES "order", new REFERENCES "order" (ID), weight);
            INSERT INTO swaps VALUES (1, 5, 6, -1), (2, 5, 6, 3), (3, 6, 99, 2), (4, 6, 5, 2), (5, NULL, 5, 2);
            CREATE TABLE nothing_yet (old REFERENCES "order", new REFERENCES "order", size REAL);
            CREATE TABLE empty (id INTEGER PRIMARY KEY, size REAL);
            CREATE TABLE log (line TEXT);
            INSERT INTO log VALUES ('up'), ('up'), ('down');
            CREATE VIEW answers AS SELECT * FROM people;
            CREATE VIRTUAL TABLE search USING fts5(body);
            """,
            "odd.db",
        ),
        label="people.kind",
    )
    assert {name: len(each.ids) for name, each in graph.node_types.items()} == {
        "empty": 0, "log": 3, "order": 2, "people": 4
    }  # fmt: skip
    assert labels.dropna().to_dict() == {"1|x": 0, "1|y": 1, "2|x": 1}
    assert edges_of(graph, "people.boss_a+boss_b") == [("1|y", "1|x")]
    assert edges_of(graph, "swaps") == [("5", "6"), ("5", "6"), ("6", "5")] and not edges_of(graph, "nothing_yet")
    assert graph.relations["swaps"].columns.to_dict("list") == {"weight": [-1, 3, 2]}
    assert graph.node_types["people"].features is None and graph.node_types["order"].features is None
    assert len(ssnc.NodeClassifier().fit(graph, labels).predict(graph)) == 4


def test_odd_columns_are_ordinary():
    file = sqlite(
        """
        CREATE TABLE t (id BLOB PRIMARY KEY, photo BLOB, tags JSON, seen DATETIME, size REAL, big, mixed, kind);
        INSERT INTO t VALUES (x'00ff', x'0102', '{"a": 1}', '2024-01-31 10:00:00', 9e999, 1, 1, -1),
            (x'00fe', x'ff', '{"a": 2}', NULL, 2, 9007199254740993, 2, 1), (x'00fd', NULL, NULL, '', 3, 0.5, 'x', 1),
            (x'00fc', NULL, CAST(x'ff' AS TEXT), NULL, 3, 0.5, 4, NULL);
        """,
        "odd.db",
    )
    graph, labels = ssnc.read_database(file, label="kind")
    kinds = {name: dtype.kind for name, dtype in graph.features.dtypes.items()}
    assert kinds == {"tags": "O", "seen": "M", "size": "f", "big": "f", "mixed": "O"}
    assert labels.dropna().to_dict() == {"00ff": "-1", "00fe": "1", "00fd": "1"}


def test_a_hub_of_a_million_rows():
    sqlite("""
        CREATE TABLE clicks (customer_id REFERENCES customers, sku REFERENCES products);
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 1000000)
        INSERT INTO clicks SELECT i % 120 + 1, 'p3' FROM n;
    """)
    graph, _ = ssnc.read_database("shop.db", label=LABEL)
    assert np.bincount(graph.relations["clicks"].ends[1]).tolist() == [0, 0, 0, 10**6]


def test_keys_with_other_names_are_found_by_their_values():
    rng = np.random.default_rng(0)
    pairs = rng.integers(1, 121, (300, 2))
    tables = {
        "customers": SHOP["customers"].assign(n_orders=rng.integers(1, 9, 120), status_id=rng.integers(1, 4, 120)),
        "orders": SHOP["orders"].rename(columns={"customer_id": "buyerId"}),
        "products": SHOP["products"].assign(order=[1, 2] * 5),
        "lines": SHOP["lines"].rename(columns={"sku": "what"}),
        "follows": {"follower": pairs[:, 0], "followee": pairs[:, 1]},
        "details": {"customer_id": TRUTH.index[::-1], "height": rng.random(120)},
    }
    graph, _ = ssnc.read_database(folder(tables), label=LABEL)
    assert {name: each[:2] for name, each in graph.relations.items()} == {
        "details.customer_id": ("details", "customers"),
        "follows": ("customers", "customers"),
        "lines": ("orders", "products"),
        "orders.buyerId": ("orders", "customers"),
    }
    assert list(graph.node_types["customers"].features) == ["age", "joined", "n_orders", "status_id"]


def test_a_key_that_fits_two_tables_is_asked_about():
    orders = SHOP["orders"].rename(columns={"customer_id": "owner_id"})
    source = folder(SHOP | {"orders": orders, "staff": {"id": TRUTH.index}})
    assert "--key orders.owner_id=" in run("classify", source, "--label", LABEL, status=2).stderr
    run("classify", source, "--label", LABEL, "--key", "orders.owner_id=customers", "--save", "m.ssnc")
    assert "from orders to customers" in run("predict", "m.ssnc", source).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["shop.db", "--label", "clients.churned"], "names no table"),
        (["shop.db", "--label", "customers.left"], "has no column 'left'"),
        (["shop.db", "--label", "customers"], "TABLE.COLUMN"),
        (["shop.db", "--label", LABEL, "--ignore", "orders.totl"], "has no column 'totl'"),
        (["shop.db", "--label", LABEL, "--weight", "total"], "this is a database"),
        (["shop.db", "--label", LABEL, "-o", "shop.db"], "one of the input files"),
        (["sqlite:///shop.db", "--label", LABEL, "--save", "shop.db"], "one of the input files"),
        (["shop", "--label", LABEL, "-o", "shop/lines.csv"], "one of the input files"),
        (["sqlite:///none.db", "--label", LABEL], "There is no file"),
        (["cut.db", "--label", LABEL], "cut.db cannot be opened"),
        ([f"nosuchdb://ann:{PASSWORD}@host/shop", "--label", LABEL], "no driver for nosuchdb"),
        ([f"postgresql://ann:x@{PASSWORD}@host/shop", "--label", LABEL], "%40"),
        ([f"postgresql:/ann:{PASSWORD}@host/shop", "--label", LABEL], "There is no file"),
    ],
)
def test_mistakes_name_their_cause(arguments, message):
    folder(SHOP)
    Path("cut.db").write_bytes(Path("shop.db").read_bytes()[:200])
    said = run("classify", *arguments, status=2).stderr
    assert message in said and PASSWORD not in said and not Path("none.db").exists()


def test_the_commands_on_a_database():
    before = Path("shop.db").read_bytes()
    first = run("classify", "shop.db", "--label", LABEL, "--categorical", "lines.quantity", "--ignore", "orders.total",
                "--save", "m.ssnc", "--report", "r.html")  # fmt: skip
    assert table_of(first).index.equals(TRUTH.index) and Path("shop.db").read_bytes() == before
    assert "lines, 480 edges from orders to products" in first.stderr and "text: quantity" in first.stderr
    assert "orders, 240 nodes; no features" in first.stderr
    assert "120 nodes of the type" in Path("r.html").read_text(encoding="utf-8")
    pd.testing.assert_frame_equal(table_of(run("predict", "m.ssnc", folder(SHOP))), table_of(first), atol=1e-4)

    sqlite("""
        INSERT INTO customers VALUES (500, 30, '2025-01-01', NULL);
        UPDATE customers SET churned = 'yes' WHERE id = 1;
        ALTER TABLE orders DROP COLUMN total;
        CREATE TABLE returns (customer_id REFERENCES customers);
    """)
    later = run("predict", "m.ssnc", "shop.db")
    assert "1 labels are new" in later.stderr and table_of(later).loc[[1, 500], "given"].tolist() == [True, False]
    sqlite("DROP TABLE lines")
    assert "table 'lines'" in run("predict", "m.ssnc", "shop.db", status=2).stderr


def test_a_model_from_python_finds_its_labels():
    ssnc.NodeClassifier().fit(*ssnc.read_database("shop.db", label=LABEL)).save("m.ssnc")
    sqlite("UPDATE customers SET churned = 'yes' WHERE id = 1")
    assert "1 labels are new" in run("predict", "m.ssnc", "shop.db").stderr


def test_evaluate_and_whole_tables_ignored():
    TRUTH[::2].rename("churned").to_csv("test.csv", index_label="id")
    options = ["shop.db", "--label", LABEL, "--model", "bp", "--format", "csv"]
    assert "Test:     60 labels" in run("evaluate", *options, "--test", "test.csv").stderr
    said = run("evaluate", *options, "--folds", "2", "--ignore", "lines", "--ignore", "Products").stderr
    assert "Unused:   lines, products" in said and "orders.customer_id" in said


def test_ignoring_an_id_leaves_it_the_key():
    assert_is_the_shop(*ssnc.read_database(folder(SHOP), label=LABEL, ignore=["customers.id", "orders.id"]))


def test_a_row_of_totals_is_no_node():
    with Path(folder(SHOP), "orders.csv").open("a") as file:
        file.write("Total,,120.5\n")
    graph, _ = ssnc.read_database("shop", label=LABEL)
    assert len(graph.of_type("orders")) == 240


def test_predictions_in_the_folder_are_no_table():
    run("classify", folder(SHOP), "--label", LABEL, "--model", "bp", "-o", "shop/out.csv")
    assert_is_the_shop(*ssnc.read_database("shop", label=LABEL))


@pytest.fixture(scope="module")
def postgres():
    """The URL of a private server, with a password, which listens only on a socket in a scratch folder."""
    places = [os.environ.get("SSNC_POSTGRES", ""), os.environ["PATH"], *Path("/usr/lib/postgresql").glob("*/bin")]
    initdb = shutil.which("initdb", path=os.pathsep.join(map(str, filter(None, places))))
    if initdb is None:
        pytest.skip("needs PostgreSQL: install it, or set SSNC_POSTGRES to the folder of its programs")
    user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
    with tempfile.TemporaryDirectory(dir="/tmp") as home:  # the path of a socket must be short
        if user:
            shutil.chown(home, user)

        def call(program, *arguments):
            subprocess.run([Path(initdb).with_name(program), "-D", "data", *arguments], cwd=home, user=user, check=True)

        Path(home, "password").write_text(PASSWORD)
        call("initdb", "--username=ann", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-sync")
        call("pg_ctl", "--log=log", "--options", f"-k {home} -c listen_addresses=", "--wait", "start")
        try:
            url = f"postgresql://ann:{PASSWORD}@/postgres?host={home}"
            fill(url.replace("postgresql", "postgresql+psycopg", 1))
            yield url
        finally:
            call("pg_ctl", "--mode=immediate", "stop")


def on_server(url, script):
    with sa.create_engine(url.replace("postgresql", "postgresql+psycopg", 1), poolclass=sa.NullPool).begin() as server:
        server.exec_driver_sql(script)


def test_postgres_and_its_password(postgres):
    assert_is_the_shop(*ssnc.read_database(postgres, label=LABEL))
    result = run("classify", postgres, "--label", LABEL, "--save", "m.ssnc", "--report", "r.html")
    with zipfile.ZipFile("m.ssnc") as model:
        saved = b"".join(map(model.read, model.namelist())) + Path("r.html").read_bytes()
    assert PASSWORD not in result.output and PASSWORD.encode() not in saved
    assert table_of(run("predict", "m.ssnc", postgres)).label.equals(table_of(result).label)

    wrong = postgres.replace(PASSWORD, PASSWORD + "2")
    with pytest.raises(ValueError, match="password authentication failed") as caught:
        ssnc.read_database(wrong, label=LABEL)
    assert PASSWORD not in "".join(traceback.format_exception(caught.value)) and caught.value.__context__ is None


def test_postgres_types_and_read_only(postgres):
    on_server(postgres, """
        CREATE SCHEMA other;
        SET search_path = other;
        CREATE TABLE t (id UUID, meta JSONB, photo BYTEA, paid NUMERIC, wait INTERVAL, at TIMESTAMPTZ, hour TIME,
            place REAL[], tags TEXT[], ip INET, ok BOOLEAN, PRIMARY KEY (id)) PARTITION BY HASH (id);
        CREATE TABLE part PARTITION OF t FOR VALUES WITH (MODULUS 1, REMAINDER 0);
        INSERT INTO t VALUES
            (gen_random_uuid(), '{"a": 1}', 'x', 'NaN', '1 day', now(), '10:00', '{1.5,2}', '{a}', '10.0.0.1', true),
            (gen_random_uuid(), '[{"b": 2}]', 'y', 2.5, '2 days', NULL, '11:00', '{3,4}', '{a,b}', NULL, false),
            (gen_random_uuid(), NULL, NULL, 3, NULL, NULL, NULL, NULL, NULL, NULL, true);
        CREATE SEQUENCE counter;
        CREATE VIEW writing AS SELECT nextval('counter') AS kind;
    """)  # fmt: skip
    url = f"{postgres}&options=-csearch_path%3Dother"
    graph, labels = ssnc.read_database(url, label="t.ok")
    assert list(graph.node_types) == ["t"] and labels.dropna().tolist() == [True, False, True]
    assert list(graph.features.select_dtypes("number")) == ["paid", "wait", "place_0", "place_1"]
    assert list(graph.features.select_dtypes("str")) == ["meta", "hour", "tags", "ip"]
    with pytest.raises(ValueError, match="read-only transaction"):
        ssnc.read_database(url, label="writing.kind")
