"""The values at which functions go wrong, and every function with the kinds that it takes."""


def texts(*values):
    return ["'" + value.replace("'", "''") + "'" for value in values]


def typed(name, values):
    """`values` is a list, or a text with `;` between them."""
    values = [it.strip() for it in values.split(";")] if isinstance(values, str) else values
    return [f"{text}::{name}" for text in texts(*values)] + [f"NULL::{name}"]


def lists(name, *values):
    return [f"[{elements}]::{name}[]" for elements in values] + [f"NULL::{name}[]"]


NUMBER_SPELLINGS = """0|-0|+7|007| 12 |\t12\n|1_000|1__0|_1|1_|1_000.5_5|1_.5|1._5|1e1_0|0x1F
|0X1f|-0x1F|+0x1F|0x|0x_1|0x1_F|0xFFFFFFFFFFFFFFFF|0x7FFFFFFFFFFFFFFF|0b101|0B1_1|0b2|0o17|1.5
|2.5|-2.5|.5|-.5|5.|.|-|1.49999|1e2|1E+2|1.5e1|15e-1|25e-1|1e|e1|1e-400|1e400|1e19|1 000|1,000
|1,5|1'000|1 2|−5|１|1f|1d|$1|inf|-Infinity|+inf|infinit|nan|-NaN|9223372036854775807
|9223372036854775808|-9223372036854775808||-9223372036854775809|18446744073709551615
|18446744073709551616|127|128|-129|255|256|32768|2147483648|9223372036854775807.5|0.005|0.015
|999.995|123456789012345678901234567890123456789|true|- 1|--1|+-1|3.4028235e38|3.5e38|1e-46|0.1
|1e38|00.5|\u00a012|-0.4|4294967295|4294967296"""
BOOLEAN_SPELLINGS = "true|TRUE|t|T|false|f|yes|Y|no|n|on|off|1|0|2|01| true|true |tru|1.0|"
DATE_SPELLINGS = r"""2024-01-05|2024-1-5|2024/01/05|2024 01 05|2024\01\05|2024.01.05|2024-01/05
|20240105| 2024-01-05 |24-01-05|5-1-2|999-01-01|0001-01-01|0000-01-01|-0001-01-01|-2024-02-29
|10000-01-01|002024-01-05|294246-12-31|0001-01-01 (BC)|0044-03-15 (bc)|0044-03-15 BC
|0044-03-15 (BC) 10:00:00|2024-02-29|2023-02-29|2024-13-01|2024-00-10|2024-01-32|2024-01-055
|2024-01|2024|05/01/2024|5 Jan 2024|2024-Jan-05|epoch|EPOCH|infinity|-infinity|+infinity|Inf
|-inf|now|today||2024-01-05x|2024-01-05 x|2024-01-05T|2024-01-05Z"""
TIME_SPELLINGS = """10|10:|10:30|10:3|1:2:3|10:30:|10:30:15.|10:30:15.5|10:30:15,5
|10:30:15.123456|24:00|24:00:00|24:00:01|24:00:00.000|25:00:00|23:60:00|23:59:60|010:30:00
|10:30:15 |10:30 PM|10:30:15 am|103015|10:30:15Z|10:30:15z|10:30Z|10:30+02|10:30:15+02
|10:30:15+2|10:30:15-0830|10:30:15+05:30|10:30:15+05:30:15|10:30:15 +02|10:30:15 +02:00
|10:30:15+24|10:30:15+99:99|10:30:15 UTC|10:30:15 utc|10:30:15 GMT|10:30:15 CET|10:30:15 EST
|10:30:15 Europe/Oslo|10:30:15 america/new_york|10:30:15 Asia/Kolkata |10:30:15 Etc/GMT+5
|10:30:15 Mars/Base|10:30:15 UTC+2|10:30:15 Z|10:30:15+02 UTC|10:30:15.5+02|24:00:00+02
|10:30:15 x y|10:30 Europe/Oslo"""
ZONED_SPELLINGS = """2024-03-31 02:30:00 Europe/Oslo|2024-10-27 02:30:00 Europe/Oslo
|2024-07-01 12:00:00 Europe/Oslo|2200-07-01 12:00:00 Europe/Oslo|2024-01-05T10:30:15Z
|2024-01-05t10:30:15|2024-01-05  10:30:15|2024-01-05_10:30:15|2024-01-05, 10:30:15"""
INTERVAL_SPELLINGS = """1 day|1 DAYS|1day|1 d|36 hours|1.5 hours|1.5 days|1.5 weeks|1.5 months
|1.3 years|0.5 quarter|1.5 decades|2 centuries|1 millennium|90min|90 m|3 mons|1 y 2 mon|10 s
|10 secs|1.25 seconds|5 ms|5 msec|5 us|5 usecs|1.5 microseconds|-1 day|+1 day|- 1 day
|1 day -2 hours|1 day ago|1 day 2 hours ago|@ 1 day|02:30:00|2:30|-02:30:00|100:00:00.5
|1 day 02:30:00|1 day -02:30:00|02:30:00 ago|02:30:00 1 day|1:60:00|10|1.5|1 day 10|day||1 dow
|1 day, 2 hours|1 day 1 day|P1D|PT1H30M|P1Y2M3DT4H5M6.5S|P2W|1e2 days|1_0 days|.5 days|1. days
|1 fortnight|-1.5 days"""
FORMATTED_SPELLINGS = """2024-01-05| 2024-1-5 |24-01-05|2024-02-30|20240105|12024-01-05|05/01/24
|5/1/69|5 Jan 2024|5  JAN 2024|5Jan 2024|January 5, 2024|Fri 5 Jan 2024|2024-01-05 10:30:15
|2024-01-05 24:00:00|2024-01-05 10:30:60|2024-01-05 10:30:15.5|2024-01-05 10:30:15.1234567
|12:30 am|12:30 PM|1:30 pm|13:30 PM|0:30 AM|2024-01-05 10:30+02|2024-01-05 10:30-0530
|2024-01-05 10:30+05:30:15|2024-01-05 10:30+2|2024-01-05 10:30Z|2024-10-27 02:30 Europe/Oslo
|2024-01-05 10:30 utc|2024-01-05 10:30 Mars|2024 366|2023 366|2020 53 7|2021 53 1|2021 1 1
|infinity|-Infinity|epoch|日本|"""


