"""What a new user tries, with the package that this Python has, in a folder of its own.

With --bare, only what needs no other package.
"""

import csv
import json
import os
import re
import runpy
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from importlib import import_module, metadata
from pathlib import Path
from urllib.parse import parse_qs, urlsplit
from urllib.request import ProxyHandler, Request, build_opener

import bitsift

ROOT = Path(__file__).resolve().parents[3]
sys.path.append(str(ROOT / "tests"))
manual = import_module("manual")

COUNTRIES = [("Oslo", "NO"), ("Lisbon", "PT")]
JOIN = """SELECT country, count(*) AS n FROM orders LEFT JOIN cities USING (city)
    GROUP BY country ORDER BY country NULLS LAST"""


def shell(line):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.check_output(line, shell=True, text=True, env=os.environ | {"PATH": path})


def joined_by_sqlite():
    peer = sqlite3.connect(":memory:")
    peer.executescript("CREATE TABLE orders (city); CREATE TABLE cities (city, country)")
    with open("examples/orders.csv", newline="") as file:
        peer.executemany("INSERT INTO orders VALUES (:city)", csv.DictReader(file))
    peer.executemany("INSERT INTO cities VALUES (?, ?)", COUNTRIES)
    return peer.execute(JOIN).fetchall()


def check_package():
    installed = {Path(it.locate()).resolve() for it in metadata.files("bitsift")}
    folder = Path(bitsift.__file__).resolve().parent
    assert folder / "__init__.py" in installed, f"{folder} is not the installed package"
    source = ROOT / "python" / "bitsift"
    for file in [*source.rglob("*.py"), *source.rglob("*.pyi"), source / "py.typed"]:
        assert folder / file.relative_to(source) in installed, file
    extras = metadata.metadata("bitsift").get_all("Provides-Extra")
    assert {"arrow", "dask", "pandas", "polars"} <= set(extras)


def check_readme_commands():
    arguments = manual.blocks("README.md", "sh")[0].removeprefix("cargo run --release -- ")
    assert shell(f"bitsift {arguments}").startswith("city,n,")
    for line, shown in manual.console_steps("README.md"):
        assert shell(line) == shown, line


def check_readme_python():
    Path("readme.py").write_text("\n".join(manual.blocks("README.md", "python")))
    runpy.run_path("readme.py", run_name="__main__")


def check_explorer(url, expected):
    parts, opener = urlsplit(url), build_opener(ProxyHandler({}))
    [token] = parse_qs(parts.query)["token"]

    def fetch(path, body=None):
        body, headers = body and json.dumps(body).encode(), {"Authorization": f"Bearer {token}"}
        with opener.open(Request(f"http://{parts.netloc}{path}", body, headers), None, 60) as reply:
            return reply.read().decode()

    assert re.search(r"<script.*main\.js", fetch("/"))
    for file in (ROOT / "crates" / "server" / "page").glob("*.js"):
        assert fetch(f"/page/{file.name}") == file.read_text()
    [result] = json.loads(fetch("/api/query", {"statements": [JOIN], "rows": 100}))["results"]
    assert result["rows"] == [[country, str(count)] for country, count in expected]


def check_command_explorer(expected):
    command = [Path(sys.executable).with_name("bitsift"), "explore", "--no-open"]
    command += ["--table", "orders=examples/orders.csv", "--table", "cities=cities.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            check_explorer(process.stdout.readline().strip(), expected)
        finally:
            process.terminate()


def check_frames(db, expected):
    pandas, polars = import_module("pandas"), import_module("polars")
    db.register("cities", pandas.DataFrame(COUNTRIES, columns=["city", "country"]))
    assert polars.read_database(JOIN, db).rows() == expected
    assert db.sql(JOIN).to_pandas()["n"].tolist() == [count for _, count in expected]


def main(is_bare):
    shutil.copytree(ROOT / "examples", "examples")
    Path("cities.csv").write_text(
        "".join(f"{a},{b}\n" for a, b in [("city", "country"), *COUNTRIES])
    )
    check_package()
    expected = joined_by_sqlite()
    assert len(expected) == len(COUNTRIES) + 1
    db = bitsift.connect({"orders": "examples/orders.csv", "cities": "cities.csv"})
    assert db.execute(JOIN).fetchall() == expected
    with db.explore(open_browser=False) as explorer:
        check_explorer(explorer.url, expected)
    check_command_explorer(expected)
    check_readme_commands()
    if not is_bare:
        check_readme_python()
        check_frames(db, expected)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main("--bare" in sys.argv)
