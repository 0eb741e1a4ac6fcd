"""Values of every type, as results and as parameters, against the bytes of PostgreSQL."""

import math
import struct
from random import Random

import pytest
from wire import BINARY, SYNC, TEXT, Wire, bind, describe, execute, parse, query

FLOATS = ["0", "-0.0", "1", "-1.5", "0.1", "NaN", "Infinity", "-Infinity", "0.0001", "0.00001"]
FLOATS += ["100000", "1000000", "1234567", "1e14", "1e15", "1.5e20", "1e-7"]
MOMENTS = ["2025-03-04 05:06:07", "2000-01-01 00:00:00", "1999-12-31 23:59:59.999999"]
MOMENTS += ["1969-12-31 23:59:59.5", "0001-01-01 00:00:00", "0044-03-15 (BC) 12:00:00.25"]
MOMENTS += ["12345-06-07 08:09:10", "1883-01-01 00:00:00", "infinity", "-infinity"]
NINES = "9" * 38
VALUES = {
    "boolean": ["true", "false"],
    "bigint": ["0", "-1", "9223372036854775807", "-9223372036854775808"],
    "ubigint": ["0", "10000", "9223372036854775808", "18446744073709551615"],
    "decimal(38,0)": ["0", "9999", "10000", "100000000", NINES, f"-{NINES}"],
    "decimal(10,2)": ["0", "0.01", "-0.5", "12.5", "10000", "-99999999.99"],
    "decimal(38,9)": ["0.000000001", "0.00001", "-1.000000001", f"{NINES[9:]}.{NINES[:9]}"],
    "decimal(38,37)": [f"0.{'0' * 36}1", f"-9.{NINES[1:]}"],
    "real": [*FLOATS, "3.4028235e38", "1e-45"],
    "double": [*FLOATS, "1.7976931348623157e308", "5e-324", "0.30000000000000004"],
    "text": ["", "a", "NULL", "null", " a b ", "it's", 'a"b', "a\\b", "{a,b}", "a\nb\t", "blå 🙂"],
    "date": [
        *["2025-03-04", "2000-01-01", "1999-12-31", "0001-01-01", "0001-12-31 (BC)"],
        *["4713-01-01 (BC)", "9999-12-31", "12345-06-07", "infinity", "-infinity"],
    ],
    "timestamp": MOMENTS,
    "timestamptz": [*MOMENTS, "2025-07-01 12:00:00+05:30", "2024-10-27 00:30:00+00"],
    "interval": [
        *["0 seconds", "1 day", "-1 day", "2 days", "1 month", "14 months", "-14 months"],
        *["1 year", "36 hours", "-1 microsecond", "1.5 seconds", "-1 month 3 days -4 hours"],
        *["1 year -3 days 4 hours 5 minutes", "-2 days 1 second", "1000000 hours"],
    ],
}
THEIR_NAMES = {"ubigint": "numeric", "double": "float8"}
ZONES = ["Europe/Berlin", "America/St_Johns", "Asia/Kolkata", "UTC+2"]
FORMATS = pytest.mark.parametrize("form", [TEXT, BINARY], ids=["text", "binary"])


@pytest.fixture
def wires(server, postgres):
    with Wire(server).log_in() as ours, Wire(postgres).log_in() as theirs:
        yield ours, theirs


def expressions(kind, name):
    """Each value of a kind and NULL, then lists of them, with the type under that name."""
    quoted = ["'" + it.replace("'", "''") + "'" for it in VALUES[kind]]
    values = [f"CAST({it} AS {name})" for it in [*quoted, "NULL"]]
    lists = [f"ARRAY[{', '.join(values)}]", f"ARRAY[{values[0]}]"]
    return values + lists + [f"CAST({it} AS {name}[])" for it in ("ARRAY[]", "NULL")]


def answer(wire, form, sql, *values, types=(), formats=()):
    """The type and the bytes of the one value, or the error."""
    bound = bind(*values, formats=formats, results=[form])
    replies = dict(wire.ask(parse(sql, types=types), bound, describe("P"), execute(), SYNC))
    return wire.error["M"] if "E" in replies else (replies["T"][0][1], replies["D"][0])


def their_answers(wire, form, kind):
    answers = [answer(wire, form, f"SELECT {it}") for it in expressions(kind, their_name(kind))]
    assert all(isinstance(it, tuple) for it in answers), answers
    return answers


def their_name(kind):
    return THEIR_NAMES.get(kind, kind)


@FORMATS
@pytest.mark.parametrize("kind", VALUES)
def test_results(wires, kind, form):
    ours = [answer(wires[0], form, f"SELECT {it}") for it in expressions(kind, kind)]
    assert ours == their_answers(wires[1], form, kind)


