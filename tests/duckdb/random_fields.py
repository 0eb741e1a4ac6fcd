"""The table and the grammar of random_expressions.py, with nested fields, time zones and more
functions. The columns `code`, `wide` and `far` are for filters and for changes of type."""

from random_expressions import GRAMMAR as PLAIN
from random_expressions import ROWS

ZONES = ["UTC", "Europe/Oslo", "America/New_York", "Asia/Kolkata", "Australia/Lord_Howe"]
FIELDS = """http.method, http.status, http.ms, http.cached, who.id, who.since, who.geo.country,
    who.geo.city, who.roles, len(items), items[1].sku, items[-1].n"""


def select(start, end):
    """The rows with those ids, for a connection from `seeded`."""
    return f"""SELECT *,
        if(below(id, 'tz', 15) > 0, TIMESTAMPTZ '2024-03-09 00:00:00Z'
            + to_minutes(15 * below(id, 'minute', 300)
                + 1440 * one_of(id, 'change of clocks', [0, 21, 27, 100, 210, 231, 238])),
            NULL) AS tz,
        one_of(id, 'code', [200, 200, 404, 7, -1, NULL])::BIGINT AS code,
        nullif(skewed(id, 'wide', 3000000), 1)::BIGINT AS wide,
        (bits(id % 5000, 'far') - 4611686018427387904) * 2 AS far,
        if(below(id, 'http', 10) > 0, struct_pack(
            method := one_of(id, 'method', ['GET', 'PUT']),
            status := one_of(id, 'status', [200, 200, 404, 500, NULL])::BIGINT,
            ms := below(id, 'ms', 99) / 4,
            cached := below(id, 'cached', 3) = 0), NULL) AS http,
        struct_pack(
            id := below(id, 'who', 40)::BIGINT,
            since := DATE '2024-01-17' + below(id, 'since', 400),
            geo := if(below(id, 'geo', 10) > 0, struct_pack(
                country := one_of(id, 'country', ['DE', 'NO', 'BR']),
                city := one_of(id, 'city', ['Köln', 'a"b', NULL])), NULL),
            roles := ['a', 'dev', 'b'][1 + below(id, 'role', 3):below(id, 'roles', 4)]) AS who,
        [struct_pack(sku := 's' || (id + k) % 5, n := k) FOR k IN range(below(id, 'items', 3))]
            AS items
        FROM ({ROWS.format(numbers=f"{start}, {end}")})"""


# As in the plain grammar, the first line of each kind has no placeholders.
MORE = {
    "int": """http.status; who.id
        http['status']; (http->>'status')::BIGINT; len(items); items[{few}].n; len(who.roles)
        extract({part} FROM {instant}); extract({day_part} FROM {instant}); epoch_ms({instant})
        date_diff('{unit}', {instant}, {instant}); date_sub('{unit}', {time}, {time})
        ({int} & 12); xor({int}::BIGINT, small); ({int} >> 2); gcd({int}::BIGINT, 12)
        least({int}, {int}); if({bool}, {int}, {int}); strlen({text}); ascii({text})
        levenshtein({text}, 'ab'); list_position({tags}, 'b'); list_unique({tags})
        list_max(numbers); list_sum(numbers); yearweek({date})""",
    "decimal": """d
        trunc({decimal}); (- {decimal}); greatest({decimal}, {decimal}); nullif({decimal}, 0.5)""",
    "float": """http.ms
        trunc({float}); ceil({float}); greatest({float}, {float}); epoch({instant})""",
    "text": r"""http.method; who.geo.city
        who.geo.country; who['geo']['city']; (http->>'method'); (who->'geo'->>'country')
        json_extract_string(who, '$.geo.city'); items[{few}].sku; who.roles[{few}]
        {instant}::VARCHAR; strftime({instant}, '%c %z'); dayname({instant}); md5({text})
        reverse({text}); lpad({text}, 5, 'xy'); repeat({text}, 2); ltrim({text}, '/ a')
        translate({text}, 'ab', 'X'); concat_ws('-', {text}, {int}); nullif({text}, 'ab')
        least({text}, {text}); printf('%5s|%d', {text}, i); array_to_string({tags}, '+')
        list_min({tags})""",
    "date": """who.since
        CAST({instant} AS DATE); last_day({date}); greatest({date}, {date})
        make_date(2024, small + 1, 28); time_bucket(INTERVAL 7 DAY, {date})""",
    "time": """ts
        ({instant} AT TIME ZONE {zone}); CAST({instant} AS TIMESTAMP); least({time}, {time})
        time_bucket({width}, {time})""",
    "instant": """tz; tz; TIMESTAMPTZ '2024-10-27 01:30:00Z'
        date_trunc('{unit}', {instant}); ({instant} + {interval}); ({instant} - {interval})
        CAST({time} AS TIMESTAMPTZ); CAST({date} AS TIMESTAMPTZ); coalesce({instant}, {instant})
        timezone({zone}, {time}::TIMESTAMP); time_bucket({width}, {instant})
        time_bucket(INTERVAL 1 DAY, {instant}, {zone})""",
    "span": """(tz - TIMESTAMPTZ '2024-03-30 12:00:00Z')
        age({time}::TIMESTAMP, {time}::TIMESTAMP); to_minutes(i)""",
    "tags": """who.roles
        list_sort({tags}); list_sort(list_distinct({tags})); list_concat({tags}, {tags})
        list_append({tags}, {text}); list_slice({tags}, {few}, {few}); string_split({text}, '/')
        regexp_extract_all({text}, '[a-c]')""",
    "bool": """http.cached; (http.status >= 404); (who.geo.country = 'NO')
        ({instant} {is} {instant}); (tz {is} '2024-03-31 02:30:00'); (tz::DATE = '2024-10-27')
        (hour(tz) = 2); (date_trunc('day', tz) {is} '2024-03-31'); (tz {is} {time})
        (http IS NULL); (who.geo IS NOT NULL); ((http->>'status') = '500')
        (({int}, {text}) {is} ({int}, {text})); ({int} = ANY (numbers))
        (url LIKE '%/12_4%'); (url ILIKE '%blog/29%'); ({text} SIMILAR TO '[a-z ]*')""",
    "aggregate": """max(tz)
        min({instant}); count(DISTINCT {instant}); count_if({bool}); bool_and({bool})
        arg_max({text}, id); first({int} ORDER BY id DESC); count(DISTINCT ({int}, {text}))
        var_pop({int}); md5(string_agg({text}, '' ORDER BY id))""",
    "zone": "; ".join(f"'{it}'" for it in ZONES),
    "width": "INTERVAL 15 MINUTE; INTERVAL 5 HOUR; INTERVAL 1 DAY; INTERVAL 2 MONTH",
}


def merged(*texts):
    lines = [text.splitlines() for text in texts if text]
    return "\n".join(["; ".join(it[0] for it in lines), *(line for it in lines for line in it[1:])])


GRAMMAR = {kind: merged(PLAIN.get(kind), MORE.get(kind)) for kind in PLAIN | MORE}