def spellings(listed):
    return listed.replace("\n|", "|").split("|")


# Each is a column of a table, and also a constant.
VALUES = {
    "int": typed("BIGINT", "0; 1; -1; 5; -15; 25; 9223372036854775807; -9223372036854775808"),
    "unsigned": typed("UBIGINT", "0; 5; 18446744073709551615"),
    "few": typed("BIGINT", "-9; -2; -1; 0; 1; 2; 3; 40"),
    "decimal": typed("DECIMAL(18,3)", "0; 0.5; -0.5; 1.005; 2.675; -2.5; 15; 999999999999999.999"),
    "wide": typed("DECIMAL(38,10)", "0.0000000005; -12.5; 1234567890123456789012345678.0123456789"),
    "double": typed(
        "DOUBLE",
        "0; -0.0; 0.5; -0.5; 1.5; 2.5; -2.5; 2.675; 1.005; 0.285; 0.49999999999999994; -8; 25;"
        "1e15; 1e16; 1e-5; 123456.789; 4503599627370497; 9223372036854775808; 1e308; 5e-324; inf;"
        "-inf; nan",
    ),
    "thousandth": typed("DOUBLE", [f"{n * 5 / 1000}" for n in range(-400, 4000)]),
    "real": typed("REAL", "0; 0.1; 2.5; -2.675; 1.005; 16777216; 1e20; 3e38; inf; nan"),
    "bool": typed("BOOLEAN", "true; false"),
    "text": typed(
        "VARCHAR", ["", " ", "a", "Ab,c,,d", " \ta b\n", "İıßǅﬁΣς", "e\u0301🇳🇴日本", "%_\\", "aaa"]
    ),
    "date": typed(
        "DATE",
        "1970-01-01; 1969-12-31; 2024-02-29; 2023-01-31; 2021-01-03; 2024-12-30; 2000-12-31;"
        "0001-01-01; 0044-03-15 (BC); 9999-12-31; 12000-06-01; infinity; -infinity",
    ),
    "time": typed(
        "TIMESTAMP",
        "1970-01-01; 1969-12-31 23:59:59.5; 2024-02-29 12:00:00; 2023-01-31 13:05:09.123456;"
        "2021-01-03 23:59:59.999999; 1900-03-01 00:30:00; 0001-01-01; 0044-03-15 (BC) 01:00:00;"
        "9999-12-31 23:59:59; infinity; -infinity",
    ),
    "instant": typed("TIMESTAMPTZ", "2024-03-31 01:30:00+02; 1969-12-31 23:59:59.5+00; infinity"),
    # Around times at which the clocks of Oslo, St John's, Havana, Lord Howe and Apia changed.
    "shifting": typed(
        "TIMESTAMPTZ",
        "2024-03-30 01:30:00Z; 2024-03-31 00:59:59Z; 2024-03-31 01:00:00Z; 2024-10-26 00:30:00Z;"
        "2024-10-27 00:30:10Z; 2024-10-27 01:30:00Z; 2024-10-28 01:30:00Z; 2024-02-29 23:30:00Z;"
        "2006-10-29 02:30:30Z; 2006-10-29 03:00:00Z; 2024-03-10 14:00:00Z; 2024-11-03 04:30:00Z;"
        "2024-04-06 15:10:00Z; 2011-12-29 12:00:00Z; 2011-12-30 12:00:00Z; 1800-01-01 00:00:00Z;"
        "2500-07-01 12:00:00Z; -infinity",
    ),
    "local": typed(
        "TIMESTAMP",
        "2024-03-31 02:30:00; 2024-03-31 03:15:00; 2024-10-27 01:45:00; 2024-10-27 02:30:00;"
        "2024-03-10; 2024-11-03; 2011-12-30 12:00:00; 2024-03-01 00:30:00; 1800-01-01; infinity",
    ),
    "zone": typed(
        "VARCHAR", "UTC; europe/oslo; America/St_Johns; America/Havana; Pacific/Apia; UTC+2"
    ),
    "width": typed("INTERVAL", "15 minutes; 5 hours; 1 day; 7 days; 1 month; 5 months; 1 year"),
    "span": typed(
        "INTERVAL",
        "0 days; 36 hours; -36 hours; 1 day 12 hours; 1 day -1 hour; 90 minutes; 30 days; 1 month;"
        "-14 months; 1 year 2 months 45 days 25:01:02.5; 1500 milliseconds; -1 microsecond",
    ),
    "tags": lists("VARCHAR", "", "'a'", "'a', 'b', 'a'", "NULL", "'7', NULL", "'', 'NULL', 'x,y'"),
    "numbers": lists("BIGINT", "", "1, 2", "2, NULL", "-1"),
    "doubles": lists("DOUBLE", "", "0.1, 0.2, NULL", "'nan'::DOUBLE, 1, '-inf'::DOUBLE, 1"),
    "pattern": typed("VARCHAR", ["", "a", "a*", "^.", "(a)|(b)", r"\W", r"\b", ",+", "$"]),
    "number_spelling": typed("VARCHAR", spellings(NUMBER_SPELLINGS)),
    "boolean_spelling": typed("VARCHAR", spellings(BOOLEAN_SPELLINGS)),
    "moment_spelling": typed(
        "VARCHAR",
        spellings(DATE_SPELLINGS)
        + spellings(ZONED_SPELLINGS)
        + [f"2024-01-05 {time}" for time in spellings(TIME_SPELLINGS)],
    ),
    "formatted_spelling": typed("VARCHAR", spellings(FORMATTED_SPELLINGS)),
    "interval_spelling": typed("VARCHAR", spellings(INTERVAL_SPELLINGS)),
}

