//! Any payload of any of the module's values, RedisBloom's too, is refused under a sound checksum, or
//! gives a value that commands can change and that can be stored and loaded again.
#![no_main]

use bitsift_envelope::Format;
use bitsift_redis::{Memory, Value};

/// Each tag, with the type and encoding that a value of RedisBloom's begins with.
const KINDS: [(&[u8; 4], &[u64]); 15] = [
    (b"RBLV", &[0, 0]),
    (b"RBLV", &[0, 1]),
    (b"RBLV", &[0, 3]),
    (b"RBLV", &[0, 4]),
    (b"RBLV", &[1, 4]),
    (b"RBLV", &[2, 0]),
    (b"RBLV", &[2, 1]),
    (b"RBLV", &[3, 0]),
    (b"RBLM", &[]),
    (b"RCUC", &[]),
    (b"RCUD", &[]),
    (b"CMIN", &[]),
    (b"HEVY", &[]),
    (b"RB64", &[]),
    (b"RSUG", &[]),
];

/// None of them makes a value grow, which a sound header may ask gigabytes for.
const COMMANDS: [&str; 17] = [
    "BF.MEXISTS k a b",
    "BF.INFO k",
    "BF.MERGE k k",
    "CF.COUNT k a",
    "CF.DEL k a",
    "CF.COMPACT k",
    "CF.INFO k",
    "CF.SCANDUMP k 1",
    "CMS.INCRBY k a 7",
    "CMS.MERGE k 2 k k",
    "TOPK.INCRBY k a 900 b 1",
    "TOPK.COUNT k a",
    "TOPK.LIST k WITHCOUNT",
    "R64.SETBIT k 7 1",
    "R64.MAX k",
    "FT.SUGADD k a 1",
    "FT.SUGGET k a FUZZY",
];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&kind, rest)) = bytes.split_first() else { return };
    let (&tag, numbers) = KINDS[usize::from(kind) % KINDS.len()];
    let start = numbers.iter().flat_map(|number| number.to_le_bytes());
    let payload: Vec<u8> = start.chain(rest.iter().copied()).collect();
    let Ok(value) = Value::from_bytes(&Format { name: "value", tag, version: 1 }.seal(&payload))
    else {
        return;
    };
    let mut keys = Memory::default();
    keys.values.insert(b"k".to_vec(), value);
    for command in COMMANDS {
        keys.run(&command.split(' ').collect::<Vec<_>>());
    }
    let stored = keys.values[&b"k"[..]].to_bytes();
    assert_eq!(Value::from_bytes(&stored).unwrap().to_bytes(), stored);
});
