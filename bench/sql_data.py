"""The tables of the SQL suites. Each function fills a folder with Parquet files."""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import duckdb
import table_data

NATIONS = {
    "AFRICA": ["ALGERIA", "ETHIOPIA", "KENYA", "MOROCCO", "MOZAMBIQUE"],
    "AMERICA": ["ARGENTINA", "BRAZIL", "CANADA", "PERU", "UNITED STATES"],
    "ASIA": ["CHINA", "INDIA", "INDONESIA", "JAPAN", "VIETNAM"],
    "EUROPE": ["FRANCE", "GERMANY", "ROMANIA", "RUSSIA", "UNITED KINGDOM"],
    "MIDDLE EAST": ["EGYPT", "IRAN", "IRAQ", "JORDAN", "SAUDI ARABIA"],
}


def connect(database: Path | str = ":memory:") -> duckdb.DuckDBPyConnection:
    return duckdb.connect(database).execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")


def seeded(seed: int) -> duckdb.DuckDBPyConnection:
    """Its draws are hashes of a number and a label, so threads do not change them."""
    return connect().execute(f"""
        CREATE MACRO bits(n, label) AS (hash(xor(hash(n), hash(label || {seed}))) >> 1)::BIGINT;
        CREATE MACRO below(n, label, bound) AS (bits(n, label) % bound)::INTEGER;
        CREATE MACRO fraction(n, label) AS bits(n, label) / 2 ** 63;
        CREATE MACRO skewed(n, label, bound) AS floor(bound * fraction(n, label) ** 4)::INTEGER;
        CREATE MACRO zipf(n, label, bound) AS floor(bound ** fraction(n, label))::INTEGER;
        CREATE MACRO one_of(n, label, items) AS items[1 + below(n, label, len(items))];
    """)


def save(connection: duckdb.DuckDBPyConnection, folder: Path, tables: dict[str, str]) -> None:
    for name, sql in tables.items():
        connection.sql(sql).write_parquet(str(folder / f"{name}.parquet"))


def generate(folder: Path, scale: float, program: str, *arguments: str) -> None:
    options = ["parquet", f"--scale-factor={scale}", f"--output-dir={folder}", "--quiet"]
    subprocess.run([Path(sys.executable).with_name(program), *arguments, *options], check=True)


def tpch(folder: Path, scale: float) -> None:
    generate(folder, scale, "tpchgen-cli")


def tpcds(folder: Path, scale: float) -> None:
    generate(folder, scale, "tpcgen-cli", "tpcds")
    (folder / "dbgen_version.parquet").unlink()
    if scale < 1:
        # This table has two million rows at any scale. A small one keeps those that others name.
        whole = (folder / "customer_demographics.parquet").rename(folder / "whole")
        named = f"""SELECT unnest([*COLUMNS('_cdemo_sk$')])
            FROM read_parquet('{folder}/*.parquet', union_by_name = true)"""
        kept = f"FROM read_parquet('{whole}') WHERE cd_demo_sk IN ({named}) ORDER BY cd_demo_sk"
        connection = connect()
        connection.sql(kept).create("kept")
        save(connection, folder, {"customer_demographics": "FROM kept"})
        whole.unlink()


