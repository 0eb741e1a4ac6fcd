//! The commands for saved bitmaps.

use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader, Write};

use crate::{Folder, stderr, stdout};

const LOG: &str = "10.0.0.1 GET /\r\n10.0.0.2 GET /a\nnonsense\n255.255.255.255 PUT /b";

fn blocklist() -> Folder {
    let folder = Folder::with("access.log", LOG);
    let list = "\u{feff}255.255.255.255\r\n\r\n 10.0.0.1 \r\n0.0.0.0\r\n10.0.0.1";
    folder.piped(&["build", "bitmap", "-o", "block.bits"], list).success().stdout("");
    folder
}

#[test]
fn a_blocklist_filters_a_log() {
    let folder = blocklist();
    folder.run(&["list", "block.bits"]).stdout("0.0.0.0\n10.0.0.1\n255.255.255.255\n");
    let matched = folder.run(&["match", "block.bits", "access.log", "-f", "1"]);
    assert!(
        stderr(matched.success().stdout("10.0.0.1 GET /\n255.255.255.255 PUT /b\n"))
            .contains("line 3")
    );
    folder
        .run(&["match", "block.bits", "access.log", "-f1", "-v"])
        .stdout("10.0.0.2 GET /a\nnonsense\n");
    folder.piped(&["match", "block.bits", "-c"], "0\n0.0.0.0\n00.0.0.0\n").success().stdout("1\n");
    folder
        .piped(&["match", "block.bits", "-z", "-f2", "-d,"], "a\nb,0.0.0.0\0c\0")
        .stdout("a\nb,0.0.0.0\0");

    let info: serde_json::Value =
        stdout(folder.run(&["info", "block.bits", "--json"])).parse().unwrap();
    let size = fs::metadata(folder.path().join("block.bits")).unwrap().len();
    assert_eq!(
        (&info["kind"], &info["count"], &info["bytes"]),
        (&"bitmap".into(), &3.into(), &size.into())
    );
    assert_eq!(info["max"], "255.255.255.255");
}

#[test]
fn a_line_that_is_no_member_is_named_and_nothing_changes() {
    let folder = blocklist();
    for bad in ["-1", "007", "1.5", "18446744073709551616", "1.2.3.4", "7 8", "x"] {
        let error = stderr(
            folder.piped(&["build", "bitmap", "-o", "new"], format!("1\n\n{bad}\n")).code(1),
        );
        assert!(error.contains("line 3") && error.contains(bad), "{error}");
    }
    let before = fs::read(folder.path().join("block.bits")).unwrap();
    folder.piped(&["add", "block.bits"], "1.1.1.1\n7\n").code(1);
    folder.piped(&["remove", "block.bits"], "10.0.0.1\n1.2.3.256\n").code(1);
    folder.piped(&["build", "bitmap", "-o", "block.bits"], "1\n").code(1);
    folder.piped(&["build", "bitmap", "-o", "new", "--format", "redis"], "4294967296\n").code(1);
    assert_eq!(fs::read(folder.path().join("block.bits")).unwrap(), before);
    assert_eq!(folder.names(), ["access.log", "block.bits"]);
}

#[test]
fn changes_and_merges_agree_with_plain_sets_in_every_format() {
    let lines =
        |set: &BTreeSet<u64>| set.iter().map(|member| format!("{member}\n")).collect::<String>();
    for (format, from, highest) in [
        ("native", &[][..], u64::MAX),
        ("roaring", &[], 1 << 32),
        ("redis", &["--from", "redis"], 300_000),
    ] {
        let folder = Folder::with("none", "");
        let run = |arguments: &[&str], input: String| {
            stdout(folder.piped(&[arguments, from].concat(), input))
        };
        let [a, b, c]: [BTreeSet<u64>; 3] = [2, 3, 1000]
            .map(|step| (0..200_000).step_by(step).chain([highest - step as u64 % 3]).collect());
        for (name, set) in [("a", &a), ("b", &b), ("c", &c)] {
            folder
                .piped(&["build", "bitmap", "-o", name, "--format", format], lines(set))
                .success();
        }
        for (op, expected) in [
            ("or", &(&a | &b) | &c),
            ("and", &(&a & &b) & &c),
            ("xor", &(&a ^ &b) ^ &c),
            ("and-not", &(&a - &b) - &c),
        ] {
            run(&["merge", "a", "b", "c", "-o", op, "--op", op], String::new());
            assert!(run(&["list", op], String::new()) == lines(&expected), "{format} {op}");
        }
        run(&["add", "a"], lines(&b));
        run(&["remove", "a"], lines(&c));
        assert!(run(&["list", "a"], String::new()) == lines(&(&(&a | &b) - &c)), "{format}");
        assert!(run(&["info", "a"], String::new()).contains(format));
    }
}