UNITS = "millennium century decade year quarter month week day hour minute second millisecond"
UNITS += " microsecond"
PARTS = f"{UNITS} dow isodow doy isoyear epoch era yearweek dayofmonth weekday weekofyear"
COUNTED = "millennia centuries decades years quarters months weeks days hours minutes"
INTEGER_TYPES = "TINYINT UTINYINT SMALLINT INT UINTEGER BIGINT UBIGINT HUGEINT"
# Each stands in the text of a form.
WORDS = {
    "NUMBER": ["{int}", "{unsigned}", "{decimal}", "{wide}", "{double}", "{real}"],
    "MOMENT": ["{date}", "{time}", "{instant}"],
    "OPERATOR": ["+", "-", "*", "/", "//", "%"],
    "COMPARISON": ["=", "<", ">=", "IS DISTINCT FROM"],
    "DIGITS": ["0", "1", "2", "-1", "15", "-20", "400", "NULL"],
    "UNIT": UNITS.split(),
    "PART": PARTS.split(),
    "NUMBER_TYPE": f"{INTEGER_TYPES} DECIMAL(5,2) DECIMAL(38,10) REAL DOUBLE".split(),
    "MOMENT_TYPE": ["DATE", "TIMESTAMP", "TIMESTAMPTZ"],
    "FORMAT": [f"%{it}" for it in "aAbBcdfgGHIjmMnpSTuUVwWxXyYzZ%"]
    + [f"%-{it}" for it in "dHIjmMSy"],
    "PATTERN": texts(
        *["", "a", "a*", "^", "(a)|(b)", r"\W", r"\pL+", r"(?i)Σ", r"\Q%_\E", "[[:upper:]]", "."],
        *[r"\bb", "a{2}", "a{,2}", "{", r"[\d-x]", "[a-c--]", "c$", r"\x61", r"\141", r"\z"],
    ),
    "READ_FORMAT": texts(
        *["%Y-%m-%d", "%Y%m%d", "%d/%m/%y", "%-d %b %Y", "%B %d, %Y", "%a %d %b %Y", "%c"],
        *["%x %X.%f", "%x %T.%g", "%I:%M %p", "%H:%M %p", "%x %H:%M%z", "%x %H:%M %Z"],
        *["%Y %j", "%G %V %u"],
    ),
    "COUNTED": COUNTED.split(),
    "ANGLE": ["sin", "cos", "tan", "asin", "acos", "atan", "degrees", "radians"],
    "OPTION": texts("", "i", "s", "l", "m"),
    "FRACTION": ["0", "0.1", "0.5", "0.999", "1"],
}

