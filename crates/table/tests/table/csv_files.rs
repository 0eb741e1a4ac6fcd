//! Delimited text as people save it.

use bitsift_table::{Builder, DateOrder, DecimalMark, ReadOptions};

use crate::{assert_mentions, build_with, index, rows, types};

fn reading(read: ReadOptions) -> Builder<'static> {
    Builder { read, ..Builder::default() }
}

fn refusal(content: impl AsRef<[u8]>) -> String {
    build_with(&Builder::default(), content).unwrap_err().to_string()
}

fn notices(content: &str) -> String {
    build_with(&Builder::default(), content).unwrap().notices.join("\n")
}

#[test]
fn each_type_is_the_narrowest_that_loses_nothing() {
    let digits = |count| "9".repeat(count);
    for (values, expected, printed) in [
        ("-9223372036854775808 9223372036854775807", "bigint", ""),
        ("0 18446744073709551615", "ubigint", ""),
        ("-1 18446744073709551615", "decimal(38,0)", ""),
        (&format!("-{0} {0}", digits(38)), "decimal(38,0)", ""),
        (&format!("1 {}", digits(39)), "text", ""),
        ("1.5 -0.25 3", "decimal(18,2)", "1.50 -0.25 3.00"),
        (
            "0.12345678901234567890123 1",
            "decimal(38,23)",
            "0.12345678901234567890123 1.00000000000000000000000",
        ),
        ("0.30000000000000004 1234.5", "double", ""),
        ("1e3 2 -inf NaN", "double", "1000.0 2.0 -inf nan"),
        ("1e3 9007199254740993", "text", ""),
        ("1E5 12E345", "text", ""),
        ("TRUE false True", "boolean", "true false true"),
        ("7 007", "text", ""),
        ("+4930123456 +4930123457", "text", ""),
        ("2024-02-29 0001-01-01", "date", ""),
        ("2024-02-29 2023-02-29", "text", ""),
        ("1 NA N/A NULL \\N null", "bigint", "1 NULL NULL NULL NULL NULL"),
        ("2024-02-29 NA", "date", "2024-02-29 NULL"),
        ("ZA NA", "text", ""),
        ("NA NA", "text", ""),
    ] {
        let index = index(format!("v\n{}\n", values.replace(' ', "\n")));
        assert_eq!(types(&index), [expected], "{values}");
        assert_eq!(
            rows(&index, "FROM t").join(" "),
            if printed.is_empty() { values } else { printed }
        );
    }
}

#[test]
fn every_way_of_saving_gives_the_clean_table() {
    let clean = "name,price,day\nZoë,1234.5,2025-03-24\nBo,,2025-01-02\n";
    let utf16: Vec<u8> =
        format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let variants = [
        clean.trim_end().to_owned(),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace('\n', "\r\r\n"),
        clean.replace('\n', "\n\n"),
        clean.replace('\n', ",,\n"),
        clean.replace(',', "\t"),
        clean.replace(',', " | "),
        format!("\u{feff}{clean}"),
        format!("Prices\n{clean}"),
        format!("Prices, all shops\nMarch 2025\n\n{clean}"),
        format!("Prices,,\n,,\n{clean}"),
        format!("sep=;\n{}", clean.replace(',', ";")),
        "name;price;day\nZoë;1.234,5;24.03.2025\nBo;;02.01.2025\n".into(),
        "\"name\",\"price\",\"day\"\n\"Zoë\",\"1,234.5\",\"3/24/2025\"\n\"Bo\",\"\",\"1/2/2025\"\n"
            .into(),
        "name,price,day\nZoë,1234.5,24 Mar 2025\nBo,NA,\"Jan 2, 2025\"\n".into(),
    ];
    for content in variants.map(String::into_bytes).into_iter().chain([utf16]) {
        let (index, shown) = (index(&content), String::from_utf8_lossy(&content));
        assert_eq!(index.fields(), crate::index(clean).fields(), "{shown}");
        assert_eq!(
            rows(&index, "FROM t"),
            ["Zoë|1234.5|2025-03-24", "Bo|NULL|2025-01-02"],
            "{shown}"
        );
    }
}

#[test]
fn quotes_keep_text_as_it_is() {
    let index =
        index("a,b\n\"\",\n\" x \", y \n\"1\r\n2\",\"say \"\"hi\"\", 5\"\"\"\n5\" disk,\"NA\"\n");
    assert_eq!(rows(&index, "FROM t"), ["|NULL", " x |y", "1\r\n2|say \"hi\", 5\"", "5\" disk|NA"]);
    let bare =
        build_with(&reading(ReadOptions { no_quotes: true, ..Default::default() }), "a\n\"x\" y\n");
    assert_eq!(rows(&bare.unwrap().index, "FROM t"), ["\"x\" y"]);
}