def ssb(folder: Path, scale: float, seed: int) -> None:
    """The Star Schema Benchmark, with the columns that its paper gives."""
    customers, parts = int(30_000 * scale), int(200_000 * min(scale, 2))
    # With fewer suppliers, most cities would have none.
    suppliers = max(int(2_000 * scale), 1_000)
    nations = [nation for region in NATIONS.values() for nation in region]

    def party(prefix: str, key: str, title: str, rows: int, more: str = "") -> str:
        return f"""SELECT n::INTEGER AS {prefix}_{key}, printf('{title}#%09d', n) AS {prefix}_name,
            hex(bits(n, '{title} address')) AS {prefix}_address,
            rpad({nations}[place + 1], 9, ' ') || below(n, '{title} city', 10) AS {prefix}_city,
            {nations}[place + 1] AS {prefix}_nation,
            {list(NATIONS)}[place // 5 + 1] AS {prefix}_region,
            printf('%d-%010d', place + 10, below(n, 'phone', 1000000000)) AS {prefix}_phone {more}
            FROM (SELECT n, below(n, '{title}', 25) AS place FROM range(1, {rows + 1}) t(n))"""

    segments = ["AUTOMOBILE", "BUILDING", "FURNITURE", "HOUSEHOLD", "MACHINERY"]
    colours = ["almond", "azure", "coral", "ivory", "khaki", "linen", "olive", "plum", "tan"]
    priorities = ["1-URGENT", "2-HIGH", "3-MEDIUM", "4-NOT SPECI", "5-LOW"]
    modes = ["AIR", "FOB", "MAIL", "RAIL", "REG AIR", "SHIP", "TRUCK"]
    segment = f", one_of(n, 'segment', {segments}) AS c_mktsegment"
    tables = {
        "customer": party("c", "custkey", "Customer", customers, segment),
        "supplier": party("s", "suppkey", "Supplier", suppliers),
        "part": f"""SELECT n::INTEGER AS p_partkey,
            one_of(n, 'name', {colours}) || ' ' || one_of(n, 'surname', {colours}) AS p_name,
            'MFGR#' || (1 + below(n, 'maker', 5)) AS p_mfgr,
            p_mfgr || (1 + below(n, 'category', 5)) AS p_category,
            p_category || (1 + below(n, 'brand', 40)) AS p_brand1,
            one_of(n, 'colour', {colours}) AS p_color, 'TYPE ' || below(n, 'type', 150) AS p_type,
            1 + below(n, 'size', 50) AS p_size, 'BOX ' || below(n, 'box', 40) AS p_container
            FROM range(1, {parts + 1}) t(n)""",
        "dates": """SELECT date_key(d) AS d_datekey, strftime(d, '%B %-d, %Y') AS d_date,
            dayname(d) AS d_dayofweek, monthname(d) AS d_month, year(d)::INTEGER AS d_year,
            date_key(d) // 100 AS d_yearmonthnum, strftime(d, '%b%Y') AS d_yearmonth,
            isodow(d) AS d_daynuminweek, day(d) AS d_daynuminmonth, dayofyear(d) AS d_daynuminyear,
            month(d) AS d_monthnuminyear, (dayofyear(d) // 7 + 1)::INTEGER AS d_weeknuminyear,
            ['Winter', 'Spring', 'Summer', 'Fall'][quarter(d)] AS d_sellingseason,
            isodow(d) = 7 AS d_lastdayinweekfl, d = last_day(d) AS d_lastdayinmonthfl,
            dayofyear(d) % 36 = 1 AS d_holidayfl, isodow(d) < 6 AS d_weekdayfl
            FROM (SELECT DATE '1992-01-01' + n::INTEGER AS d FROM range(2557) t(n))""",
        "lineorder": f"""SELECT o::INTEGER AS lo_orderkey, (n % 7 + 1)::INTEGER AS lo_linenumber,
            1 + below(o, 'customer', {customers}) AS lo_custkey,
            1 + below(n, 'part', {parts}) AS lo_partkey,
            1 + below(n, 'supplier', {suppliers}) AS lo_suppkey, date_key(d) AS lo_orderdate,
            one_of(o, 'priority', {priorities}) AS lo_orderpriority, 0 AS lo_shippriority,
            1 + below(n, 'quantity', 50) AS lo_quantity,
            lo_quantity * price(lo_partkey) AS lo_extendedprice,
            100000 + below(o, 'total', 40000000) AS lo_ordtotalprice,
            below(n, 'discount', 11) AS lo_discount,
            lo_extendedprice * (100 - lo_discount) // 100 AS lo_revenue,
            6 * price(lo_partkey) // 10 AS lo_supplycost, below(n, 'tax', 9) AS lo_tax,
            date_key(d + 30 + below(n, 'commit', 61)) AS lo_commitdate,
            one_of(n, 'mode', {modes}) AS lo_shipmode
            FROM (SELECT n, n // 7 + 1 AS o, DATE '1992-01-01' + below(o, 'date', 2406) AS d
                FROM range({7 * int(1_500_000 * scale)}) t(n))
            WHERE n % 7 <= below(o, 'lines', 7)""",
    }
    connection = seeded(seed).execute("""
        CREATE MACRO date_key(d) AS (year(d) * 10000 + month(d) * 100 + day(d))::INTEGER;
        CREATE MACRO price(part) AS 90000 + part // 10 % 20001 + 100 * (part % 1000);
    """)
    save(connection, folder, tables)


def ssb_flat(folder: Path, star: Path) -> None:
    """The facts in their order, with the 13 other columns that the queries ask for."""
    flat = f"""SELECT facts.*, d_year, d_yearmonthnum, d_yearmonth, d_weeknuminyear, c_city,
        c_nation, c_region, s_city, s_nation, s_region, p_mfgr, p_category, p_brand1
        FROM '{star}/lineorder.parquet' facts
        JOIN '{star}/dates.parquet' ON lo_orderdate = d_datekey
        JOIN '{star}/customer.parquet' ON lo_custkey = c_custkey
        JOIN '{star}/supplier.parquet' ON lo_suppkey = s_suppkey
        JOIN '{star}/part.parquet' ON lo_partkey = p_partkey
        ORDER BY lo_orderkey, lo_linenumber"""
    save(connect(), folder, {"flat": flat})


