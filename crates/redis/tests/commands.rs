//! The commands without a server. `tests/redis` has those that need one.

use std::collections::BTreeSet;

use bitsift_redis::{Layout, Memory, Reply, Value};

/// The reply as RESP2 would have it, on one line.
fn shown(reply: &Reply) -> String {
    let list = |parts: Vec<String>| format!("[{}]", parts.join(" "));
    match reply {
        Reply::Nil => "nil".into(),
        Reply::Status(text) => (*text).into(),
        Reply::Bool(truth) => u8::from(*truth).to_string(),
        Reply::Count(number) => number.to_string(),
        Reply::Integer(number) => number.to_string(),
        Reply::Double(number) => number.to_string(),
        Reply::Bytes(bytes) => String::from_utf8_lossy(bytes).into(),
        Reply::Array(all) => list(all.iter().map(shown).collect()),
        Reply::Counts(all) => list(all.iter().map(u64::to_string).collect()),
        Reply::Map(all) => {
            list(all.iter().map(|(name, it)| format!("{name} {}", shown(it))).collect())
        }
        Reply::ByProtocol(both) => shown(&both[0]),
        Reply::Error(error) => format!("-{}", error.0),
    }
}

fn run(keys: &mut Memory, command: &str) -> String {
    shown(&keys.run(&command.split_whitespace().collect::<Vec<_>>()))
}

/// Each line is `command => reply`. A reply that ends with `...` gives its start.
fn check(script: &str) {
    let mut keys = Memory::default();
    for (command, expected) in script.lines().filter_map(|line| line.split_once(" => ")) {
        let reply = run(&mut keys, command);
        assert!(
            expected
                .strip_suffix("...")
                .map_or(reply == expected, |start| reply.starts_with(start)),
            "{command}: {reply}"
        );
    }
}

#[test]
fn bloom_filters() {
    check(
        "BF.RESERVE k 0.01 1000000000000000000 => -ERR capacity must be in the range [1, 1073741824]
        BF.RESERVE k 0.000001 1000000000 => -ERR Insufficient memory to create filter...
        BF.RESERVE k nan 10 => -ERR error rate must...
        BF.RESERVE k 0.01 10 NONSCALING EXPANSION 2 => -Nonscaling filters cannot expand
        BF.RESERVE b 0.99 3 NONSCALING => OK
        BF.ADD b 1 => 1
        BF.RESERVE b 0.1 3 => -ERR item exists
        BF.RESERVE nonscaling 0.0001 2 => OK
        BF.MADD nonscaling a b c a => [1 1 1 0]
        BF.INFO nonscaling FILTERS => [2]
        BF.INSERT f CAPACITY 2 ERROR 0.0001 NONSCALING ITEMS a b c d => [1 1 -ERR non scaling filter is full]
        BF.MEXISTS f a b c => [1 1 0]
        BF.INFO f EXPANSION => [nil]
        BF.INSERT g NOCREATE ITEMS a => -ERR not found
        BF.INSERT g CAPACITY 5 => -ERR wrong number of arguments for 'bf.insert' command
        BF.ADD x one => 1
        BF.ADD y two => 1
        BF.MERGE z x y => OK
        BF.MEXISTS z one two three => [1 1 0]
        BF.CARD z => 2
        BF.MERGE z f => -ERR only structures of the same size...
        CF.ADD z 1 => -WRONGTYPE...
        CF.EXISTS z one => 0",
    );
}

#[test]
fn a_union_never_passes_the_promise_and_equal_layers_never_run_out() {
    let mut keys = Memory::default();
    let items =
        |range: std::ops::Range<u32>| range.map(|item| format!(" {item}")).collect::<String>();
    run(&mut keys, &format!("BF.MADD a{}", items(0..100)));
    run(&mut keys, &format!("BF.MADD b{}", items(100..200)));
    assert!(run(&mut keys, "BF.MERGE c a b").contains("would pass"));
    assert_eq!(run(&mut keys, "BF.MERGE c a a"), "OK");
    assert!(
        !run(&mut keys, &format!("BF.INSERT e CAPACITY 10 EXPANSION 1 ITEMS{}", items(0..2000)))
            .contains("ERR")
    );
    assert!(!run(&mut keys, &format!("BF.MEXISTS e{}", items(0..2000))).contains('0'));
    assert_eq!(run(&mut keys, "BF.INFO e FILTERS"), "[71]");
    run(
        &mut keys,
        &format!("BF.INSERT steep CAPACITY 2000 EXPANSION 32768 ITEMS{}", items(0..2100)),
    );
    assert_eq!(run(&mut keys, "BF.INFO steep CAPACITY"), format!("[{}]", 2000 + (1 << 25)));
}