#[test]
fn empty_rows() {
    assert_eq!(rows(&index("v\n\n1\n\n2\n\n\n"), "FROM t"), ["NULL", "1", "NULL", "2"]);
    assert_eq!(rows(&index("a,b\n1,2\n,\n\n"), "FROM t"), ["1|2", "NULL|NULL"]);
    assert_mentions(notices("a,b\n1,2\n,\n"), &["`skip_empty_rows`"]);
    let skipping = reading(ReadOptions { skip_empty_rows: true, ..Default::default() });
    assert_eq!(build_with(&skipping, "a,b\n1,2\n,\n").unwrap().index.rows(), 1);
    assert_eq!(rows(&index("a,b\n"), "SELECT count(*), min(a) FROM t"), ["0|NULL"]);
}

#[test]
fn rows_and_line_numbers_survive_the_cut_into_chunks() {
    let small_chunks = Builder { memory: Some(1 << 20), ..Builder::default() };
    let long = "x\n\"\"".repeat(100_000);
    let csv = format!("n,text\n{}0,\"{long}\"\n", "1,\"a\nb\"\n".repeat(50_000));
    let index = build_with(&small_chunks, &csv).unwrap().index;
    assert_eq!(rows(&index, "SELECT count(*), count(DISTINCT text) FROM t"), ["50001|2"]);
    assert_eq!(rows(&index, "SELECT text FROM t WHERE n = 0"), [long.replace("\"\"", "\"")]);
    assert_mentions(build_with(&small_chunks, csv + "ragged\n").unwrap_err(), &["line 200003:"]);

    let sparse =
        build_with(&small_chunks, format!("v\n1\n{}2\n\n", "\n".repeat(200_000))).unwrap().index;
    assert_eq!(rows(&sparse, "SELECT count(*), count(v) FROM t"), ["200002|2"]);
}

#[test]
fn bad_files_are_named_with_their_line() {
    assert_mentions(refusal("a,b\n1,2\n3\n"), &["data.csv, line 3", "1 field", "has 2"]);
    assert_mentions(refusal("a,b\n1,2,3\n4,5,6\n"), &["line 2", "3 fields"]);
    assert_mentions(refusal("a\n1,2\n3,4\n"), &["line 2", "2 fields"]);
    assert_mentions(refusal("a,b\n1,2\n3,\"x\n4,y\n"), &["line 3", "never closed"]);
    assert_mentions(refusal("a,b\n1,\"x\n2,\"y\"\n"), &["line 2", "after its closing quote"]);
    assert_mentions(refusal("\"a,b\n1,2\n"), &["line 1", "never closed"]);
    assert_mentions(refusal(b"a,b\n1,caf\xe9\n"), &["line 2", "`encoding`"]);
    assert_mentions(refusal(b"a\0,\0b\0\n\0"), &["line 1", "\"utf-16le\" as `encoding`"]);
    assert_mentions(refusal("\n\n"), &["empty"]);
    assert_mentions(refusal(b"PK\x03\x04"), &["not a sound zip"]);
}

#[test]
fn what_is_ambiguous_names_the_option_that_settles_it() {
    let (dates, numbers) = ("d\n03/04/2025\n", "n;m\n1,234;1\n");
    assert_mentions(refusal(dates), &["line 2", "03/04/2025", "`DateOrder::DayFirst`"]);
    assert_mentions(refusal(numbers), &["line 2", "1,234", "`DecimalMark::Comma`"]);
    let read =
        |options, content| rows(&build_with(&reading(options), content).unwrap().index, "FROM t");
    assert_eq!(
        read(ReadOptions { date_order: Some(DateOrder::MonthFirst), ..Default::default() }, dates),
        ["2025-03-04"]
    );
    assert_eq!(
        read(ReadOptions { decimal: Some(DecimalMark::Point), ..Default::default() }, numbers),
        ["1234|1"]
    );
    assert_eq!(
        read(ReadOptions { decimal: Some(DecimalMark::Comma), ..Default::default() }, numbers),
        ["1.234|1"]
    );
    assert_eq!(rows(&index("n;m\n1.234;0,5\n"), "FROM t"), ["1234|0.5"]);
    assert_eq!(rows(&index("d,e\n03/04/2025,03/24/2025\n"), "FROM t"), ["2025-03-04|2025-03-24"]);

    assert_mentions(notices("ids,n\n\"1,2\",3\n"), &["ids is text", "`DecimalMark::Comma`"]);
    assert_mentions(notices("d\n3/24/25\n"), &["d is text", "`DateOrder::DayFirst`"]);
    assert_mentions(notices("country\nZA\nNA\n"), &["country", "\"NA\" in `nulls`"]);
    assert_mentions(notices("n\n1\n2\nx\n"), &["n is text", "\"x\" on line 4"]);
    assert_mentions(notices("n,m\nkg,x\n1,y\n2,z\n"), &["n is text", "\"kg\" on line 2"]);
}

