"""Each encoding, under random changes, agrees with WITH RECURSIVE on parent pointers."""

import json
import random
import re
import sqlite3
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PIECES = ["a", "A", "/", "%", "_", "%2F", "'", '"', "\\", ";--", "\n", "é", "0", "."]


def documented(heading):
    """Each operation's statements."""
    page = (ROOT / "docs" / "trees.md").read_text()
    block = page.split(f"### {heading}\n")[1].split("```sql\n")[1].split("```")[0]
    parts = re.split(r"^-- (\w+)\n", block, flags=re.MULTILINE)[1:]
    return {name: sql.split(";")[:-1] for name, sql in zip(parts[::2], parts[1::2], strict=True)}


def perform(database, statements, **values):
    results = [database.execute(sql, values).fetchall() for sql in statements]
    return sorted(row[0] for row in results[-1])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("heading", ["Nested set", "Path", "Closure"])
def test_scripts_and_documented_sql(heading, seed):
    rng = random.Random(seed)
    unused = sorted({"".join(rng.choices(PIECES, k=rng.randint(1, 3))) for _ in range(400)})
    rng.shuffle(unused)
    links = []
    for _ in range(40):
        links.append((unused.pop(), rng.choice([None, *(id for id, _ in links[-6:])])))
    rng.shuffle(links)

    command = [ROOT / "target/debug/bitsift", "tree", "-", "--id", "id", "--parent", "parent"]
    command += ["--as", heading.lower().replace(" ", "-"), "--format", "sql"]
    rows = "".join(json.dumps({"id": id, "parent": parent}) + "\n" for id, parent in links)
    script = subprocess.run(command, input=rows, capture_output=True, text=True, check=True).stdout
    encoded, plain = sqlite3.connect(":memory:"), sqlite3.connect(":memory:")
    encoded.executescript(script)
    plain.execute("CREATE TABLE tree (id TEXT, parent TEXT)")
    plain.executemany("INSERT INTO tree VALUES (?, ?)", links)

    ours, oracle = documented(heading), documented("Parent pointers")
    for change in rng.choices(["insert", "move", "delete"], [4, 6, 1], k=40):
        ids = perform(plain, ["SELECT id FROM tree"])
        for id in ids:
            for query in ("children", "descendants", "ancestors", "depth"):
                assert perform(encoded, ours[query], id=id) == perform(plain, oracle[query], id=id)
        id = unused.pop() if change == "insert" else rng.choice(ids)
        if outside := sorted(set(ids) - {id, *perform(plain, oracle["descendants"], id=id)}):
            parent = rng.choice(outside)
            perform(encoded, ours[change], id=id, parent=parent)
            perform(plain, oracle[change], id=id, parent=parent)


@pytest.mark.parametrize("heading", ["Parent pointers", "Nested set", "Path", "Closure"])
def test_bitsift_answers_the_documented_queries(heading, tmp_path):
    def bitsift(*arguments):
        command = [ROOT / "target/debug/bitsift", *arguments, "--format", "csv"]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    links = [("n0", None), *((f"n{at}", f"n{at // 3}") for at in range(1, 20))]
    table = tmp_path / "tree.csv"
    table.write_text("id,parent\n" + "".join(f"{id},{parent or ''}\n" for id, parent in links))
    if heading != "Parent pointers":
        encoding = heading.lower().replace(" ", "-")
        table.write_text(bitsift("tree", table, "--id=id", "--parent=parent", f"--as={encoding}"))
    plain = sqlite3.connect(":memory:")
    plain.execute("CREATE TABLE tree (id TEXT, parent TEXT)")
    plain.executemany("INSERT INTO tree VALUES (?, ?)", links)

    ours, oracle = documented(heading), documented("Parent pointers")
    for id in ("n0", "n2", "n19"):
        for query in ("children", "descendants", "ancestors", "depth"):
            found = bitsift("query", table, ours[query][0].replace(":id", f"'{id}'")).split()[1:]
            assert sorted(found) == [str(it) for it in perform(plain, oracle[query], id=id)]
