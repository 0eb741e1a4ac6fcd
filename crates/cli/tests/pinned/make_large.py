"""Makes an index with every layout and accelerator, and DuckDB's answers to questions about it.

Usage: scripts/python make_large.py COMMAND FOLDER
A released version's folder is never made again; a new format version gets a new folder.
"""

import csv
import datetime
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb

Row = dict[str, object]
EDITS = [
    "DELETE FROM t WHERE id % 1000 = 7 OR id BETWEEN 70000 AND 72000",
    "UPDATE t SET city = 'Ås', user = 123456 WHERE id % 20000 = 1",
]
OPTIONS = ["--tags", "tags", "--tags", "marks", "--type", "marks=bigint[]", "--type", "small=real"]
OPTIONS += ["--layout", "score=range", "--layout", "wah=wah"]
rng = random.Random(1)


def rare_values(number: int, is_late: bool) -> Row:
    """Later files have values that widen `price`, `day`, `cost` and `untyped`."""
    day = datetime.date(1960, 1, 1) + datetime.timedelta(rng.randrange(30_000))
    return {
        "score": rng.randrange(-500, 500),
        "wah": rng.choice("xyz"),
        "price": f"{rng.randrange(900)}{'.25' * is_late}",
        "cost": f"{rng.randrange(900)}.5{'e1' * is_late}",
        "ratio": f"{rng.randrange(10_000)}e-2",
        "full": repr(rng.gauss()),
        "small": rng.randrange(1000) / 8,
        "wide": rng.randrange(10**30),
        "unsigned": 2**64 - 1 - rng.randrange(10**6),
        "day": f"{day}{' 10:30:00.5' * is_late}",
        "instant": f"{day} 01:02:03+00",
        "tags": "|".join(rng.choices(["a", "b", "é", "long tag"], k=rng.randrange(1, 4))),
        "marks": f"{rng.randrange(-3, 3)}|{number}",
        "untyped": number if is_late else "",
    }


def note(number: int) -> str:
    """Long enough to be compressed, and to get trigrams."""
    words = ["Parcel", "late", "дверь", "refund", "broken", "thanks", "Ålesund"]
    return f"{' '.join(random.Random(number).choices(words, k=6))} order {number}"


def row(number: int, is_late: bool) -> Row:
    """Most columns are mostly NULL, which keeps the index small."""
    town = rng.choice(["Bergen", "Bodø", "Molde"]) if number % 90 == 0 else "Oslo"
    return {
        "id": number,
        "user": rng.randrange(1 << 18) if is_late or number % 50 == 0 else "",
        "word": f"word/{rng.randrange(10**6)}" if number % 34 == 0 else "",
        "city": "Tromsø" if number // 5000 == 3 else town,
        "few": rng.randrange(3),
        "age": rng.randrange(18, 48) if number % 700 else "",
        "flag": ["true", "false", ""][number // 300 % 3],
        **(rare_values(number, is_late) if number % 400 == 0 else {}),
        **({"added": number // 10_000} if is_late else {}),
        **({"note": note(number) if number % 15 == 0 else ""} if is_late else {}),
    }


def write_rows(path: Path, numbers: range, is_late: bool) -> Path:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(row(0, is_late)), lineterminator="\n")
        writer.writeheader()
        writer.writerows(row(number, is_late) for number in numbers)
    return path


def questions(oracle: duckdb.DuckDBPyConnection, names: list[str]) -> list[str]:
    asked = ["FROM t WHERE id % 2800 = 0", "SELECT id FROM t WHERE rowid % 30011 = 0"]
    for name in (f'"{name}"' for name in names):
        asked.append(
            f"SELECT count({name}), count(DISTINCT {name}), min({name}), max({name}) FROM t"
        )
        if name in ('"tags"', '"marks"'):
            continue
        values = f"SELECT {name}::VARCHAR FROM t WHERE {name} NOTNULL ORDER BY hash(id)"
        points = 24 if name in ('"user"', '"word"') else 3
        for (value,) in oracle.sql(values).limit(points).fetchall():
            asked.append(f"SELECT count(*), sum(id) FROM t WHERE {name} = '{value}'")
        asked.append(f"SELECT count(*) FROM t WHERE {name} >= '{value}'")
        asked.append(f"SELECT count(*), sum(id) FROM t WHERE {name} < '{value}' AND few > 0")
    return [
        *asked,
        "SELECT city, count(*), sum(age), sum(user) FROM t GROUP BY 1 ORDER BY 1",
        "SELECT sum(user * age * (id % 97)), sum(price), sum(score) FROM t",
        "SELECT count(*), sum(id) FROM t WHERE word LIKE 'word/12%'",
        "SELECT count(*), sum(id) FROM t WHERE note LIKE '%order 1634%'",
        "SELECT count(*), sum(id) FROM t WHERE note ILIKE '%ДВЕРЬ ålesund parcel%'",
        "SELECT count(*), sum(id) FROM t WHERE list_has_all(tags, ['a', 'é'])",
        "SELECT count(*), sum(id) FROM t WHERE list_contains(marks, -2)",
        "SELECT tag, count(*) FROM t, unnest(tags) u(tag) GROUP BY 1 ORDER BY 1",
    ]


def load(index: Path, files: list[Path], command: Path) -> duckdb.DuckDBPyConnection:
    info = json.loads(subprocess.check_output([command, "info", index, "--json"]))
    columns = [
        f"""{f"string_split({it['name']}, '|')" if it["tags"] else f'"{it["name"]}"'}"""
        f'::{it["type"]} AS "{it["name"]}"'
        for it in info["columns"]
    ]
    source = "read_csv($1, all_varchar = true, union_by_name = true)"
    oracle = duckdb.connect().execute("SET TimeZone = 'UTC'")
    select = f"SELECT {', '.join(columns)} FROM {source}"
    oracle.execute(f"CREATE TABLE stored AS {select}", [[str(file) for file in files]])
    for edit in EDITS:
        oracle.execute(edit.replace(" t ", " stored "))
    # An updated row moves to the end.
    return oracle.execute("CREATE TABLE t AS FROM stored ORDER BY id % 20000 = 1, id")


def main(command: Path, folder: Path) -> None:
    folder.mkdir()
    index = folder / "table.sift"
    with tempfile.TemporaryDirectory() as scratch:
        files = [
            write_rows(Path(scratch, "first.csv"), range(150_000), is_late=False),
            write_rows(Path(scratch, "second.csv"), range(150_000, 218_000), is_late=True),
            write_rows(folder / "last.csv", range(218_000, 218_030), is_late=True),
        ]
        steps = [["index", "-", "-o", index, *OPTIONS], *[["append", index, "-"]] * 2]
        for step, file in zip(steps, files, strict=True):
            subprocess.run([command, *step], input=file.read_bytes(), check=True)
        subprocess.run([command, "query", index, ";".join(EDITS)], check=True)
        oracle = load(index, files, command)
    with (folder / "answers.txt").open("w") as answers:
        for sql in questions(oracle, oracle.table("t").columns):
            print(sql, file=answers)
            result = oracle.sql(sql)
            as_text = ", ".join(f"#{at + 1}::VARCHAR" for at in range(len(result.columns)))
            csv.writer(answers, lineterminator="\n").writerows(result.project(as_text).fetchall())
            print(file=answers)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
