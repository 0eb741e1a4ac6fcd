//! Files as programs export them: with titles, footers, no header, units and placeholders.

use bitsift_table::{Builder, Built, ReadOptions, Repeats};

use crate::{assert_mentions, build_with, folder_with, index, rows, types};

fn read(content: &str, options: ReadOptions) -> bitsift_table::Result<Built> {
    build_with(&Builder { read: options, ..Builder::default() }, content)
}

/// The names of its columns, and then its rows.
fn table(built: &Built) -> Vec<String> {
    let names: Vec<&str> = built.index.fields().iter().map(|it| it.name.as_str()).collect();
    [vec![names.join("|")], rows(&built.index, "FROM t")].concat()
}

/// Checks the table, and that one of the notices has all `parts`, or that there is none.
#[track_caller]
fn check(content: &str, expected: &[&str], parts: &[&str]) {
    let built = read(content, ReadOptions::default()).unwrap();
    assert_eq!(table(&built), expected, "{content}");
    assert_mentions(built.notices.join("\n"), parts);
    assert!(!parts.is_empty() || built.notices.is_empty(), "{:?}", built.notices);
}

fn refusal(content: &str) -> String {
    read(content, ReadOptions::default()).unwrap_err().to_string()
}

#[test]
fn any_title_and_footer_leave_the_clean_table() {
    let many_comments = "# a \"remark, of; many\n".repeat(500);
    let titles = [
        "",
        "Sales\n",
        "Sales, by region\n",
        "\"Best\" shops\n",
        "# source: station 4, hourly\n",
        "# one\n# two, and three\n#\n",
        "Exported,2025-07-01\n",
        "\"Data Source\",\"Indicators\",\n\n\"Last Updated\",\"2025-07-01\",\n\n",
        "Account: 12, savings\nFrom: January\n\n",
        &many_comments,
    ];
    let footers = [
        "",
        "(12 rows)\n",
        "\n(12 rows affected)\n\nCompletion time: 2025-07-01T10:00:00\n",
        "Source: census, 2024",
        "\nAll figures are provisional\n",
        "# end of data\n",
    ];
    let mut rng = fastrand::Rng::with_seed(1);
    let mut wrong = Vec::new();
    for _ in 0..400 {
        let (width, delimiter) = (rng.usize(2..6), [",", ";", "\t", "|"][rng.usize(..4)]);
        let numeric = rng.usize(..width);
        let kinds: Vec<u8> =
            (0..width).map(|at| if at == numeric { 0 } else { rng.u8(..3) }).collect();
        let mut lines = vec![(0..width).map(|at| format!("name{at}")).collect::<Vec<_>>()];
        for _ in 0..[2, 5, 1_500][rng.usize(..3)] {
            let cell = |kind: &u8| match kind {
                0 => rng.u32(3_000..90_000).to_string(),
                1 => format!("2025-03-{:02}", rng.u8(1..29)),
                _ => ["ann", "New York", "x-1"][rng.usize(..3)].to_owned(),
            };
            lines.push(kinds.iter().map(cell).collect());
        }
        let clean: String = lines.iter().map(|cells| cells.join(delimiter) + "\n").collect();
        let (title, footer) =
            (titles[rng.usize(..titles.len())], footers[rng.usize(..footers.len())]);
        // As wide as the table, it could be a row.
        if footer.contains(',') && (width, delimiter) == (2, ",") {
            continue;
        }
        let content = format!("{title}{clean}{footer}");
        let shown = format!("{:.60}{clean:.90}{footer}", title);
        let small_chunks = Builder { memory: Some(16 << 20), ..Builder::default() };
        let expected: Vec<String> = lines.iter().map(|cells| cells.join("|")).collect();
        let is_right = |built: Built| {
            let notices = built.notices.join("\n");
            table(&built) == expected
                && notices.contains("as a title") != title.is_empty()
                && notices.contains("as a footer") != footer.is_empty()
        };
        wrong.extend((!build_with(&small_chunks, content).is_ok_and(is_right)).then_some(shown));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_title_as_wide_as_the_table_is_told_from_units_and_stray_text() {
    let told = &["as a title"];
    check("Sales report,March\nregion,amount\nNorth,10\n", &["region|amount", "North|10"], told);
    check("Export,Shop\nid,amount\n1,10\n", &["id|amount", "1|10"], told);
    let text = &["is text"];
    for content in [
        "name, age\nJo,absent\nCy,5\nDi,6\n",
        "Name,Age,Rank\nJo,absent,unranked\nCy,4,5\nDi,6,7\n",
    ] {
        assert_eq!(index(content).rows(), 3, "{content}");
    }
    let summed = "region,amt\nN,1\nS,2\n\nSummary,Value\nAverage,1.5\nMax,2\n";
    assert_eq!(rows(&index(summed), "SELECT amt FROM t LIMIT 3"), ["1", "2", "Value"]);
    check("temp,rain\nC,mm\n3,1\n4,2\n", &["temp|rain", "C|mm", "3|1", "4|2"], text);
    check(
        "name, age\nAda,unknown\nBo,3\nCy,4\n",
        &["name|age", "Ada|unknown", "Bo|3", "Cy|4"],
        text,
    );
    check(
        "Sales,March\nLand,Sum\nFR,3\n",
        &["Sales|March", "Land|Sum", "FR|3"],
        &["`skip_lines: Some(1)`"],
    );
}

#[test]
fn terminals_draw_lines_and_count_rows() {
    let expected = ["id|name", "1|ann", "2|bob"];
    check(" id | name \n----+------\n  1 | ann\n  2 | bob\n(2 rows)\n\n", &expected, &["(2 rows)"]);
    check("id,name\n--,----\n1,ann\n2,bob\n\n(2 rows affected)\n", &expected, &["line 6"]);
    check(" name \n------\n ann\n(1 row)\n", &["name", "ann"], &["`skip_footer`"]);
    let boxed = "+----+\n| id | n |\n+----+\n|  1 | 2 |\n+----+\n1 row in set (0.00 sec)\n";
    check(boxed, &["column0|id|n", "NULL|1|2"], &["as a footer"]);
    check("id|name\n(0 rows)\n", &["id|name"], &["(0 rows)"]);
    check("id,name\n1,ann\n2,bob\n,\nSource: census,\n", &expected, &["Source"]);
}

#[test]
fn a_damaged_last_row_is_no_footer() {
    for last in ["3", "Cy", "Cy Young", "Cy Young,1,2"] {
        assert_mentions(
            refusal(&format!("name,n\nann,1\nbob,2\n{last}\n")),
            &["line 4", "`skip_footer`"],
        );
    }
    check("name,n\nann,1\nCy Young,\n", &["name|n", "ann|1", "Cy Young|NULL"], &[]);
    check("page,n\nhttp://a,1\n(not set) x,5\n", &["page|n", "http://a|1", "(not set) x|5"], &[]);
    check(
        "age,n\n1,1\n2,1\n> 90 years,7\n",
        &["age|n", "1|1", "2|1", "> 90 years|7"],
        &["is text"],
    );
    check(
        "film,n\nUp,1\nWars: Hope,\n",
        &["film|n", "Up|1", "Wars: Hope|NULL"],
        &["only some words"],
    );
    check("note\nfine\n(see above)\n", &["note", "fine", "(see above)"], &[]);
    assert_mentions(refusal("a,b\n1,2\n(1 row)\n3,4\n"), &["line 3"]);
}

#[test]
fn options_say_which_lines_are_no_rows() {
    let footer = |count| ReadOptions { skip_footer: Some(count), ..Default::default() };
    let long = format!("a,b\n{}END\n\n{}", "1,2\n".repeat(100_000), "x\n".repeat(200_000));
    assert_eq!(read(&long, footer(200_001)).unwrap().index.rows(), 100_000);
    assert_mentions(read("a,b\n1,2\n(1 row)\n", footer(0)).unwrap_err(), &["line 3"]);

    let comments = ReadOptions { comment: Some("--".into()), ..Default::default() };
    let built = read("--x\na,b\n-- it,\"s\n1,\"x\n--y\"\n--1,2\n", comments).unwrap();
    assert_eq!(table(&built), ["a|b", "1|x\n--y"]);
    assert_mentions(refusal("a,b\n1,2\n# x\n3,4\n"), &["line 3", "`comment`"]);

    let skipping = ReadOptions { skip_bad_lines: true, ..Default::default() };
    let built = read("a,b\n1,2\n3\n4,5,6\n7,8\n", skipping).unwrap();
    assert_eq!(table(&built), ["a|b", "1|2", "7|8"]);
    assert_mentions(built.notices.join("\n"), &["2 in all", "line 3"]);
}

#[test]
fn a_first_row_like_the_others_is_data() {
    let told = &["taken as data", "`header`"];
    check("1,ann\n2,bob\n", &["column0|column1", "1|ann", "2|bob"], told);
    check("ann,1990\nbob,1985\n", &["column0|column1", "ann|1990", "bob|1985"], told);
    check("ann,a@x.org\nbob,b@x.org\n", &["column0|column1", "ann|a@x.org", "bob|b@x.org"], told);
    check("# edges\n0,1\n5,7\n", &["column0|column1", "0|1", "5|7"], told);
    check("7,2025-01-01\n", &["column0|column1", "7|2025-01-01"], told);

    check("land,2022,2023\nFR,1500,17\n", &["land|2022|2023", "FR|1500|17"], &[]);
    check("land,1/22/2020\nFR,3\n", &["land|1/22/2020", "FR|3"], &[]);
    check("#id,name\n1,ann\n", &["#id|name", "1|ann"], &[]);
    check("land,2023\nFR,3\n", &["land|2023", "FR|3"], &["`no_header`"]);
    check(",0\n0,5\n1,7\n", &["column0|0", "0|5", "1|7"], &["`no_header`"]);
    check("p,200,404,500\na,8,3,7\n", &["p|200|404|500", "a|8|3|7"], &["`no_header`"]);
    check("0,1,2\n5,3,9\n", &["0|1|2", "5|3|9"], &["`no_header`"]);
    check("ann,Leeds\nbob,Leeds\n", &["ann|Leeds", "bob|Leeds"], &["`no_header`"]);
    let header = ReadOptions { header: true, ..Default::default() };
    assert_eq!(table(&read("1,2\n3,4\n", header).unwrap()), ["1|2", "3|4"]);
}

#[test]
fn later_files_are_read_as_the_first() {
    let build = |parts: &[&str]| {
        let files: Vec<_> = ["a.csv", "b.csv", "c.csv"].into_iter().zip(parts).collect();
        table(&Builder::default().build_transient(&[folder_with(&files).path()]).unwrap())
    };
    let parts = ["1,ann\n2,bob\n", "NULL,cy\n", "4,di\n"];
    assert_eq!(build(&parts), ["column0|column1", "1|ann", "2|bob", "NULL|cy", "4|di"]);
    assert_eq!(
        build(&["id,name\n1,ann\n", "2,bob\n3,cy\n"]),
        ["id|name", "1|ann", "2|bob", "3|cy"]
    );

    let append = |first: &str, second: &str| {
        let folder = folder_with(&[("a.csv", first), ("b.csv", second)]);
        let [a, b, path] = ["a.csv", "b.csv", "t.sift"].map(|name| folder.path().join(name));
        Builder::default().build(&[a], &path).unwrap();
        let appended = Builder::default().append(&[b], &path, Repeats::Refuse);
        appended.map(|it| rows(&it.index, "FROM t"))
    };
    assert_eq!(append("ann,5\nbob,6\n", "cy,2020\ndi,7\n").unwrap()[2], "cy|2020");
    assert_eq!(append("paid\nt\nf\n", "paid\nf\n").unwrap(), ["true", "false", "false"]);
    assert_eq!(append("v\n$5\n", "v\n$6\n7\n").unwrap(), ["5", "6", "7"]);
    assert_eq!(append("k,v\na,..\n", "k,v\nb,7\n").unwrap(), ["a|NULL", "b|7"]);
    assert_eq!(append("size,10,25\nS,x,y\n", "size,10,25,75\nM,1,2,3\n").unwrap().len(), 2);
    assert_mentions(append("v\n0.5\n", "v\n50%\n").unwrap_err(), &["had no %"]);
    assert_mentions(append("v\n50%\n", "v\n0.5\n").unwrap_err(), &["had %"]);
    assert_mentions(append("v\n$5\n", "v\n€6\n").unwrap_err(), &["€6"]);
    assert_mentions(append("id,name\n1,ann\n", "2,bob\n3,cy\n").unwrap_err(), &["header"]);
}

#[test]
fn a_total_is_noticed_and_kept() {
    let has_notice = |content: &str| {
        read(content, ReadOptions::default())
            .unwrap()
            .notices
            .join("\n")
            .contains("`skip_footer: Some(1)`")
    };
    assert!(has_notice("region,amount\nNorth,10\nSouth,20\nTotal,30\n"));
    assert!(has_notice("region,amount,rate\nNorth,$1.10,3\nSouth,$2.20,5\nGrand total,$3.30,4\n"));
    assert!(has_notice("region,amount\nNorth,10\nSouth,20\nWest,5\n,35\n"));
    assert!(!has_notice("id,name\n1,a\n2,b\n3,c\n"));
    assert!(!has_notice("region,amount\nNorth,10\nSouth,20\nTotal Oil,45\n"));
}

#[test]
fn numbers_with_one_unit_are_numbers() {
    check("p\n$950\n\"$1,850,000\"\n($5)\n", &["p", "950", "1850000", "-5"], &["without their $"]);
    check("p\n$950\n\"$1,200\"\n", &["p", "950", "1200"], &["`DataType::Text`"]);
    check("p,n\n\"1.200,00 €\",1\n\"9,50 €\",2\n", &["p|n", "1200.00|1", "9.50|2"], &["€"]);
    check("p\n9%\n100 %\n-\n", &["p", "9", "100", "NULL"], &["without their %"]);
    check("p\n$5\n€6\n", &["p", "$5", "€6"], &["is text", "€6"]);
    check("p\n5%\n0.05\n", &["p", "5%", "0.05"], &["is text", "no %"]);
    assert_mentions(refusal("p\n1.200 €\n950 €\n"), &["1.200 €", "`DecimalMark::Comma`"]);

    let far_apart = format!("p\n{}{}", "$5\n".repeat(100_000), "£5\n".repeat(100_000));
    assert_eq!(types(&index(&far_apart)), ["text"]);
    let types = vec![("p".into(), "bigint".parse().unwrap())];
    assert_mentions(
        read(&far_apart, ReadOptions { types, ..Default::default() }).unwrap_err(),
        &["£5"],
    );
    assert_mentions(index("p\nx\n").count("p > 50").unwrap_err(), &["TRY_CAST"]);
}

#[test]
fn other_spellings_of_values() {
    check(
        "v\n..\n9.5\n-\n\u{2014}\n",
        &["v", "NULL", "9.5", "NULL", "NULL"],
        &["\"..\"", "3 in all"],
    );
    check("v\n-\nx\n", &["v", "-", "x"], &[]);
    check("v\n3.1\n3.10\n", &["v", "3.10", "3.10"], &["3.10 on line 3 and 3.1", "`types`"]);
    check("v\n3.10\n4.25\n7\n", &["v", "3.10", "4.25", "7.00"], &[]);
    check("a,b\nt,f\nf,f\n", &["a|b", "true|false", "false|false"], &["booleans"]);
    check("sex\nf\nf\n", &["sex", "f", "f"], &[]);

    let types =
        vec![("day".into(), "date".parse().unwrap()), ("at".into(), "timestamp".parse().unwrap())];
    let built =
        read("day,at\n20250131,20250131T101500Z\n", ReadOptions { types, ..Default::default() });
    assert_eq!(table(&built.unwrap())[1], "2025-01-31|2025-01-31 10:15:00");
}

#[test]
fn other_ways_to_write_rows() {
    check("a,b,\n1,2\n3,4,\n", &["a|b", "1|2", "3|4"], &[]);
    check("sep=~\r\n\"a\"~\"b\"\r\n\"x\"~\"1\"\r\n", &["a|b", "x|1"], &[]);
    check(
        "\"n\"\t\"m\"\n\"x\"\t5\t7\n\"y\"\t3\t9\n",
        &["column0|n|m", "x|5|7", "y|3|9"],
        &["column0"],
    );
    assert_mentions(refusal("name,amount\nann,1,5\nbob,2,5\n"), &["3 fields"]);

    let escaped = "a,b\n\"say \\\"hi\\\", \\\\ \\d\",\\\\host\n";
    check(escaped, &["a|b", "say \"hi\", \\ \\d|\\\\host"], &["`escape"]);
    check("a,b\n\"C:\\\",1\n", &["a|b", "C:\\|1"], &[]);
    let backslash = ReadOptions { escape: Some(b'\\'), ..Default::default() };
    assert_eq!(table(&read("a,b\nx\\,y\\\nz,1\n", backslash).unwrap()), ["a|b", "x,y\nz|1"]);
}

#[test]
fn stray_quotes_swallow_no_rows() {
    for delimiter in ["\t", ","] {
        let content =
            "id,title,year\na,\"Rolling,1990\nb,Plain,1991\nc,The 12\",1993\nd,Last,1994\n";
        let content = content.replace(',', delimiter);
        assert_mentions(refusal(&content), &["line 2", "3 lines", "`no_quotes`"]);
        let count = |options| read(&content, options).unwrap().index.rows();
        assert_eq!(count(ReadOptions { no_quotes: true, ..Default::default() }), 4);
        assert_eq!(count(ReadOptions { escape: Some(b'"'), ..Default::default() }), 2);
    }
    check("id,at\n1,\"Main St\nLeeds, UK\"\n", &["id|at", "1|Main St\nLeeds, UK"], &[]);
}

#[test]
fn parts_with_other_units_join_as_text() {
    let folder = folder_with(&[("a.csv", "p,q,r\n$5,5%,$1\n"), ("b.csv", "p,q,r\n€5,0.5,2\n")]);
    let [a, b, whole] = ["a.csv", "b.csv", "t.sift"].map(|it| folder.path().join(it));
    let index = crate::parts::in_parts(&Builder::default(), &[a, b], whole);
    assert_eq!(rows(&index, "FROM t"), ["$5|5%|1", "€5|0.5|2"]);
}

#[test]
fn stored_texts_become_null_only_if_they_stood_for_it() {
    let append = |first: &str, second: &str, sql| {
        let folder = folder_with(&[("a.json", first), ("b.json", second)]);
        let [a, b, path] = ["a.json", "b.json", "t.sift"].map(|name| folder.path().join(name));
        Builder::default().build(&[a], &path).unwrap();
        rows(&Builder::default().append(&[b], &path, Repeats::Refuse).unwrap().index, sql)
    };
    assert_eq!(append(r#"{"v":"-"}"#, r#"{"v":5}"#, "FROM t"), ["-", "5"]);
    assert_eq!(append(r#"{"h":{"c":"NA"}}"#, r#"{"h":{"c":5}}"#, "SELECT h.c FROM t"), ["NA", "5"]);
}

#[test]
fn a_key_that_identifies_someone_is_no_column() {
    let folder = folder_with(&[("a.json", r#"{"votes":{"all":2,"ann@x.org":1}}"#)]);
    let path = folder.path().join("t.sift");
    let index = Builder::default().build(&[folder.path().join("a.json")], &path).unwrap().index;
    assert_eq!(rows(&index, "SELECT votes['ann@x.org'] + votes.all FROM t"), ["3"]);
    bitsift_table::Database::from(index).execute("DELETE FROM t", &|_| {}).unwrap();
    Builder::default().compact(&path).unwrap();
    for file in std::fs::read_dir(path).unwrap() {
        assert!(
            !String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap())
                .contains("ann@")
        );
    }
}