#[test]
fn portable_files_are_exchanged_and_take_addresses_too() {
    let mut theirs = Vec::new();
    roaring::RoaringBitmap::from([7, 0x0a00_0001]).serialize_into(&mut theirs).unwrap();
    let folder = blocklist();
    fs::write(folder.path().join("theirs"), theirs).unwrap();
    folder.piped(&["match", "theirs"], "7\n8\n10.0.0.1\n").stdout("7\n10.0.0.1\n");
    folder.run(&["list", "theirs", "--addresses"]).stdout("0.0.0.7\n10.0.0.1\n");
    folder.run(&["merge", "theirs", "block.bits", "--op", "and", "-o", "both.roaring"]).success();
    let both = fs::read(folder.path().join("both.roaring")).unwrap();
    assert_eq!(roaring::RoaringBitmap::deserialize_from(&both[..]).unwrap(), [0x0a00_0001].into());

    folder.piped(&["build", "bitmap", "-o", "ids"], "7\n").success();
    assert!(
        stderr(folder.run(&["merge", "ids", "block.bits", "-o", "mixed"]).code(1)).contains("IPv4")
    );
}

#[test]
fn damage_anywhere_is_found() {
    let folder = blocklist();
    let sound = fs::read(folder.path().join("block.bits")).unwrap();
    folder.run(&["verify", "block.bits"]).success();
    for at in 0..sound.len() {
        let mut flipped = sound.clone();
        flipped[at] ^= 4;
        for damaged in [&flipped, &sound[..at]] {
            fs::write(folder.path().join("block.bits"), damaged).unwrap();
            assert!(
                stderr(folder.run(&["verify", "block.bits"]).code(1))
                    .contains("block.bits is damaged")
            );
        }
    }
}

#[test]
fn a_live_pipe_is_answered_line_by_line() {
    let folder = blocklist();
    let mut child = folder.spawn(&["match", "block.bits"]);
    let mut answers = BufReader::new(child.stdout.take().unwrap()).lines();
    for address in ["10.0.0.1", "0.0.0.0"] {
        write!(child.stdin.as_ref().unwrap(), "1.1.1.1\n{address}\n").unwrap();
        assert_eq!(answers.next().unwrap().unwrap(), address);
    }
    assert!(child.wait().unwrap().success());
}

#[test]
fn writers_take_turns() {
    let folder = blocklist();
    let children: Vec<_> = (1..=6).map(|_| folder.spawn(&["add", "block.bits"])).collect();
    let finish = |(number, mut child): (u8, std::process::Child)| {
        writeln!(child.stdin.take().unwrap(), "9.9.9.{number}").unwrap();
        child
    };
    for mut child in (1..).zip(children).map(finish).collect::<Vec<_>>() {
        assert!(child.wait().unwrap().success());
    }
    assert_eq!(stdout(folder.run(&["list", "block.bits"])).lines().count(), 9);
}

#[test]
fn a_change_keeps_all_that_a_format_says() {
    let folder = Folder::with("string", [0, 0x80, 0]);
    let content = |name| fs::read(folder.path().join(name)).unwrap();
    folder.piped(&["remove", "string", "--from", "redis"], "8\n").success();
    assert_eq!(content("string"), [0; 3]);

    folder.piped(&["build", "bitmap", "-o", "wide", "--format", "roaring64"], "1\n").success();
    folder.piped(&["add", "wide", "--from", "redis"], "5\n").success();
    assert_eq!(
        roaring::RoaringTreemap::deserialize_from(&content("wide")[..]).unwrap(),
        [1, 5].into()
    );

    folder.piped(&["build", "bitmap", "-o", "empty"], "").success();
    folder.piped(&["remove", "empty"], "1.2.3.4\n").success();
    folder.piped(&["add", "empty"], "5\n").success();

    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&content("empty")).unwrap();
    fs::write(folder.path().join("five.gz"), gzip.finish().unwrap()).unwrap();
    folder.run(&["list", "five.gz"]).stdout("5\n");
    folder.piped(&["add", "five.gz"], "6\n").code(1);
}

#[test]
fn a_result_of_crowded_and_scattered_ids_spills_or_is_refused() {
    let scatter = |n: u64, bits: u32| (n + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - bits);
    let mixed =
        |n: u64| [scatter(n, 64), scatter(n % 900, 35), (3 << 32) + n, (9 << 40) + n, n % 77];
    let members: Vec<u64> = (0..30_000).flat_map(mixed).collect();
    let text: String = members.iter().map(|member| format!("{member}\n")).collect();
    let folder = Folder::with("ids", &text);
    folder.run(&["index", "ids", "--no-header"]).success();
    folder.run(&["query", "ids.sift", "FROM t", "--memory", "1M", "-o", "a.roaring"]).success();
    folder.run(&["build", "bitmap", "ids", "-o", "native"]).success();
    folder.run(&["merge", "native", "-o", "b.roaring"]).success();
    let expected = roaring::RoaringTreemap::from_iter(members);
    for name in ["a.roaring", "b.roaring"] {
        let bytes = fs::read(folder.path().join(name)).unwrap();
        assert!(roaring::RoaringTreemap::deserialize_from(&bytes[..]).unwrap() == expected);
    }
    let narrow = "SELECT column0 % 1000003 * 4000 FROM t";
    let refusal = folder.run(&["query", "ids.sift", narrow, "--memory", "1M", "-o", "c.roaring"]);
    assert!(stderr(refusal.code(1)).contains("raise --memory"));
}