#[test]
fn options_override_what_is_detected() {
    let types =
        vec![("ZIP".into(), "bigint".parse().unwrap()), ("n".into(), "text".parse().unwrap())];
    let nulls = vec!["NA".into(), "-".into()];
    let builder = reading(ReadOptions {
        types,
        nulls,
        encoding: Some("latin1".into()),
        ..Default::default()
    });
    let built = build_with(&builder, b"zip,n,name\n007,1.50,NA\n-,2,caf\xe9\n").unwrap();
    assert_eq!(rows(&built.index, "FROM t"), ["7|1.50|NULL", "NULL|2|café"]);
    for misfit in ["x", "1.5", "9223372036854775808"] {
        let error = build_with(&builder, format!("zip,n\n1,1\n{misfit},2\n")).unwrap_err();
        assert_mentions(error, &["line 3", misfit, "bigint"]);
    }
    assert_mentions(
        build_with(&builder, "zap,n\n").unwrap_err(),
        &["`types`", "did you mean \"zap\""],
    );

    let headless = reading(ReadOptions {
        no_header: true,
        skip_lines: Some(1),
        delimiter: Some(b':'),
        ..Default::default()
    });
    assert_eq!(
        rows(&build_with(&headless, "x\n1:2\n").unwrap().index, "SELECT column1 FROM t"),
        ["2"]
    );
}

#[test]
fn files_join_by_column_name() {
    let folder = tempfile::tempdir().unwrap();
    let files =
        [("one.csv", "a,b\n1,x\n"), ("two.tsv", "c\tA\ntrue\t2.5\n")].map(|(name, content)| {
            std::fs::write(folder.path().join(name), content).unwrap();
            folder.path().join(name)
        });
    let index = Builder::default().build_transient(&files).unwrap().index;
    assert_eq!(rows(&index, "SELECT * FROM one"), ["1.0|x|NULL", "2.5|NULL|true"]);
}

#[test]
fn no_header_or_row_is_mistaken_for_a_title() {
    for (content, first_column, count) in [
        ("Order ID,Browser\n1,Mozilla (X11; Linux)\n2,Mozilla (X11; BSD)\n", "Order ID", 2),
        ("first name,last name,tags\nAda,L,a;b\nBob,M,c;d\n", "first name", 2),
        ("user agent\nMozilla (X11; Linux)\nMozilla (X11; BSD)\n", "user agent", 2),
        ("Customer name,\nAda,\nBob,\nCy,vip\nDi,\n", "Customer name", 4),
        ("Full name,\nAda Lovelace,London\nAlan Turing,Leeds\n", "Full name", 2),
        ("comment\nfine\ngood; thanks\n3; maybe\nslow; late\n", "comment", 4),
    ] {
        let index = index(content);
        assert_eq!(
            (index.fields()[0].name.as_str(), index.rows()),
            (first_column, count),
            "{content}"
        );
    }
    assert_eq!(
        rows(&index("name,city\n\nAda,London,\nAlan,Leeds,\n"), "SELECT city FROM t"),
        ["London", "Leeds"]
    );
    assert_mentions(notices("Staff\nname;city\nAda;London\n"), &["`skip_lines: Some(1)`"]);
    assert_mentions(notices("Staff\nname;age\nAda;36\n"), &["\"Staff\"", "line 2"]);
}

#[test]
fn a_convention_does_not_spread_in_silence() {
    assert_mentions(refusal("score\tdepth\n1.250\t10,5\n"), &["1.250", "`DecimalMark::Comma`"]);
    assert_mentions(notices("lat;ids\n52.123;1,2\n"), &["lat is read with thousands"]);
    assert_mentions(notices("id,ids\n1,\"101,102,103\"\n"), &["ids is read with thousands"]);

    let folder = tempfile::tempdir().unwrap();
    let join = |contents: [&str; 2]| {
        let files = ["one.csv", "two.csv"].map(|name| folder.path().join(name));
        files
            .iter()
            .zip(contents)
            .for_each(|(file, content)| std::fs::write(file, content).unwrap());
        Builder::default()
            .build_transient(&files)
            .map(|built| rows(&built.index, "SELECT v FROM t"))
    };
    assert_mentions(join(["id;v\n3;1,5\n", "id,v\n1,1.250\n"]).unwrap_err(), &["two.csv", "1.250"]);
    assert_mentions(
        join(["id;v\n1;25/04/2025\n", "id,v\n2,03/04/2025\n"]).unwrap_err(),
        &["two.csv"],
    );
    assert_eq!(join(["v\n25/04/2025\n", "v\n03/04/2025\n"]).unwrap(), ["2025-04-25", "2025-04-03"]);
}

#[test]
fn padding_that_programs_add_changes_nothing() {
    for text in ["a,b\n1,2,\n3,4,\n", "a,b\r\n1,2\r\n3,4\r\n\x1a"] {
        assert_eq!(rows(&index(text), "SELECT * FROM t WHERE a < b"), ["1|2", "3|4"]);
    }
    assert_eq!(rows(&index("Sales,,,Q1\nid,a,b,c\n1,2,3,4\n"), "SELECT c FROM t"), ["4"]);
}

#[test]
fn values_that_clash_far_apart_are_named() {
    for (early, filler, late) in
        [("1.234,5", "12", "0.5"), ("13/01/2025", "2025-01-01", "01/13/2025")]
    {
        let filler = format!("{filler};1\n").repeat(200_000);
        let csv = format!("v;i\n{filler}{early};1\n{filler}{late};1\n");
        let outcome = build_with(&Builder::default(), csv).map(|built| built.notices.join("\n"));
        assert_mentions(outcome.unwrap_or_else(|error| error.to_string()), &[late, "400003"]);
    }
}
