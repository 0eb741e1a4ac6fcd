//! Inputs that are not plain lines: bitmaps, other stored data, and quoted fields.

use std::fs;
use std::io::Write;

use roaring::{RoaringBitmap, RoaringTreemap};

use crate::{Folder, stderr, stdout};

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(bytes).unwrap();
    packed.finish().unwrap()
}

fn lines(members: impl Iterator<Item = u64>) -> String {
    members.map(|member| format!("{member}\n")).collect()
}

#[test]
fn the_lines_of_a_bitmap_are_its_members() {
    let narrow = |members: Vec<u32>| {
        let (mut set, mut bytes) = (RoaringBitmap::from_iter(members), Vec::new());
        set.optimize();
        set.serialize_into(&mut bytes).unwrap();
        (bytes, lines(set.iter().map(u64::from)))
    };
    let wide = |members: Vec<u64>| {
        let (set, mut bytes) = (RoaringTreemap::from_iter(members), Vec::new());
        set.serialize_into(&mut bytes).unwrap();
        (bytes, lines(set.iter()))
    };
    let buckets = |count: u64| wide((0..count).map(|high| high << 32 | 7).collect());
    for (bytes, expected) in [
        narrow(vec![]),
        narrow(vec![10, 2570, u32::MAX]),
        narrow((5..70_000).chain((1 << 20..1 << 21).step_by(3)).collect()),
        // Its first kilobytes are ";0AA" and then only the letter U.
        narrow(
            (0..0x4142)
                .flat_map(|key| (0..9 - key % 2 * 8).map(move |low| key << 16 | low))
                .collect(),
        ),
        wide(vec![]),
        wide(vec![1, 1 << 40, u64::MAX]),
        // Counts that are also a cookie, a byte-order mark and gzip's signature.
        buckets(12346),
        buckets(12347),
        buckets(0xfeff),
        buckets(0x08_8b1f),
    ] {
        let folder = Folder::with("set", &bytes);
        assert!(stdout(folder.run(&["uniq", "set"])) == expected);
        assert!(stdout(folder.piped(&["uniq", "--raw"], gzip(&bytes))) == expected);
        if !expected.is_empty() {
            assert!(stdout(folder.piped(&["uniq", "-z"], bytes)) == expected.replace('\n', "\0"));
        }
    }
}

#[test]
fn a_native_bitmap_serves_every_command_and_its_damage_is_found() {
    let folder = Folder::with("seen", "10.0.0.2\n10.0.0.3\n");
    folder.piped(&["build", "bitmap", "-o", "s.bits"], "10.0.0.2\n10.0.0.1\n").success();
    folder.run(&["diff", "s.bits", "seen"]).success().stdout("10.0.0.1\n");
    folder.run(&["build", "words", "s.bits", "-o", "words"]).success();
    folder.run(&["match", "words", "s.bits", "-c"]).success().stdout("2\n");
    let sound = fs::read(folder.path().join("s.bits")).unwrap();
    for at in 16..sound.len() {
        let mut flipped = sound.clone();
        flipped[at] ^= 1;
        for damaged in [&flipped[..], &sound[..at]] {
            fs::write(folder.path().join("bad"), damaged).unwrap();
            assert!(stderr(folder.run(&["uniq", "bad"]).code(1).stdout("")).contains("damaged"));
        }
    }
}