def hits(folder: Path, rows: int, seed: int) -> None:
    """Stands in for ClickBench's table, with the 25 columns and the ids that its queries name."""
    words = "новости погода купить фото видео смотреть онлайн цена отзывы москва работа игры дом"
    widths, heights = [1024, 1280, 1366, 1440, 1638, 1920], [600, 720, 768, 900, 1080]
    connection = seeded(seed).execute(f"""
        CREATE MACRO word(n, label) AS one_of(n, label, {words.split()});
        CREATE MACRO chance(n, label, share) AS fraction(n, label) < share;
        CREATE MACRO address(n, label) AS
            one_of(n, 'scheme', ['http://', 'https://', 'http://www.'])
            || 'site' || zipf(n, label, 20000) || '.example/catalog/' || below(n, 'shelf', 500)
            || '/item-' || hex(bits(n, label)) || '?session=' || hex(bits(n, 'session'))
            || '&page=' || n;
    """)
    draws = f"""SELECT n, skewed(n, 'user', {rows // 6}) AS visitor,
        skewed(n, 'page', {rows // 5}) AS page, skewed(n, 'source', {rows // 6}) AS source,
        skewed(n, 'phrase', {rows // 12}) AS phrase, chance(n, 'searched', 0.13) AS searched,
        chance(visitor, 'mobile', 0.06) AS mobile,
        TIMESTAMP '2013-07-01' + to_seconds(below(n, 'time', 31 * 86400)) AS moment
        FROM range({rows}) t(n)"""
    table = f"""SELECT bits(n, 'watch') AS WatchID,
        if(chance(n, 'counter 62', 0.01), 62, 100 + zipf(visitor, 'counter', 5000)) AS CounterID,
        moment::DATE AS EventDate, moment AS EventTime,
        if(visitor = 1000, 435090932899640449, bits(visitor, 'user id')) AS UserID,
        below(visitor, 'address', 2147483647) AS ClientIP,
        zipf(visitor, 'region', 5000) AS RegionID,
        address(page, 'page') || if(chance(n, 'google', 0.0002), '&from=google', '') AS URL,
        if(page = 0, 2868770270353813622, bits(URL, 'hash')) AS URLHash,
        if(chance(n, 'direct', 0.2), '', address(source, 'source')) AS Referer,
        if(source = 0, 3594120000172545465, bits(Referer, 'hash')) AS RefererHash,
        concat_ws(' ', word(page // 2, 'a'), word(page // 2, 'b'), word(page // 2, 'c'),
            if(chance(page // 2, 'Google', 0.002), 'Google', '—'), 'страница', page // 2) AS Title,
        if(searched, concat_ws(' ', word(phrase, 'd'), word(phrase, 'e'), phrase), '')
            AS SearchPhrase,
        if(searched, zipf(n, 'engine', 90), 0)::SMALLINT AS SearchEngineID,
        if(chance(n, 'advert', 0.006), zipf(n, 'advertiser', 20), 0)::SMALLINT AS AdvEngineID,
        (zipf(n, 'traffic', 11) - 2)::SMALLINT AS TraficSourceID,
        if(mobile, zipf(visitor, 'phone', 40), 0)::SMALLINT AS MobilePhone,
        if(mobile, 'Model ' || zipf(visitor, 'model', 160), '') AS MobilePhoneModel,
        one_of(visitor, 'screen', {widths})::SMALLINT AS ResolutionWidth,
        (ResolutionWidth - skewed(visitor, 'width', 600))::SMALLINT AS WindowClientWidth,
        (one_of(visitor, 'tall', {heights}) - skewed(visitor, 'height', 300))::SMALLINT
            AS WindowClientHeight,
        chance(n, 'refresh', 0.07)::SMALLINT AS IsRefresh,
        chance(n, 'link', 0.07)::SMALLINT AS IsLink,
        chance(n, 'download', 0.01)::SMALLINT AS IsDownload,
        chance(n, 'uncounted', 0.05)::SMALLINT AS DontCountHits
        FROM ({draws}) ORDER BY CounterID, EventDate, UserID, EventTime, WatchID"""
    save(connection, folder, {"hits": table})


def events(folder: Path, rows: int, seed: int) -> None:
    """The table suite's events. A smaller table has fewer users, so that they still come back."""
    _, parquet = table_data.events(rows, seed)
    step = max(20_000_000 // rows, 1)
    table = f"SELECT * REPLACE (user_id // {step} * {step} AS user_id) FROM '{parquet}'"
    save(connect(), folder, {"events": table})


def flights(folder: Path, source: Path) -> None:
    """The five tables of nycflights13."""
    with (
        tempfile.TemporaryDirectory() as unzipped,
        zipfile.ZipFile(source / "flights.csv.zip") as z,
    ):
        files = [Path(z.extract("flights.csv", unzipped)), *source.glob("*.csv.gz")]
        read = "FROM read_csv('{}', nullstr = 'NA', sample_size = -1)"
        save(connect(), folder, {it.name.split(".")[0]: read.format(it) for it in files})
