"""Whether an answer is right by DuckDB, which the tests and the benchmarks ask alike."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import duckdb
import polars as pl
from sql_session import Answer, Failed, Row
from sql_text import Clauses

ESTIMATE = re.compile(r"approx_count_distinct\(([^()]*)\)", re.I)
NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?")
# Only names that a query or a table spells out are compared, not those made for expressions.
PLAIN_NAME = re.compile(r"[A-Za-z]\w*")
SHOWN_ROWS = 12


@dataclass
class Expected:
    names: list[str]
    # For each column, the relative error allowed; 0 asks for the same text.
    tolerances: list[float]
    rows: list[Row]


def as_text(relation: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    columns = range(len(relation.columns))
    return relation.project(", ".join(f"#{at + 1}::VARCHAR AS c{at}" for at in columns))


def expect(connection: duckdb.DuckDBPyConnection, sql: str) -> Expected:
    relation = connection.sql(exactly(sql))
    allowed = {"DOUBLE": 0.03 if ESTIMATE.search(sql) else 1e-9, "FLOAT": 1e-6}
    tolerances = [allowed.get(str(kind).removesuffix("[]"), 0) for kind in relation.types]
    return Expected(relation.columns, tolerances, as_text(relation).fetchall())


def exactly(sql: str) -> str:
    return ESTIMATE.sub(r"count(DISTINCT \1)::DOUBLE", sql)


def check(connection: duckdb.DuckDBPyConnection, sql: str, ours: Answer, theirs: Expected) -> None:
    """Raises `Failed`, with both answers, unless ours is one that the query may have."""
    if fault := find_fault(connection, exactly(sql), ours, theirs):
        answers = [shown("bitsift", ours.rows), shown("DuckDB", theirs.rows)]
        raise Failed("\n".join([fault, *answers]))


def shown(engine: str, rows: list[Row]) -> str:
    return "\n    ".join([f"{engine}, {len(rows)} rows:", *map(str, rows[:SHOWN_ROWS])])


def find_fault(
    connection: duckdb.DuckDBPyConnection, sql: str, ours: Answer, theirs: Expected
) -> str | None:
    verb = sql.split()[0].upper()
    if not same_names(ours.names, theirs.names):
        return f"the columns are {ours.names}, not {tuple(theirs.names)}"
    if len(ours.rows) != len(theirs.rows):
        return "the numbers of rows differ"
    pairs = list(zip(ours.rows, theirs.rows, strict=True))
    if verb in ("DESCRIBE", "SUMMARIZE"):
        wrong = [pair for pair in pairs if not same_description(theirs.names, *pair)]
        return f"{wrong[0][0]} is not {wrong[0][1]}" if wrong else None
    if all(same_row(*pair, theirs.tolerances) for pair in pairs):
        return None
    clauses = Clauses.of(sql)
    if clauses.order or clauses.limit:
        strays = misplaced(connection, clauses, ours.rows, theirs)
        return f"wrong or out of place, with its sort keys: {strays[0]}" if strays else None
    strays = not_among(ours.rows, theirs.rows, theirs.tolerances)
    if strays:
        lacking = not_among(theirs.rows, ours.rows, theirs.tolerances)
        return f"only in bitsift: {strays[:3]}\nonly in DuckDB: {lacking[:3]}"
    return None


def same_names(ours: Row, theirs: list[str]) -> bool:
    return len(ours) == len(theirs) and all(
        # DuckDB may number a name that comes twice.
        re.fullmatch(rf"{re.escape(our or '')}(_\d+)?", their, re.I)
        for our, their in zip(ours, theirs, strict=True)
        if PLAIN_NAME.fullmatch(their)
    )


def same_value(ours: str | None, theirs: str | None, tolerance: float) -> bool:
    if ours == theirs or not (tolerance and ours and theirs):
        return ours == theirs
    # A list of floats has several numbers.
    numbers = zip(NUMBER.findall(ours), NUMBER.findall(theirs), strict=True)
    return NUMBER.sub("#", ours) == NUMBER.sub("#", theirs.replace("-nan", "nan")) and all(
        math.isclose(float(our), float(their), rel_tol=tolerance, abs_tol=1e-9)
        for our, their in numbers
    )


def same_row(ours: Row, theirs: Row, tolerances: Sequence[float]) -> bool:
    return ours == theirs or all(map(same_value, ours, theirs, tolerances))


def not_among(rows: list[Row], pool: list[Row], tolerances: Sequence[float]) -> list[Row]:
    """The rows that are left when each row of the pool takes away one that is the same."""

    def exact_part(row: Row) -> Row:
        return tuple(it for it, tolerance in zip(row, tolerances, strict=True) if not tolerance)

    wanted, offered, strays = Counter(rows), Counter(pool), []
    candidates = defaultdict(list)
    for row in (offered - wanted).elements():
        candidates[exact_part(row)].append(row)
    for row in (wanted - offered).elements():
        near = candidates[exact_part(row)]
        if match := next((it for it in near if same_row(row, it, tolerances)), None):
            near.remove(match)
        else:
            strays.append(row)
    return strays


def misplaced(
    connection: duckdb.DuckDBPyConnection, clauses: Clauses, rows: list[Row], theirs: Expected
) -> list[Row]:
    """Ties leave open which row is at a position, but not which sort keys it has there.

    So each of our rows gets the keys that DuckDB has at its position, and must then be one of
    DuckDB's rows without the limit.
    """
    names = [name.lower() for name in theirs.names]
    positions: list[int] = []
    hidden: list[str] = []
    for key in clauses.sort_keys():
        name = key.lower().strip('"')
        if name == "all":
            positions += range(len(names))
        elif name.isdigit() or name in names:
            positions.append(int(name) - 1 if name.isdigit() else names.index(name))
        elif name != "random()":
            positions.append(len(names) + len(hidden))
            hidden.append(key)
    unlimited = clauses.also_selecting(hidden)
    page = expect(connection, unlimited + clauses.order + clauses.limit) if hidden else theirs

    pool = as_text(connection.sql(unlimited))
    # There may be millions of rows, so DuckDB leaves out those that cannot be ours.
    if exact := [f"c{at}" for at, tolerance in enumerate(theirs.tolerances) if not tolerance]:
        schema = {f"c{at}": pl.String for at in range(len(names))}
        ours = connection.from_arrow(pl.DataFrame(rows, schema, orient="row").to_arrow())
        condition = " AND ".join(f"pool.{it} IS NOT DISTINCT FROM ours.{it}" for it in exact)
        pool = pool.set_alias("pool").join(ours.set_alias("ours"), condition, "semi")

    def keyed(row: Row, source: Row) -> Row:
        return (*row[: len(names)], *(source[at] for at in positions))

    return not_among(
        [keyed(*pair) for pair in zip(rows, page.rows, strict=True)],
        [keyed(row, row) for row in pool.fetchall()],
        theirs.tolerances + [page.tolerances[at] for at in positions],
    )


def kind_of(column_type: str | None) -> str:
    name = (column_type or "").lower().replace("timestamp with time zone", "timestamptz")
    aliases = {"varchar": "text", "float": "real", "integer": "bigint", "smallint": "bigint"}
    return aliases.get(name, name)


def same_description(names: list[str], ours: Row, theirs: Row) -> bool:
    """Of one column, by DESCRIBE or SUMMARIZE."""

    def same(name: str, our: str | None, their: str | None) -> bool:
        if name == "column_type":
            return kind_of(our) == kind_of(their)
        if name in ("avg", "std", "null_percentage") and NUMBER.fullmatch(their or ""):
            return same_value(our, their, 1e-9)
        if name in ("approx_unique", "q25", "q50", "q75", "avg"):
            return (our is None) == (their is None)
        return name in ("null", "key", "default", "extra") or our == their

    return all(map(same, names, ours, theirs))