def echo(wire, form, sent):
    """What comes back, in the other format, for parameters in this one."""
    return [
        answer(wire, 1 - form, "SELECT $1", value, types=[oid], formats=[form])
        for oid, value in sent
    ]


@FORMATS
@pytest.mark.parametrize("kind", VALUES)
def test_parameters(wires, kind, form):
    sent = their_answers(wires[1], form, kind)
    assert echo(wires[0], form, sent) == echo(wires[1], form, sent)


@pytest.mark.parametrize("zone", ZONES)
def test_instants_are_shown_and_read_in_the_zone(wires, zone):
    for wire in wires:
        wire.rows(query(f"SET TimeZone = '{zone}'"))
    for form in (TEXT, BINARY):
        sent = their_answers(wires[1], form, "timestamptz")
        sent += [(1184, b"2025-07-01 12:00:00")] * (form == TEXT)
        assert echo(wires[0], form, sent) == echo(wires[1], form, sent)


def test_nanoseconds_are_cut_with_a_notice(connection):
    notices = []
    connection.add_notice_handler(lambda it: notices.append(it.message_primary))
    sql = "SELECT TIMESTAMP '1969-12-31 23:59:59.123456789'"
    for binary in (False, True):
        assert connection.execute(sql, binary=binary).fetchone()[0].microsecond == 123_456
    assert len(notices) == 2 and "nanoseconds" in notices[0]


def test_random_values_cross_between_the_formats(wires):
    rng = Random(1)

    def decimal():
        digits = str(rng.randrange(10 ** rng.randint(1, 37))) + "0" * rng.randint(0, 1)
        point = rng.randint(1, len(digits))
        return f"{rng.choice(['', '-'])}{digits[:point]}.{digits[point:]}".rstrip(".").encode()

    def signed(bits):
        return rng.choice([0, 1, -1]) * rng.getrandbits(rng.randint(1, bits))

    binary = [(1082, struct.pack("!i", signed(21))) for _ in range(100)]
    binary += [(1114, struct.pack("!q", signed(57))) for _ in range(100)]
    binary += [(1186, struct.pack("!qii", signed(50), signed(20), signed(17))) for _ in range(100)]
    texts = [(1700, decimal()) for _ in range(100)] + echo(wires[1], BINARY, binary)
    for form, sent in [(TEXT, texts), (BINARY, echo(wires[1], TEXT, texts))]:
        assert echo(wires[0], form, sent) == echo(wires[1], form, sent)


@pytest.mark.parametrize("oid, code", [(700, "!f"), (701, "!d")])
def test_the_text_of_a_random_float_reads_back_as_it(wires, oid, code):
    rng = Random(2)
    drawn = [rng.randbytes(struct.calcsize(code)) for _ in range(200)]
    sent = [(oid, it) for it in drawn if not math.isnan(*struct.unpack(code, it))]
    assert echo(wires[1], TEXT, echo(wires[0], BINARY, sent)) == sent


@pytest.mark.parametrize(
    "oid, form, value",
    [
        (16, TEXT, b"perhaps"),
        (20, TEXT, b"9223372036854775808"),
        (20, BINARY, b"\1"),
        (25, TEXT, b"\xff"),
        (25, BINARY, b"\xff"),
        (701, TEXT, b""),
        (1082, TEXT, b"2025-02-30"),
        (1186, BINARY, bytes(15)),
        (1700, TEXT, b"1.2.3"),
        (1700, BINARY, struct.pack("!hhHhh", 1, 0, 0, 0, 10000)),
        (1700, BINARY, struct.pack("!hhHh", 30000, 0, 0, 0)),
        (1016, TEXT, b"{1,2"),
        (1016, BINARY, struct.pack("!iiiii", 1, 0, 20, 2**31 - 1, 1)),
    ],
)
def test_a_bad_parameter_is_an_error(wires, oid, form, value):
    for wire in wires:
        assert isinstance(echo(wire, form, [(oid, value)])[0], str)
        assert wire.rows(query("SELECT 1")) == [[b"1"]]


@pytest.mark.parametrize(
    "oid, value", [(1700, b"1" * 39), (1700, b"1." + b"1" * 40), (1016, b"{{1,2},{3,4}}")]
)
def test_a_parameter_that_no_type_holds_is_not_rounded(wires, oid, value):
    binary = echo(wires[1], TEXT, [(oid, value)])
    for form, sent in [(TEXT, [(oid, value)]), (BINARY, binary)]:
        (ours,), (theirs,) = (echo(wire, form, sent) for wire in wires)
        assert isinstance(ours, str) or ours == theirs
