"""Real clients list tables and columns, and get what PostgreSQL gives them for the same tables."""

import pandas
import pytest
import sqlalchemy
from clients import java, psql

TABLES = ["countries", "events", "kinds"]


@pytest.mark.parametrize(
    "command",
    [r"\dt", r"\d", r"\dt e*", r"\d kinds", r"\d public.events", r"\dv", r"\di", r"\df", r"\dT"],
)
def test_psql(server, postgres, command):
    assert psql(server, command) == psql(postgres, command)


def test_psql_details(server, postgres):
    ours, theirs = (psql(it, r"\d+ kinds") for it in (server, postgres))
    assert ours == theirs.replace("method: heap", "method: bitsift")
    login = server.login
    assert psql(server, r"\l+", "-At").startswith(f"{login['dbname']}|{login['user']}|UTF8|")
    assert psql(server, r"\dn", "-At") == f"public|{login['user']}\n"
    assert psql(server, r"\du", "-At").startswith(login["user"])
    assert " kB|" in psql(server, r"\dt+ events", "-At")


def reflect(listener, driver):
    engine = sqlalchemy.create_engine(listener.url(f"postgresql+{driver}"))
    inspector = sqlalchemy.inspect(engine)
    (metadata := sqlalchemy.MetaData()).reflect(engine)
    found = {
        "tables": sorted(inspector.get_table_names()),
        "in public": sorted(inspector.get_table_names("public")),
        "schemas": inspector.get_schema_names(),
        "views": inspector.get_view_names(),
        "has": [inspector.has_table(it) for it in ("events", "nothing")],
        "columns": repr(inspector.get_columns("kinds")),
        "reflected": repr(sorted(metadata.tables.items())),
        "table": pandas.read_sql_table("kinds", engine).to_csv(),
        "by name": pandas.read_sql("countries", engine).to_csv(),
        "query": pandas.read_sql("SELECT max(ts) AS last FROM public.events", engine).to_csv(),
    }
    engine.dispose()
    return found


@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
def test_sqlalchemy(server, postgres, driver):
    found = reflect(server, driver)
    assert found["tables"] == TABLES
    assert found == reflect(postgres, driver)


METADATA = """
    DatabaseMetaData about = connection.getMetaData();
    for (ResultSet rows : List.of(
        about.getTables(null, null, "%", new String[] {"TABLE", "VIEW"}),
        about.getColumns(null, "public", "%", "%"),
        about.getSchemas(),
        about.getCatalogs(),
        about.getPrimaryKeys(null, "public", "events"),
        about.getImportedKeys(null, "public", "events"),
        about.getIndexInfo(null, "public", "events", false, true)
    )) {
        while (rows.next()) {
            Object[] values = new Object[rows.getMetaData().getColumnCount()];
            for (int at = 0; at < values.length; at++) values[at] = rows.getString(at + 1);
            print(values);
        }
    }
    ResultSet types = about.getTypeInfo();
    while (types.next()) if (types.getString(1).equals("_date")) print(types.getInt("DATA_TYPE"));
    Statement statement = connection.createStatement();
    ResultSetMetaData kinds = statement.executeQuery("SELECT * FROM kinds").getMetaData();
    for (int at = 1; at <= kinds.getColumnCount(); at++) print(kinds.getColumnTypeName(at));
    print(about.getSQLKeywords().contains("returning"), connection.getSchema());
"""


def test_jdbc(server, postgres):
    ours, theirs = java(server, METADATA), java(postgres, METADATA)
    assert "|public|kinds|price|2|numeric|10|" in ours
    assert ours == theirs


ON_THE_PATH = """quote_ident(table_schema) IN (
    SELECT CASE WHEN trim(s[i]) = '"$user"' THEN user ELSE trim(s[i]) END
    FROM generate_series(
        array_lower(string_to_array(current_setting('search_path'), ','), 1),
        array_upper(string_to_array(current_setting('search_path'), ','), 1)) AS i,
    string_to_array(current_setting('search_path'), ',') s)"""

