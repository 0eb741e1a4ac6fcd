//! Stored bytes never change, and bad ones are refused.

use bitsift_envelope::Format;
use bitsift_sketch::filter::*;
use bitsift_sketch::{CountMin, HeavyKeeper, HyperLogLog, Result, Save, TopK};

use crate::key;

type Sample = (Format, Vec<u8>, fn(&[u8]) -> Result<()>);

fn sample<T: Save>(
    empty: Result<T>,
    add: fn(&mut T, &[u8]),
    reads: fn(&[u8]) -> Result<()>,
) -> Sample {
    let mut structure = empty.unwrap();
    (0..40).for_each(|number| add(&mut structure, &key(number % 33)));
    (T::FORMAT, structure.to_bytes(), reads)
}

fn samples() -> [Sample; 11] {
    fn insert(filter: &mut impl Insert, key: &[u8]) {
        filter.insert(key).unwrap();
    }
    fn ask(filter: impl Membership) {
        std::hint::black_box((filter.contains(b"a"), filter.error()));
    }
    let hll = |bytes: &[u8]| HyperLogLog::open(bytes).map(|it| _ = it.estimate());
    [
        sample(Bloom::new(40, 0.01), insert, |bytes| Bloom::open(bytes).map(ask)),
        sample(BlockedBloom::new(40, 0.01), insert, |bytes| BlockedBloom::open(bytes).map(ask)),
        sample(CountingBloom::new(40, 0.01, 4), insert, |bytes| {
            CountingBloom::open(bytes).map(ask)
        }),
        sample(ScalableBloom::new(10, 0.01), insert, |bytes| {
            ScalableBloom::<_, Native>::open(bytes).map(ask)
        }),
        sample(Cuckoo::new(10, 0.01), insert, |bytes| Cuckoo::open(bytes).map(ask)),
        sample(
            Fuse::from_keys((0..33).map(key), 0.01),
            |_, _| {},
            |bytes| Fuse::open(bytes).map(ask),
        ),
        sample(HyperLogLog::new(5), HyperLogLog::insert, hll),
        sample(HyperLogLog::new(14), HyperLogLog::insert, hll),
        sample(
            CountMin::with_size(9, 3),
            |it, key| it.add(key, 2),
            |bytes| CountMin::open(bytes).map(|it| _ = it.estimate(b"a")),
        ),
        sample(
            TopK::new(3, 0.2),
            |it, key| it.add(key, 2),
            |bytes| TopK::open(bytes).map(|it| _ = it.leaders()),
        ),
        sample(
            HeavyKeeper::new(3, 8, 2, 0.9),
            |it, key| _ = it.add(key, 2),
            |bytes| HeavyKeeper::open(bytes).map(|mut it| _ = it.add(b"a", 1)),
        ),
    ]
}

/// If this fails, files of earlier releases would lose their keys: add a format version instead.
#[test]
fn version_one_is_frozen() {
    let checksums = samples().map(|(_, bytes, _)| u32::from_le_bytes(*bytes.last_chunk().unwrap()));
    assert_eq!(
        checksums,
        [
            4272656669, 3011816234, 473731624, 2230275541, 2195779415, 414632757, 257147526,
            4223128949, 2487993850, 3246337372, 592531432
        ]
    );
}

/// The same for the paths that only larger filters take: several stretches of peeling, every load of
/// a cuckoo table, long walks of kicks, and each number of probes. A replica must place keys alike.
#[test]
fn larger_filters_are_frozen_too() {
    fn checksum(filter: &impl Save) -> u32 {
        u32::from_le_bytes(*filter.to_bytes().last_chunk().unwrap())
    }
    let hashes: Vec<u64> = (0..300_000).map(|number| bitsift_sketch::hash(&key(number))).collect();
    let fuses = [0.004, 1e-4].map(|error| checksum(&Fuse::from_hashes(&hashes, error).unwrap()));
    let cuckoos = [(20_000, 0.03), (20_000, 3e-4), (20_000, 1e-6), (900_000, 0.01)].map(
        |(capacity, error)| {
            let mut filter = Cuckoo::new(capacity, error).unwrap();
            for batch in hashes.chunks(10_000) {
                filter.insert_hashes(batch).unwrap();
                assert!(batch.iter().step_by(3).all(|&hash| filter.remove_hash(hash)));
            }
            assert!(hashes[1..10_000].iter().step_by(3).all(|&hash| filter.remove_hash(hash)));
            checksum(&filter)
        },
    );
    let blooms = (1..=20).fold(0, |all, probes| {
        let mut filter = Bloom::with_bits(100_003, probes).unwrap();
        filter.insert_hashes(&hashes[..3000]).unwrap();
        all ^ checksum(&filter)
    });
    assert_eq!(
        (fuses, cuckoos, blooms),
        ([2572521162, 4203916361], [1427737342, 2780980424, 896593095, 2179971486], 1863185471)
    );
}

#[test]
fn damage_is_refused_and_forgery_never_panics() {
    for (format, bytes, reads) in samples() {
        reads(&bytes).unwrap();
        let payload = format.open(&bytes).unwrap();
        for at in 0..payload.len() {
            let mut damaged = bytes.clone();
            damaged[at] ^= 1;
            assert!(reads(&damaged).is_err() && reads(&bytes[..at]).is_err());
            for byte in [0, 1, 0x40, 0xff] {
                let mut forged = payload.to_vec();
                forged[at] = byte;
                let _ = reads(&format.seal(&forged));
            }
        }
        let newer = reads(&Format { version: 2, ..format }.seal(payload)).unwrap_err();
        assert!(newer.to_string().contains(&format!("{} format version 2", format.name)));
    }
}
