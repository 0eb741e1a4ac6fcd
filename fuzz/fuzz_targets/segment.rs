//! A segment whose bytes are changed, and whose checksums are then set right, never panics a query.
#![no_main]

use std::fs;
use std::sync::LazyLock;

use bitsift_envelope::Format;
use bitsift_table::{Builder, Index, Layout};
use serde_json::Value;

const FORMAT: Format = Format { name: "index", tag: *b"INDX", version: 1 };
const QUERIES: [&str; 9] = [
    "FROM t",
    "SELECT count(*) FROM t WHERE word IN ('w3', 'w7')",
    "SELECT few, count(*), sum(n) FROM t WHERE few > 0 AND word = 'w4' AND n < 200 GROUP BY 1",
    "SELECT count(*), sum(n), min(word), max(price), count(DISTINCT wide) FROM t WHERE n > 3",
    "SELECT word, few, avg(price), median(n) FROM t WHERE few <> 1 OR wah = 2 GROUP BY ALL",
    "SELECT word, count(*) FROM t GROUP BY word",
    "SELECT n FROM t WHERE word LIKE '%1' OR price BETWEEN 2 AND 9 ORDER BY price DESC LIMIT 3",
    "SELECT tag, count(*) FROM t, unnest(tags) u(tag) WHERE list_contains(tags, 'a') GROUP BY 1",
    "SELECT upper(word), n // 7 FROM t WHERE n + few IN (1, 5, 9, 20, 33) AND wide > 0",
];

/// The manifest of a sound index, and its one segment's data.
static SOUND: LazyLock<(Value, Vec<u8>)> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let (csv, path) = (folder.path().join("t.csv"), folder.path().join("t.sift"));
    let row = |n: u128| {
        let (few, price) =
            (n % 3, if n.is_multiple_of(7) { String::new() } else { format!("{n}.5e0") });
        format!("{n},w{},{few},{few},{price},{},a|t{few}\n", n % 20, n.pow(15))
    };
    fs::write(
        &csv,
        "n,word,few,wah,price,wide,tags\n".to_owned() + &(0..300).map(row).collect::<String>(),
    )
    .unwrap();
    let mut builder = Builder { layouts: vec![("wah".into(), Layout::Wah)], ..Builder::default() };
    builder.read.tags.push(("tags".into(), None));
    builder.build(&[csv], &path).unwrap();
    let manifest: Value =
        serde_json::from_slice(FORMAT.open(&fs::read(path.join("manifest")).unwrap()).unwrap())
            .unwrap();
    let number = |name| manifest["segments"][0][name].as_u64().unwrap();
    let mut data = fs::read(path.join(name_of(number("fingerprint")))).unwrap();
    data.truncate(number("data_bytes") as usize);
    (manifest, data)
});

fn name_of(fingerprint: u64) -> String {
    format!("000000-{fingerprint:016x}.segment")
}

libfuzzer_sys::fuzz_target!(|changes: Vec<(u16, u8)>| {
    let ((mut manifest, mut data), folder) = (SOUND.clone(), tempfile::tempdir().unwrap());
    let length = data.len();
    changes.into_iter().for_each(|(at, byte)| data[usize::from(at) % length] = byte);
    let checksums: Vec<u8> =
        data.chunks(4096).flat_map(|page| crc32fast::hash(page).to_le_bytes()).collect();
    let fingerprint = bitsift_sketch::hash(&checksums);
    manifest["segments"][0]["fingerprint"] = fingerprint.into();
    fs::write(folder.path().join(name_of(fingerprint)), [data, checksums].concat()).unwrap();
    fs::write(folder.path().join("manifest"), FORMAT.seal(manifest.to_string().as_bytes()))
        .unwrap();

    let index = Index::open(folder.path()).unwrap().with_memory(256 << 20);
    let _ = (index.verify(), index.info());
    for batch in QUERIES.iter().flat_map(|sql| index.query(sql)).flatten().flatten() {
        (0..batch.rows()).flat_map(|row| batch.row(row)).for_each(|value| _ = value.to_string());
    }
});
