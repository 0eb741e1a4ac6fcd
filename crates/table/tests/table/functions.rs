//! The table of functions, and the calls that are refused. Their values are compared with DuckDB's
//! in `tests/duckdb`.

use bitsift_table::ScalarFunction;

use super::{assert_mentions, index, rows, try_cells};

#[test]
fn the_manual_has_each_function_as_the_table_does() {
    let manual = include_str!("../../../../docs/functions.md");
    let mut missing = Vec::new();
    for ScalarFunction { names, parameters, help, .. } in ScalarFunction::all() {
        let call = match (names[0], *parameters) {
            (name, _) if name.starts_with(char::is_alphabetic) => format!("{name}({parameters})"),
            (symbol, "a") => format!("{symbol}a"),
            (symbol, _) => format!("a {} b", symbol.replace('|', "\\|")),
        };
        let aliases: String = names[1..].iter().map(|alias| format!(", `{alias}`")).collect();
        let row = format!("| `{call}`{aliases} | {help} |");
        missing.extend((!manual.contains(&row)).then_some(row));
    }
    assert!(missing.is_empty(), "docs/functions.md lacks:\n{}", missing.join("\n"));
}

#[test]
fn no_two_functions_share_a_name() {
    let mut names: Vec<_> = ScalarFunction::all().flat_map(|function| function.names).collect();
    names.sort();
    assert_eq!(names.windows(2).find(|pair| pair[0] == pair[1]), None);
}

#[test]
fn any_arguments_give_a_value_or_an_error() {
    let index = index("n,s,ts\n-9223372036854775808,é{,2024-01-31 10:00:00+02\n3,,\n");
    let values = ["n", "s", "ts", "NULL", "'day'", "[n]", "1e308", "INTERVAL 1 MONTH"];
    let mut random = fastrand::Rng::with_seed(1);
    let mut answered = 0;
    for function in ScalarFunction::all() {
        for count in (0..=4).flat_map(|count| std::iter::repeat_n(count, 1 + 12 * count)) {
            let arguments: Vec<_> = (0..count).filter_map(|_| random.choice(values)).collect();
            let sql = format!("SELECT {}({}) FROM t", function.names[0], arguments.join(", "));
            answered += usize::from(try_cells(&index, &sql).is_ok());
        }
    }
    assert!(answered > 500, "{answered}");
}

#[test]
fn a_call_that_has_no_value_says_why() {
    let index = index("n,s\n2,(\n");
    let cases: &[(&str, &[&str])] = &[
        ("date_trunk('day', now())", &["function date_trunk", "did you mean date_trunc?"]),
        ("lpad(s, 3)", &["not (text, bigint)", "write lpad(text, length, filling)"]),
        ("lpad(s, 3, '')", &["empty text"]),
        ("rpad(s, 10000000000, 'x')", &["over 1 GiB"]),
        ("repeat(s, 9223372036854775807)", &["over 1 GiB"]),
        ("range(n * 10000000000)", &["over 10000000 elements"]),
        ("range(now(), TIMESTAMP 'infinity', INTERVAL 1 DAY)", &["infinity"]),
        ("chr(55294 + n)", &["code point 55296"]),
        ("regexp_matches('a', s)", &["'(' is no regular expression"]),
        ("regexp_extract_all('a', 'a', n)", &["no group 2"]),
        ("format('{} {}', n)", &["no value for {}"]),
        ("printf('%g', 1.5)", &["'%g' is not supported"]),
        ("printf('%d', 1.5)", &["%d for a decimal"]),
        ("make_date(2023, n, 29)", &["no date 2023-2-29"]),
        ("make_timestamptz(2023, 1, 1, 23 + n, 0, 0)", &["no time 25:0:0"]),
        ("strptime(s, '%Y')", &["'(' is no timestamp in the format '%Y'", "try_strptime"]),
        ("strptime(s, '%Y %W')", &["%W is not supported"]),
        ("strptime(s, '%Y %V')", &["%V needs %G"]),
        ("time_bucket(INTERVAL 0 DAY, now())", &["above zero"]),
        ("timezone(s, now())", &["no time zone '('"]),
        ("timezone('+02:00', now())", &["no time zone '+02:00'", "UTC+05:30"]),
        ("epoch_ns(DATE '2500-01-01')", &["overflows bigint"]),
        ("list_sum([s])", &["a list of numbers"]),
    ];
    for (call, words) in cases {
        assert_mentions(try_cells(&index, &format!("SELECT {call} FROM t")).unwrap_err(), words);
    }
}

#[test]
fn a_column_may_have_more_patterns_than_are_kept() {
    let lines: String = (0..1000).map(|n| format!("x{},^x{}$\n", n % 300, n % 600)).collect();
    let index = index(format!("s,pattern\n{lines}"));
    assert_eq!(index.count("regexp_matches(s, pattern)").unwrap(), 600);
}

#[test]
fn distinct_elements_keep_their_order_and_typeof_keeps_an_aggregate() {
    let index = index("n\n1\n2\n");
    assert_eq!(
        rows(&index, "SELECT list_distinct([2, n, NULL, 0, 2]) FROM t"),
        ["[2, 1, 0]", "[2, 0]"]
    );
    assert_eq!(rows(&index, "SELECT typeof(max(n)) FROM t"), ["BIGINT"]);
}