GRAFANA = [
    "SELECT extversion FROM pg_extension WHERE extname = 'timescaledb'",
    f"""SELECT CASE WHEN {ON_THE_PATH} THEN quote_ident(table_name)
        ELSE quote_ident(table_schema) || '.' || quote_ident(table_name) END AS "table"
    FROM information_schema.tables
    WHERE quote_ident(table_schema) NOT IN ('information_schema', 'pg_catalog')
    ORDER BY CASE WHEN {ON_THE_PATH} THEN 0 ELSE 1 END, 1""",
    *(
        f"""SELECT quote_ident(column_name) AS "column", data_type AS "type"
        FROM information_schema.columns
        WHERE CASE WHEN array_length(parse_ident('{table}'), 1) = 2
            THEN quote_ident(table_schema) = (parse_ident('{table}'))[1]
                AND quote_ident(table_name) = (parse_ident('{table}'))[2]
            ELSE quote_ident(table_name) = '{table}' AND {ON_THE_PATH} END
        ORDER BY ordinal_position"""
        for table in ("events", "public.kinds")
    ),
    """SELECT floor(extract(epoch from ts)/3600)*3600 AS "time", country AS metric,
        avg(amount) AS "amount"
    FROM events WHERE ts BETWEEN '2025-01-02T00:00:00Z' AND '2025-01-02T05:59:59.999Z'
    GROUP BY 1, 2 ORDER BY 1, 2""",
]

OTHERS = [
    # psql 18 asks so for the keys that refer to a table.
    """SELECT conname FROM pg_catalog.pg_constraint WHERE contype = 'f' AND confrelid IN (
        SELECT pg_catalog.pg_partition_ancestors('events')
        UNION ALL VALUES ('events'::pg_catalog.regclass))""",
    """SELECT column_name, ordinal_position, is_nullable, udt_name, numeric_precision,
        numeric_precision_radix, numeric_scale, datetime_precision
    FROM information_schema.columns WHERE table_name = 'kinds' ORDER BY 2""",
    """SELECT typname, typlen, typbyval, typcategory, typelem::int8, typarray::int8,
        format_type(oid, NULL), typinput = 'array_in'::regproc AS is_array
    FROM pg_type WHERE oid = ANY('{16,17,20,25,700,1016,1043,1184,1186,1231,1700}') ORDER BY oid""",
    r"""SELECT E'a\tb\'' AS a, '{ a b , "c,\"d", NULL, "null",""}'::text[] AS b,
        1 <> ALL('{}') AS c, 'Ab' ~* '^a' AS d, parse_ident('A."b"".C"'),
        format('%I.%I %s%%', 'user', 'a B', 1) AS e, array_upper('{}'::int[], 1)""",
    """SELECT pg_size_pretty(n)
    FROM unnest(ARRAY[0, 10239, 10240, 10485247, 10485248, 123456789012]) AS u(n)""",
    """SELECT to_char(moment, 'YYYY-MM-DD"T"HH24:MI:SS.MS Dy Mon FMDD HH12 AM IYYY IW ID DDD'),
        date_bin('7 minutes', moment, '2001-01-01 00:01'), to_date('4.3.2025', 'DD.MM.YYYY'),
        to_timestamp('2025-03-04 05:06:07.25', 'YYYY-MM-DD HH24:MI:SS.US') AS t
    FROM kinds WHERE flag""",
    """SELECT (k).x AS x, (k).n AS n
    FROM (SELECT information_schema._pg_expandarray(ARRAY[7, NULL, -8]) AS k) AS t""",
    "SELECT json_build_object('a', 1, 2, NULL, 'b', 'c\"')::text, current_schema(), current_user",
]


@pytest.mark.parametrize("sql", GRAFANA + OTHERS, ids=range(len(GRAFANA + OTHERS)))
def test_statements(connection, postgres, sql):
    with postgres.connect() as oracle:
        oracle.execute("SET TimeZone = 'UTC'")
        ours, theirs = connection.execute(sql), oracle.execute(sql)
        assert [it.name for it in ours.description] == [it.name for it in theirs.description]
        assert ours.fetchall() == theirs.fetchall()


def test_grafana_reads_the_version(connection):
    sql = "SELECT current_setting('server_version_num')::int/100 as version"
    assert connection.execute(sql).fetchall() == [(1600,)]


def test_odd_names_come_back(start, tmp_path):
    (tmp_path / 'My "Table".csv').write_text("First Name,order\nAnn,3\n")
    (tmp_path / "broken.parquet").write_text("no")
    server = start(tmp_path)
    assert psql(server, r'\d "My ""Table"""', "-At").startswith("First Name|text|||\norder|bigint|")
    engine = sqlalchemy.create_engine(server.url("postgresql+psycopg"))
    assert sqlalchemy.inspect(engine).get_table_names() == ["broken", 'My "Table"']
    frame = pandas.read_sql_table('My "Table"', engine, schema="public")
    assert frame.to_dict("records") == [{"First Name": "Ann", "order": 3}]
    engine.dispose()
