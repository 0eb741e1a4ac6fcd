//! JSON as programs and people save it.

use bitsift_table::Builder;

use crate::{assert_mentions, build_with, index, rows, types};

const CLEAN: &str = r#"{"id":1,"name":"Zoë","price":1.5,"at":"2025-03-04","tags":["a"],"more":{"k":[1,"a b"]}}
{"id":2,"name":"}\"{\\","price":null,"tags":[],"ok":true}
"#;

#[test]
fn every_way_of_saving_gives_the_clean_table() {
    let clean = index(CLEAN);
    assert_eq!(
        types(&clean),
        ["bigint", "text", "decimal(18,1)", "date", "text[]", "text", "boolean"]
    );
    assert_eq!(
        rows(&clean, "FROM t"),
        [r#"1|Zoë|1.5|2025-03-04|[a]|{"k":[1,"a b"]}|NULL"#, r#"2|}"{\|NULL|NULL|[]|NULL|true"#]
    );
    let objects: Vec<serde_json::Value> =
        CLEAN.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let utf16 = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        format!("\u{feff}\n\n{}", CLEAN.replace('\n', "\r\n\r\n")),
        CLEAN.trim().replace('ë', "\\u00eb").replace(':', " : "),
        serde_json::to_string(&objects).unwrap(),
        serde_json::to_string_pretty(&objects).unwrap(),
    ];
    for content in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        let index = index(content);
        assert_eq!(
            (index.fields(), rows(&index, "FROM t")),
            (clean.fields(), rows(&clean, "FROM t"))
        );
    }
}

#[test]
fn each_type_loses_nothing() {
    for (values, expected, printed) in [
        (r#""7" "8""#, "text", "7 8"),
        (r#"1.50 "x" true"#, "text", "1.50 x true"),
        ("12345678901234567890123 1", "decimal(38,0)", "12345678901234567890123 1"),
        (r#"NaN -Infinity 1 "inf""#, "double", "nan -inf 1.0 inf"),
        (r#"1 """#, "bigint", "1 NULL"),
        ("[1] [2.5]", "decimal(18,1)[]", "[1.0] [2.5]"),
        (r#"[1] ["x"]"#, "text[]", "[1] [x]"),
        (r#"["a"] "b" [[1]]"#, "text", r#"["a"] b [[1]]"#),
        ("null null", "text", "NULL NULL"),
    ] {
        let index = index(
            values.split(' ').map(|value| format!("{{\"v\":{value}}}\n")).collect::<String>(),
        );
        assert_eq!(
            (types(&index), rows(&index, "FROM t").join(" ")),
            (vec![expected.into()], printed.into())
        );
    }
}

#[test]
fn a_late_column_and_a_bad_line_are_found_in_any_chunk() {
    let many = "{\"a\":\"}\"}\n".repeat(100_000);
    let builder = Builder { memory: Some(16 << 20), ..Builder::default() };
    let index = build_with(&builder, format!("{many}{{\"b\":5}}")).unwrap().index;
    assert_eq!(rows(&index, "SELECT count(*), count(a), sum(b) FROM t"), ["100001|100000|5"]);
    for (last, problem) in [
        ("{\"a\":", "not JSON"),
        ("{\"a\":1,}\n{}", "not JSON"),
        ("[1, 2]", "JSON object"),
        ("{\"a\":1,\"a\":2}", "twice"),
        ("{\"d\":\"03/04/2025\"}", "`DateOrder::DayFirst`"),
    ] {
        assert_mentions(
            build_with(&builder, format!("{many}{last}")).unwrap_err(),
            &["line 100001", problem],
        );
    }
    assert_mentions(build_with(&builder, "[{\"a\":1},").unwrap_err(), &["cut short"]);
}
