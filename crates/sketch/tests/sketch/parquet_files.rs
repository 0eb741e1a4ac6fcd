//! Parquet's filters, exchanged with the `parquet` crate.

use bitsift_bitmap::Level;
use bitsift_sketch::filter::{BlockedBloom, Insert, Membership};
use parquet::bloom_filter::Sbbf;

#[test]
fn every_vector_level_writes_the_bytes_of_the_parquet_crate() {
    for (level, count) in Level::supported()
        .into_iter()
        .flat_map(|level| [1, 300, 20_000i64].map(|count| (level, count)))
    {
        let mut ours = level.run(|| BlockedBloom::for_parquet(count as u64, 0.01)).unwrap();
        let mut theirs = Sbbf::new_with_num_of_bytes(ours.buckets().as_flattened().len());
        for number in 0..count {
            ours.insert(&number.to_le_bytes()).unwrap();
            theirs.insert(&number);
        }
        let (mut our_bytes, mut their_bytes) = (Vec::new(), Vec::new());
        ours.write_parquet_to(&mut our_bytes).unwrap();
        theirs.write(&mut their_bytes).unwrap();
        assert!(our_bytes == their_bytes, "{}", level.name());

        let (ours, theirs) = (
            level.run(|| BlockedBloom::open_parquet(&their_bytes)).unwrap(),
            Sbbf::from_bytes(&our_bytes).unwrap(),
        );
        assert!(
            (0..40_000i64)
                .all(|number| ours.contains(&number.to_le_bytes()) == theirs.check(&number))
        );
    }
}

#[test]
#[ignore = "needs BITSIFT_DATA"]
fn the_filter_that_parquet_mr_wrote() {
    let folder = std::path::PathBuf::from(std::env::var_os("BITSIFT_DATA").unwrap());
    let bytes = std::fs::read(folder.join("parquet-testing/data/bloom_filter.xxhash.bin")).unwrap();
    let filter = BlockedBloom::open_parquet(&bytes).unwrap();
    assert!(
        ["hello", "parquet", "bloom", "filter"].iter().all(|word| filter.contains(word.as_bytes()))
    );
    assert!(!filter.contains(b"goodbye"));
}