#[test]
fn cuckoo_filters() {
    let mut keys = Memory::default();
    run(&mut keys, "CF.RESERVE c 1000 EXPANSION 2");
    (0..60).for_each(|_| assert_eq!(run(&mut keys, "CF.ADD c hot"), "1"));
    assert!(keys.values[&b"c"[..]].memory() < 4000 && run(&mut keys, "CF.COUNT c hot") == "60");
    for (command, items) in
        [("CF.ADD", 0..20_000), ("CF.DEL", 0..10_000), ("CF.EXISTS", 10_000..20_000)]
    {
        items.for_each(|item| assert_eq!(run(&mut keys, &format!("{command} c {item}")), "1"));
    }
    assert!(
        run(&mut keys, "CF.DEBUG c").starts_with("bktsize:2 buckets:512 items:10060 deletes:10000")
    );
    check(&format!(
        "CF.RESERVE f 3 => -Capacity must be...
        CF.RESERVE f 4 BUCKETSIZE 256 => -BUCKETSIZE: value must be in the range [1, 255]
        CF.RESERVE f 4 EXPANSION 0 => OK
        CF.INSERTNX f ITEMS a a => [1 0]
        CF.INSERT f ITEMS {} => [1 1 1...
        CF.INSERT f ITEMS a => [-1]
        CF.ADD f a => -Filter is full
        CF.DEL none a => -Not found
        CF.LOADCHUNK new 1 {} => -Invalid header...",
        "a ".repeat(9),
        "x".repeat(38)
    ));
}

#[test]
fn counting_sketches() {
    check(
        "CMS.INITBYPROB a 0.001 0.01 => OK
        CMS.INFO a => [width 2000 depth 7 count 0]
        CMS.INITBYDIM b 2000 7 => OK
        CMS.INCRBY a x 5 y 2 => [5 2]
        CMS.INCRBY a x 1 y -1 => -CMS: Number cannot be negative
        CMS.MERGE b 2 a a WEIGHTS 3 -1 => OK
        CMS.MERGE b 1 a WEIGHTS -1 => -CMS: MERGE overflow
        CMS.MERGE b 2 a => -CMS: wrong number of keys
        CMS.QUERY b x y z => [10 4 0]
        CMS.INCRBY a z 4294967295 z 1 => [-CMS: INCRBY overflow -CMS: INCRBY overflow]
        CMS.QUERY a z => [4294967295]
        TOPK.RESERVE t 2 50 4 0.9 => OK
        TOPK.INCRBY t a 3 b 5 c 9 => [nil nil a]
        TOPK.LIST t WITHCOUNT => [c 9 b 5]
        TOPK.QUERY t a b => [0 1]
        TOPK.ADD none a => -TopK: key does not exist",
    );
}

#[test]
fn a_batch_that_would_block_the_server_is_refused_whole() {
    let items: String = (0..60_000).map(|item| format!(" {item}")).collect();
    check(&format!(
        "CMS.INITBYDIM deep 10 1024 => OK
        CMS.QUERY deep{items} => -ERR this batch would block the server; send at most 24414 at once
        TOPK.RESERVE t 3 10 64 1 => OK
        TOPK.INCRBY t{items} => -ERR this batch would block...
        TOPK.LIST t => []
        TOPK.INCRBY t a 100000 b 100000 b 5 => [nil nil nil]"
    ));
}

/// A large increment is taken in one step, and must wear a cell down as single items do.
#[test]
fn a_large_increment_wears_as_many_small_ones_do() {
    for (decay, held, count) in
        [(1.0, 300, 1000), (0.999, 500, 2000), (0.999, 2000, 3000), (0.9, 30, 900)]
    {
        let counts = |add: String| {
            let mut keys = Memory::default();
            run(&mut keys, &format!("TOPK.RESERVE t 2 1 1 {decay}"));
            run(&mut keys, &format!("TOPK.INCRBY t a {held}"));
            run(&mut keys, &add);
            let Reply::Counts(counts) = keys.run(&["TOPK.COUNT", "t", "a", "b"]) else { panic!() };
            counts[0] as f64 - counts[1] as f64
        };
        let at_once = counts(format!("TOPK.INCRBY t b {count}"));
        let singly = counts(format!("TOPK.ADD t{}", " b".repeat(count)));
        let tolerance = if decay == 1.0 { 0.0 } else { 0.15 * singly.abs() };
        assert!((at_once - singly).abs() <= tolerance, "{decay}: {at_once} and {singly}");
    }
}

#[test]
fn suggestions() {
    check(
        "FT.SUGADD s Hello 2 PAYLOAD p => 1
        FT.SUGADD s hello 1 => 2
        FT.SUGADD s ÉCOLE 1 => 3
        FT.SUGADD s hello 4 INCR => 3
        FT.SUGGET s HE WITHSCORES WITHPAYLOADS => [hello 5 nil Hello 2 p]
        FT.SUGGET s eco => []
        FT.SUGGET s eco FUZZY MAX 1 => [ÉCOLE]
        FT.SUGADD s x nan => -ERR invalid score
        FT.SUGDEL s Hello => 1
        FT.SUGLEN s => 2
        FT.SUGADD s İzmir 1 => 3
        FT.SUGGET s iz => [İzmir]",
    );
}

#[test]
fn bitmaps_at_their_edges() {
    check(
        "R.SETBIT new 5 0 => 0
        R.GETBIT new 5 => 0
        R.SETBIT new 4294967296 1 => -ERR invalid offset: must be an unsigned 32 bit integer
        R.SETFULL all => OK
        RB.BITCOUNT all => 4294967296
        R.BITOP AND same all all all all all all => 4294967296
        R.BITPOS all 0 => -1
        R.GETINTARRAY all => -ERR a reply lists at most...
        R.RANGEINTARRAY all 4294967294 4294967295 => [4294967294 4294967295]
        R64.SETFULL wide => -ERR a range...
        R64.SETBIT wide 18446744073709551615 1 => 0
        R64.BITOP NOT x wide => -ERR a range...
        R64.GETBITARRAY wide => -ERR the text...
        R.SETRANGE r 0 3 => OK
        R.BITPOS r 0 => 3
        R.BITOP NOT n r 4 => 2
        R.GETBITARRAY n => 00011
        R.CLEARBITS n 3 3 9 COUNT => 1
        R.CONTAINS all r ALL_STRICT => 1
        R.JACCARD r r => 1
        R.MIN none => -1",
    );
}

#[test]
fn bit_operations_agree_with_counting() {
    let mut random = fastrand::Rng::with_seed(1);
    for (prefix, step) in [("R", 30_000), ("R64", 1 << 31)].repeat(20) {
        let mut keys = Memory::default();
        let sets =
            [(); 3].map(|()| (0..8).map(|_| step * random.u64(..12)).collect::<BTreeSet<u64>>());
        let spell =
            |members: Vec<u64>| members.iter().map(u64::to_string).collect::<Vec<_>>().join(" ");
        for (name, set) in sets.iter().enumerate() {
            run(
                &mut keys,
                &format!("{prefix}.SETINTARRAY {name} {}", spell(set.iter().copied().collect())),
            );
        }
        for name in ["AND", "OR", "XOR", "DIFF", "DIFF1", "ANDOR", "ONE"] {
            let holds = |member: &u64| {
                let (first, all) = (
                    sets[0].contains(member),
                    sets.iter().filter(|it| it.contains(member)).count(),
                );
                match name {
                    "AND" => all == 3,
                    "OR" => all > 0,
                    "XOR" => all % 2 == 1,
                    "DIFF" => first && all == 1,
                    "DIFF1" => !first && all > 0,
                    "ANDOR" => first && all > 1,
                    _ => all == 1,
                }
            };
            let expected: Vec<u64> = (0..12).map(|it| it * step).filter(holds).collect();
            assert_eq!(
                run(&mut keys, &format!("{prefix}.BITOP {name} d 0 1 2")),
                expected.len().to_string()
            );
            assert_eq!(
                run(&mut keys, &format!("{prefix}.GETINTARRAY d")),
                format!("[{}]", spell(expected))
            );
        }
    }
}

/// A replica that starts from stored bytes at any moment gives the primary's replies from then on.
#[test]
fn random_commands_never_panic_and_stored_values_go_on_alike() {
    let words = "a b 0 1 1 2 3 7 100 70000 -1 0.01 0.9 nan 4294967295 18446744073709551615 ITEMS CAPACITY EXPANSION \
                 NONSCALING WEIGHTS AND NOT XOR COUNT MAX FUZZY INCR";
    let (words, commands): (Vec<_>, Vec<_>) = (
        words.split(' ').collect(),
        Memory::commands().filter(|it| !it.ends_with("array") && !it.ends_with("range")).collect(),
    );
    let mut random = fastrand::Rng::with_seed(2);
    for layout in [Layout::Bitsift, Layout::RedisBloom].repeat(6) {
        let [mut primary, mut replica] = [(); 2].map(|()| Memory { layout, ..Memory::default() });
        for step in 0..1500 {
            let name = random.choice(&commands).unwrap();
            let arguments: Vec<_> =
                (0..random.usize(..5)).map(|_| *random.choice(&words).unwrap()).collect();
            let command = format!("{name} {} {}", &name[..2], arguments.join(" "));
            assert_eq!(run(&mut primary, &command), run(&mut replica, &command), "{command}");
            if step % 300 == 299 {
                replica.values = primary
                    .values
                    .iter()
                    .map(|(key, it)| (key.clone(), Value::from_bytes(&it.to_bytes()).unwrap()))
                    .collect();
            }
        }
    }
}

#[test]
fn a_word_list_that_miscounts_its_words_is_refused() {
    use bitsift_tree::{Dictionary, Words};
    let mut words = Words::new();
    ["tea", "teal"].iter().for_each(|word| words.add(word.as_bytes(), 1.0).unwrap());
    let mut payload = Dictionary::FORMAT.open(&words.to_bytes()).unwrap().to_vec();
    let at = payload.len() - 20;
    for (count, is_loaded) in [(2u64, true), (1, false), (1 << 40, false)] {
        payload[at..at + 8].copy_from_slice(&count.to_le_bytes());
        let loaded = bitsift_redis::Value::from_bytes(&Dictionary::FORMAT.seal(&payload));
        assert_eq!(loaded.is_ok(), is_loaded, "{count}");
    }
}
