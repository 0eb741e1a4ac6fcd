"""Searches and functions on compressed dictionaries with trigrams agree with DuckDB."""

import random

import pytest
from command import BITSIFT, bitsift
from oracle import SEED
from sql_check import check, expect
from sql_data import save, seeded
from sql_session import Session

ROWS = 60_000
# With letters whose other case is longer, or is ASCII, or is shared with a third letter.
WORDS = ["Google", "google", "GOOGLE", "goose", "100%", "a_b", "a.b", "x\\y", "shop", "cart"]
WORDS += ["Straße", "STRAẞE", "Москва", "москва", "ПОГОДА", "İstanbul", "istanbul", "ıslak", "ΟΔΟΣ"]
WORDS += ["οδος", "ſecret", "3µm", "東京都", "🙂ok", "\u212aelvin", "kelvin", "line\nbreak"]


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder, connection = tmp_path_factory.mktemp("pages"), seeded(SEED)
    connection.execute("SET VARIABLE words = $1", [WORDS])
    connection.execute(f"""CREATE TABLE pages AS SELECT n, below(n, 'site', 50) AS site,
        CASE below(p, 'kind', 40) WHEN 0 THEN NULL WHEN 1 THEN '' WHEN 2 THEN left(md5(p::TEXT), 2)
        ELSE concat('https://site', below(p, 'host', 300), '.example/',
            if(below(p, 'rare', 9) = 0,
                getvariable('words')[1 + below(p, 'word', {len(WORDS)})], 'item'),
            if(below(p, 'ends', 4) > 0, '/' || md5(p::TEXT), ''),
            repeat('long tail ', if(below(p, 'long', 2000) = 0, 500, 0))) END AS url
        FROM (SELECT n, below(n, 'page', {ROWS // 3}) AS p FROM range({ROWS}) t(n))""")
    index, cuts = folder / "pages.sift", [0, 45_000, ROWS - 50, ROWS]
    for start, end in zip(cuts, cuts[1:], strict=False):
        save(connection, folder, {start: f"FROM pages WHERE n >= {start} AND n < {end}"})
        part = folder / f"{start}.parquet"
        bitsift(*(["append", index, part] if start else ["index", part, "-o", index]))
    delete = "DELETE FROM pages WHERE n % 13 = 5"
    connection.execute(delete)
    bitsift("query", index, delete)
    with Session(BITSIFT, folder) as session:
        yield connection, session


def agree(pages, sql):
    check(pages[0], sql, pages[1].ask(sql), expect(pages[0], sql))


def agree_where(pages, condition):
    agree(pages, f"SELECT count(*), sum(n) FROM pages WHERE {condition}")
    agree(pages, f"SELECT count(*), sum(n) FROM pages WHERE NOT ({condition})")


def needles(connection, seed):
    """The words, and pieces of stored texts from anywhere in them."""
    rng = random.Random(seed + SEED)
    texts = connection.sql("SELECT url FROM pages WHERE length(url) > 9 ORDER BY n").fetchall()
    for (text,) in rng.sample(texts, 25):
        start = rng.randrange(len(text) - 2)
        yield text[start : start + rng.randrange(1, 12)]
    yield from WORDS


@pytest.mark.parametrize(
    "test",
    [
        "url LIKE '%{}%'",
        "url ILIKE '%{}%'",
        "url LIKE 'https://site1%{}%a_'",
        "url LIKE '%.example%{}%/%'",
        "contains(url, '{}')",
        "ends_with(url, '{}')",
        "lower(url) LIKE '%' || lower('{}') || '%'",
        "upper(url) LIKE '%' || upper('{}') || '%'",
        "lower(url) LIKE '%{}%'",
        "strpos(url, '{}') > 0",
        "instr(lower(url), '{}') BETWEEN 20 AND 26",
        "regexp_matches(url, '{}', 'li')",
        "(contains(url, '{}') OR url LIKE '%cart%') = true",
        "url LIKE '%{}%' AND site = 7 AND n < 900",
    ],
)
def test_a_substring(pages, test):
    for needle in needles(pages[0], len(test)):
        agree_where(pages, test.format(needle))


@pytest.mark.parametrize(
    "pattern",
    [
        "goo(gle|se)",
        "(Google|Москва|x)/",
        "go+gle",
        "go{2}gle",
        "(goo)?gle/",
        "(abc)*example",
        "e/(shop|)/?[0-9a-f]",
        r"site1[0-4]\.example/cart$",
        r"\bshop\b/ab",
        "(?i)straße|погода",
        "line.break",
        "(?s)line.break",
        "^..$",
        "",
    ],
)
def test_a_regular_expression(pages, pattern):
    agree_where(pages, f"regexp_matches(url, '{pattern}')")
    agree_where(pages, f"regexp_full_match(url, '.*(?:{pattern}).*')")


def test_a_rare_substring_reads_little_of_the_dictionary(pages):
    def bytes_read(needle):
        sql = f"EXPLAIN ANALYZE SELECT count(*) FROM pages WHERE url ILIKE '%{needle}%'"
        return int(pages[1].ask(sql).rows[-1][0].rsplit(" ", 1)[1])

    assert 10 * bytes_read("nowhere") < bytes_read("zz")


@pytest.mark.parametrize("rows", ["true", "site = 3", "n < 2000"])
@pytest.mark.parametrize(
    "query",
    [
        "SELECT site, sum(strlen(url)), max(length(url)), min(url) FROM pages {} GROUP BY 1",
        r"""SELECT regexp_replace(url, '^https?://(?:www\.)?([^/]+)/.*$', '\1') AS host, count(*),
            max(url) FROM pages {} GROUP BY 1""",
        r"SELECT regexp_extract(url, 'example/(\w+)', 1) AS k, count(*) FROM pages {} GROUP BY 1",
        "SELECT coalesce(split_part(url, '/', 4), 'none') AS k, sum(n) FROM pages {} GROUP BY 1",
        "SELECT count(*) FROM (FROM pages {}) WHERE length(url) > site + 20",
        "SELECT n, right(url, site - 9) r, substr(url, site - 20, 7) s FROM pages {} AND n % 9 = 0",
        "SELECT k, count(*) FROM pages, (VALUES ('%ква%/%'), ('h%a'), ('%'), ('%_ok%'), ('')) v(k)"
        " {} AND url LIKE k GROUP BY 1",
        "SELECT n, url, upper(url) AS u FROM pages {} ORDER BY url DESC, n LIMIT 3000",
    ],
)
def test_functions_of_texts(pages, query, rows):
    agree(pages, query.format(f"WHERE {rows}"))


@pytest.mark.parametrize("options", ["", "g", "s"])
@pytest.mark.parametrize(
    "pattern",
    [r"^\w+://([^/]+)/.*$", r"(line|e).*$", r"(\d+?).*", r"/(i|l)\w*.*?$", r"(x*).*", "(k)?e*"],
)
def test_groups_of_a_regular_expression(pages, pattern, options):
    replaced = rf"regexp_replace(url, '{pattern}', '<\1$\0>', '{options}')"
    extracted = f"regexp_extract(url, '{pattern}', 0, '{options.strip('g')}')"
    rows = "FROM pages WHERE length(url) < 99 AND (n < 500 OR url LIKE '%break%')"
    agree(pages, f"SELECT n, {replaced} AS replaced, {extracted} AS extracted {rows}")