FORMS = """
{int} & {int}; {unsigned} | {unsigned}; ~ {int}; ~ {unsigned}; {int} << {few}; {int} >> {few}
{unsigned} >> {unsigned}; {few} ^ {few}
<NUMBER> <OPERATOR> <NUMBER>; <NUMBER> <COMPARISON> <NUMBER>; - <NUMBER>; + <NUMBER>
mod({int}, {few}); abs(<NUMBER>); sign(<NUMBER>); floor(<NUMBER>); ceil(<NUMBER>)
trunc(<NUMBER>); round(<NUMBER>); round(<NUMBER>, <DIGITS>); round({thousandth}, <DIGITS>)
round({thousandth}::REAL, 2); round({int} / 200, 2); round({double}, {few}::INT)
{thousandth}::DECIMAL(9,2); {thousandth}::REAL::DECIMAL(9,2); {thousandth}::BIGINT
sqrt(<NUMBER>); exp({double}); ln({double}); log({double}); log2({double}); log({double}, {few})
pow({double}, {double}); pow({int}, {few}); coalesce(<NUMBER>, <NUMBER>)
greatest(<NUMBER>, <NUMBER>); least({text}, {text}); nullif(<NUMBER>, <NUMBER>)
ifnull({date}, {time}); if({bool}, {few}, {decimal}); greatest({date}, {time})
greatest({span}, {span}); {bool} AND {bool}; {bool} OR {bool}; NOT {bool}; {bool} IS NOT TRUE
{bool} IS FALSE; {bool} IS UNKNOWN; {int} ISNULL; {int} NOTNULL; {int} NOT NULL
{few} + 1 ISNULL; {bool} = {few}; {bool} <COMPARISON> {bool}; {few} BETWEEN {few} AND {few}
{few} NOT IN ({few}, {decimal}); CASE {few} WHEN {decimal} THEN 1 ELSE 0 END
TRY_CAST(<NUMBER> AS <NUMBER_TYPE>); TRY_CAST({number_spelling} AS <NUMBER_TYPE>)
{bool}::<NUMBER_TYPE>; <NUMBER>::BOOLEAN; <NUMBER>::VARCHAR; <MOMENT>::VARCHAR; {span}::VARCHAR
{tags}::VARCHAR; {bool}::VARCHAR; TRY_CAST({boolean_spelling} AS BOOLEAN)
TRY_CAST({moment_spelling} AS <MOMENT_TYPE>); <MOMENT>::<MOMENT_TYPE>
TRY_CAST({interval_spelling} AS INTERVAL); {numbers}::VARCHAR[]; TRY_CAST({tags} AS BIGINT[])
lower({text}); upper({text}); length({text}); trim({text}); ltrim({text}); rtrim({text})
trim({text}, {text}); substring({text}, {few}); substring({text}, {few}, {few})
left({text}, {few}); right({text}, {few}); replace({text}, {text}, 'xy')
split_part({text}, {text}, {few}); split_part({text}, ',', {few}); strpos({text}, {text})
contains({text}, {text}); starts_with({text}, {text}); ends_with({text}, {text})
{text} || {text}; {text} || <NUMBER>; concat({text}, {double}, {bool}); concat({date}, {span})
{text} <COMPARISON> {text}; {text} LIKE {text}; {text} ILIKE {text}; {text} LIKE '_'
{text} ILIKE '%σ%'; {text} ILIKE '%ss%'; {text} ILIKE 'ii%'; {text} ILIKE '%Σσ'
{text} LIKE '!%!_%' ESCAPE '!'; regexp_matches({text}, <PATTERN>, <OPTION>)
regexp_full_match({text}, <PATTERN>); {text} ~ <PATTERN>; regexp_extract({text}, <PATTERN>)
regexp_extract({text}, '(a)|(b)', 2); regexp_extract({text}, 'a', 1)
regexp_replace({text}, <PATTERN>, '<\\0>'); regexp_replace({text}, <PATTERN>, '-', 'g')
regexp_replace({text}, '(a)', '\\2$1\\\\'); regexp_replace({text}, 'a', '\\n')
regexp_matches({text}, NULL); regexp_matches({text}, 'a\\Ba'); extract(<PART> FROM <MOMENT>)
<PART>(<MOMENT>); date_part('<PART>', {span}); date_trunc('<UNIT>', <MOMENT>)
date_trunc('<UNIT>', {span}); date_diff('<UNIT>', {time}, {time})
date_diff('<UNIT>', {date}, {date}); date_diff('day', <MOMENT>, <MOMENT>); dayname(<MOMENT>)
monthname(<MOMENT>); strftime(<MOMENT>, '<FORMAT>'); date(<MOMENT>)
<MOMENT> <COMPARISON> <MOMENT>; <MOMENT> - <MOMENT>; {date} + {few}::INT; {date} - {few}::INT
<MOMENT> + {span}; <MOMENT> - {span}; {span} + <MOMENT>; {time} + INTERVAL ({few}) <UNIT>
INTERVAL ({few}) <UNIT>; INTERVAL ({thousandth}) <UNIT>
extract(hour FROM INTERVAL ({few}) HOUR); {span} + {span}; {span} - {span}; - {span}
{span} * {few}; {span} * {decimal}; {span} / {few}; {span} / {decimal}
{span} <COMPARISON> {span}; {time} - {time} <COMPARISON> {span}
extract(day FROM {time} - {time}); len({tags}); {tags}[{few}]; list_contains({tags}, {text})
list_contains({numbers}, <NUMBER>); list_has_any({tags}, {tags}); list_has_all({tags}, {tags})
{tags} <COMPARISON> {tags}; [{double}, {few}]; [{text}, 'a']; [{time}]; [{span}]
{numbers} <COMPARISON> {numbers}; list_contains([{double}], {double})
<ANGLE>({double}); atan2({double}, {double}); cbrt({double}); pi() * {few}; isnan(<NUMBER>)
isinf(<NUMBER>); isfinite(<NUMBER>); isinf(<MOMENT>); isfinite(<MOMENT>); trunc(<NUMBER>, <DIGITS>)
trunc({thousandth}, 2); round_even(<NUMBER>, <DIGITS>); round_even({thousandth}, <DIGITS>)
gcd({int}, {int}); lcm({int}, {few}); xor({int}, {int}); xor({unsigned}, {int}); typeof(<NUMBER>)
typeof(<MOMENT>); typeof({tags}); typeof({span}); strlen({text}); lpad({text}, {few}::INT, {text})
rpad({text}, {few}::INT, {text}); repeat({text}, {few}); reverse({text})
concat_ws({text}, {text}, {few}); concat_ws('-', {tags}, {text}); translate({text}, {text}, {text})
string_split({text}, {text}); ascii({text}); unicode({text}); chr(abs({few}::INT) * 1000)
md5({text}); sha256({text}); levenshtein({text}, {text}); position({text} IN {text})
format('{}|{:>8}|{:*^7.2}', {text}, {text}, {text}); format('{1}{{}}{0}', {bool}, <NUMBER>)
format('{0:5}|{0:<5}|{0:+05d}|{0:,}|{0:x}|{0:b}', {int}); format('{}', <MOMENT>)
format('{0:.2f}|{0:,.1f}|{0:e}', {double}); format('{0:08.2f}|{0:+8.0f}', {decimal})
printf('%s|%5s|%-5.2s|%%', {text}, {text}, {text}); printf('%05d|%-+5i', {int}, {few})
printf('%X|%,d', {int}, {int}); printf('%f|%.1e', {double}, {decimal})
printf('%d %s', {bool}, {bool}); regexp_extract_all({text}, <PATTERN>)
regexp_extract_all({text}, '(a)|(b)', {few}::INT); regexp_split_to_array({text}, <PATTERN>)
regexp_split_to_array({text}, {pattern}); regexp_extract_all({text}, {pattern})
regexp_matches({text}, {pattern}, 'i'); regexp_full_match({text}, {pattern})
regexp_extract({text}, {pattern}); regexp_replace({text}, {pattern}, {text})
regexp_replace({text}, '(a)', '\\1' || {few}, 'g')
try_strptime({formatted_spelling}, <READ_FORMAT>); strptime({formatted_spelling}, '%Y-%m-%d')
try_strptime({formatted_spelling}, ['%d/%m/%y', '%Y-%m-%d', '%x %H:%M%z'])
make_date({few}, {few}, {few}); make_date({few}::INT); make_timestamp({int})
make_timestamp(2024, 2, 29, {few}, {few}, {decimal}); make_timestamptz({int})
make_timestamptz({few}, 3, 31, 2, 30, 1.5, {zone}); to_timestamp({double}); to_timestamp({few})
epoch_ms({int}); epoch_ms(<MOMENT>); epoch_us(<MOMENT>); epoch_ns(<MOMENT>); epoch_ms({span})
epoch_ns({span}); last_day(<MOMENT>); date_add(<MOMENT>, {span}); to_<COUNTED>({few}::INT)
to_seconds({thousandth}); to_milliseconds({decimal}); to_microseconds({few})
date_sub('<UNIT>', {time}, {time}); date_sub('<UNIT>', {date}, {date}); age({time}, {time})
date_sub('<UNIT>', {time}::TIMESTAMPTZ, {shifting}); age({date}, {date})
age({shifting}, {shifting}); {shifting} + {span}; {shifting} - {span}
time_bucket({width}, <MOMENT>); time_bucket(INTERVAL '1 day -1 hour', {time})
time_bucket({width}, {time}, {time}); time_bucket({width}, {date}, {date})
time_bucket({width}, <MOMENT>, {span}); time_bucket({width}, {shifting}, {zone})
timezone({zone}, {shifting}); timezone({zone}, {local}); timezone('Europe/Oslo', <MOMENT>)
array_to_string({tags}, '-'); array_to_string({numbers}, ''); list_string_agg({tags})
list_sort({tags}); list_sort({doubles}, 'DESC'); list_sort({numbers}, 'asc', 'nulls first')
list_sort(list_distinct({tags})); list_unique({doubles}); list_position({tags}, {text})
list_position({numbers}, {decimal}); list_slice({tags}, {few}, {few})
list_slice({text}, {few}, {few}); list_extract({text}, {few}); list_concat({tags}, {tags})
{numbers} || {doubles}; {numbers} || []; concat({tags}, {tags}); list_append({numbers}, {decimal})
list_sum({numbers}); list_sum({doubles}); list_avg({doubles}); list_avg([{decimal}, 1])
list_min({tags}); list_max({doubles}); contains({numbers}, {few}); range({few})
range({few}, {few}, {few}); generate_series({few}, {few}, {few}); generate_series({few}, {few})
generate_series(DATE '2024-01-31', DATE '2024-02-01' + {few}::INT, {width})
range(TIMESTAMP '2024-03-31', TIMESTAMP '2024-02-01', - {width})
"""