#[test]
fn other_stored_data_is_refused_by_name() {
    let folder = Folder::with("keys", "10.0.0.1\n");
    let refuses = |name: &str, what: &str| {
        let bytes = fs::read(folder.path().join(name)).unwrap();
        for refusal in [
            folder.run(&["distinct", name]),
            folder.run(&["build", "hll", name, "--raw", "-o", "out"]),
            folder.piped(&["top", "--approx", "-z"], gzip(&bytes)),
        ] {
            assert!(stderr(refusal.code(1)).contains(what), "{name}");
        }
    };
    for kind in [
        "bloom",
        "counting",
        "scalable",
        "cuckoo",
        "fuse",
        "hll",
        "count-min",
        "top-k",
        "words",
        "networks",
    ] {
        folder.run(&["build", kind, "keys", "-o", kind]).success();
        refuses(kind, &format!(" {kind}"));
    }
    folder.run(&["build", "hll", "keys", "--format", "redis", "-o", "a"]).success();
    refuses("a", "Redis HyperLogLog");
    folder
        .run(&["build", "bloom", "keys", "--format", "parquet", "--type", "text", "-o", "b"])
        .success();
    refuses("b", "Parquet Bloom filter");
    folder.piped(&["index", "-", "-o", "t.sift"], "n\n1\n").success();
    folder.run(&["query", "t.sift", "FROM t", "--format", "parquet", "-o", "c"]).success();
    refuses("c", "a Parquet file");
    let files = fs::read_dir(folder.path().join("t.sift")).unwrap().map(|it| it.unwrap().path());
    for path in files.chain([folder.path().join("t.sift")]) {
        assert!(stderr(folder.run(&["uniq", path.to_str().unwrap()]).code(1)).contains("an index"));
    }
}

#[test]
fn text_that_starts_like_a_signature_is_text() {
    let folder = Folder::with("none", "");
    let long = lines(0..200_000);
    for start in [";0", ";0;1;2", ":0", "PAR1", "PAR1,PAR2", "PARENTS", "HYLL", "bitsift"] {
        for text in [format!("{start}\n"), format!("{start}\n{long}")] {
            assert!(stdout(folder.piped(&["uniq"], text.clone())) == text, "{start}");
            let zeroed = text.replace('\n', "\0");
            assert!(stdout(folder.piped(&["uniq", "-z"], zeroed.clone())) == zeroed, "{start}");
        }
    }
    let found = "bitsift\0BMAP\0bitsift/src\0";
    folder.piped(&["uniq", "-z"], found).success().stdout(found);
}

#[test]
fn quoting_that_changes_a_key_is_an_error_unless_raw() {
    let folder = Folder::with("t.csv", "a,b\n\"Doe, J\",j@x\n");
    folder.piped(&["build", "words", "-o", "words"], "b\n").success();
    for command in [
        &["uniq"][..],
        &["distinct", "--approx"],
        &["largest"],
        &["intersect", "t.csv"],
        &["build", "bloom", "-o", "out"],
        &["add", "words"],
        &["match", "words"],
        &["lookup", "words"],
    ] {
        let refusal = stderr(folder.run(&[command, &["t.csv", "-d,", "-f2"]].concat()).code(1));
        assert!(["line 2", "quoted", "--raw"].iter().all(|it| refusal.contains(it)), "{refusal}");
    }
    folder.run(&["uniq", "t.csv", "-d,", "-f2", "--raw"]).success().stdout("b\n J\"\n");
}

#[test]
fn a_bitmap_that_may_hold_addresses_is_not_compared_with_them() {
    let folder = Folder::with("ip.txt", "10.0.0.1\n");
    folder.run(&["build", "bitmap", "ip.txt", "-o", "ip.roaring"]).success();
    folder.run(&["build", "bitmap", "ip.txt", "-o", "ip.bits"]).success();
    folder.run(&["merge", "ip.roaring", "ip.roaring", "-o", "merged.bits"]).success();
    for command in [
        &["diff", "ip.txt", "ip.roaring"][..],
        &["diff", "ip.roaring", "ip.txt"],
        &["intersect", "ip.bits", "merged.bits"],
        &["union", "-", "ip.roaring"],
        &["distinct", "--approx", "ip.roaring", "-"],
    ] {
        let refusal = stderr(folder.piped(command, "address\n10.0.0.1\n").code(1));
        assert!(refusal.contains("--addresses"), "{refusal}");
    }
    let listed = stdout(folder.run(&["list", "ip.roaring", "--addresses"]));
    folder.piped(&["diff", "ip.txt", "-"], listed).success().stdout("");
    folder.piped(&["diff", "-", "ip.roaring"], "167772161\n1.5\n").success().stdout("1.5\n");
}