# Each runs on all values of its kind, and on all pairs of neighbours among them.
AGGREGATES = """
sum(<NUMBER>); avg(<NUMBER>); min(<NUMBER>); max(<NUMBER>); count(DISTINCT <NUMBER>)
sum(DISTINCT <NUMBER>); median(<NUMBER>); quantile_cont(<NUMBER>, <FRACTION>)
quantile_disc(<NUMBER>, <FRACTION>); var_pop({few}); stddev({decimal}); sum({bool})
count_if({bool}); bool_and({bool}); bool_or({bool}); min({text}); max({tags}); median({text})
min(<MOMENT>); median(<MOMENT>); quantile_disc(<MOMENT>, 0.5); avg({span}); max({span})
median({span}); count(DISTINCT {span})
"""

ZONES = ["Europe/Oslo", "America/Havana", "Australia/Lord_Howe"]
# These are computed in each of those zones.
ZONED = """
{shifting}::VARCHAR; {shifting}::DATE; {shifting}::TIMESTAMP; {local}::TIMESTAMPTZ
{local}::DATE::TIMESTAMPTZ; TRY_CAST({local}::VARCHAR AS TIMESTAMPTZ); [{shifting}]
[{local}]::TIMESTAMPTZ[]; {shifting} < {local}; {shifting} = {local}::DATE
{local} < TIMESTAMPTZ '2024-03-31 01:20:00Z'
{local} IN (TIMESTAMPTZ '2024-03-31 01:30:00Z', NULL); {shifting} >= '2024-10-27 02:30:00'
list_contains([{local}], TIMESTAMPTZ '2024-03-31 01:30:00Z'); extract(<PART> FROM {shifting})
date_trunc('<UNIT>', {shifting}); date_diff('<UNIT>', {shifting}, {shifting})
date_sub('<UNIT>', {shifting}, {shifting}); age({shifting}, {shifting}); {shifting} - {shifting}
{shifting} + {span}; {shifting} - {span}; {shifting} + {width}; {shifting} - {width}
strftime({shifting}, '%c %z %Z'); last_day({shifting}); time_bucket({width}, {shifting})
time_bucket({width}, {shifting}, INTERVAL 1 DAY); make_timestamptz(2024, 3, 31, {few}, 30, 0)
try_strptime({local}::VARCHAR, ['%c%z', '%c']); range({shifting}, {shifting}, INTERVAL 1000 YEAR)
generate_series(TIMESTAMPTZ '2024-03-29 02:30:00', TIMESTAMPTZ '2024-04-02', {width})
"""
