//! The portable format: exchanged with other libraries, and read when damaged.

use std::path::PathBuf;

use bitsift_bitmap::{
    BucketWriter, ContainerReader, Error, Roaring, Roaring64, Roaring64View, RoaringView,
};
use croaring::{Bitmap, Bitmap64, Portable};

use crate::{on_every_level, shapes};

#[test]
fn bytes_go_both_ways_and_are_no_more_than_croaring_takes() {
    on_every_level(15, |rng| {
        let keys: Vec<u64> = (0..*rng.choice(&[0, 1, 3, 5, 60]).unwrap()).collect();
        let members: Vec<u32> = shapes::set(rng, &keys).into_iter().map(|it| it as u32).collect();
        let (mut ours, mut c) = (Roaring::from_slice(&members), Bitmap::of(&members));
        let mut rust = roaring::RoaringBitmap::from_iter(&members);
        for _ in 0..2 {
            let (bytes, c_bytes, mut rust_bytes) =
                (ours.to_bytes(), c.serialize::<Portable>(), Vec::new());
            rust.serialize_into(&mut rust_bytes).unwrap();
            assert!(bytes.len() == ours.serialized_size() && bytes.len() <= c_bytes.len());
            assert!(Bitmap::try_deserialize::<Portable>(&bytes).unwrap() == c);
            assert!(roaring::RoaringBitmap::deserialize_from(&bytes[..]).unwrap().iter().eq(&rust));
            assert!(
                [c_bytes, rust_bytes].iter().all(|bytes| RoaringView::open(bytes).unwrap() == ours)
            );
            ours.optimize();
            c.run_optimize();
            rust.optimize();
        }
    });
}

#[test]
fn wide_bytes_go_both_ways() {
    on_every_level(8, |rng| {
        let members = Vec::from_iter(shapes::set(rng, &shapes::KEYS_64));
        let (mut ours, mut c) = (Roaring64::from_slice(&members), Bitmap64::of(&members));
        ours.optimize();
        c.run_optimize();
        let mut rust_bytes = Vec::new();
        roaring::RoaringTreemap::from_iter(&members).serialize_into(&mut rust_bytes).unwrap();
        assert!(Bitmap64::try_deserialize::<Portable>(&ours.to_bytes()).unwrap() == c);
        assert!(
            [c.serialize::<Portable>(), rust_bytes].iter().all(|bytes| Roaring64View::open_either(
                bytes
            )
            .unwrap()
                == ours)
        );
    });
}

#[test]
fn a_count_of_buckets_may_look_like_a_cookie() {
    for buckets in [12346, 12347] {
        let set: Roaring64 = (0..buckets).map(|high| high << 32).collect();
        assert_eq!(Roaring64View::open_either(&set.to_bytes()).unwrap(), set);
    }
}

#[test]
fn each_fault_is_an_error() {
    let edited = |set: Roaring, edit: fn(&mut Vec<u8>)| {
        let mut bytes = set.to_bytes();
        edit(&mut bytes);
        Roaring::from_bytes(&bytes).unwrap_err()
    };
    // With one container, its key is at byte 5, its count at 7 and its data at 9.
    assert_eq!(edited([1, 2, 9].into(), |bytes| bytes.swap(9, 11)), Error::Order);
    assert_eq!(edited([1, 2, 9].into(), |bytes| bytes[11] = 1), Error::Order);
    assert_eq!(edited([1, 1 << 16].into(), |bytes| bytes[9] = 0), Error::Order);
    assert_eq!(edited(Roaring::from_range(1..1 << 16), |bytes| bytes[11] = 2), Error::Order);
    assert_eq!(edited((0..9000).collect(), |bytes| bytes[7] ^= 1), Error::Count);
    assert_eq!(edited(Roaring::from_range(0..9000), |bytes| bytes[7] ^= 1), Error::Count);
    assert_eq!(edited([1].into(), |bytes| bytes.push(0)), Error::Trailing);
    assert_eq!(edited([1].into(), |bytes| _ = bytes.pop()), Error::Truncated);
    assert_eq!(edited([1].into(), |bytes| bytes[0] = 0), Error::Signature);
    assert_eq!(edited([].into(), |bytes| bytes[7] = 0x7f), Error::Count);
    assert_eq!(Roaring64::from_bytes(&u64::from(u32::MAX).to_le_bytes()), Err(Error::Truncated));
}

#[test]
fn damaged_bytes_are_judged_as_croaring_judges_them_and_never_panic() {
    on_every_level(20, |rng| {
        let mut sound: Roaring =
            shapes::set(rng, &shapes::KEYS_32).into_iter().map(|it| it as u32).collect();
        sound.optimize();
        for _ in 0..25 {
            let mut bytes = sound.to_bytes();
            for _ in 0..rng.usize(1..4) {
                let at = rng.usize(..bytes.len()) >> rng.u32(..10);
                bytes[at] = rng.u8(..);
            }
            if let Ok(view) = RoaringView::open(&bytes) {
                assert!(
                    Bitmap::try_deserialize::<Portable>(&bytes).unwrap().to_vec() == view.to_vec()
                );
            }
            if let Ok(view) = RoaringView::open_unchecked(&bytes) {
                let mut mixed =
                    Roaring::union_of([&(&view & &sound), &(&view ^ &sound), &(&sound - view)]);
                mixed.flip(5..70_000);
                mixed.optimize();
                std::hint::black_box((
                    view.iter().rev().step_by(9).max(),
                    view.to_vec(),
                    mixed.to_bytes(),
                ));
            }
        }
    });
}

#[test]
fn damaged_wide_bytes_never_panic() {
    on_every_level(100, |rng| {
        let id =
            |_| (rng.u64(..6).pow(3) / 32) << 32 | (rng.u64(..4).pow(2) / 2) << 16 | rng.u64(..40);
        let mut sound: Roaring64 = (0..150).map(id).collect();
        sound.optimize();
        let mut bytes = sound.to_bytes();
        for _ in 0..3 {
            let at = rng.usize(8..bytes.len());
            bytes[at] ^= 1 << rng.u8(..8);
            if let Ok(view) = Roaring64View::open_unchecked(&bytes) {
                let mut mixed = (&view ^ &sound) | (&sound - &view) | (sound.clone() & &view);
                mixed.flip(5..70_000);
                std::hint::black_box((
                    view.iter().rev().fold(0, u64::max),
                    view.to_bytes(),
                    mixed.to_bytes(),
                ));
            }
        }
    });
}

fn public_file(name: &str) -> Vec<u8> {
    let folder =
        PathBuf::from(std::env::var_os("BITSIFT_DATA").expect("BITSIFT_DATA names the folder"));
    std::fs::read(folder.join(name)).unwrap()
}

#[test]
#[ignore = "needs the public files in BITSIFT_DATA"]
fn the_files_of_the_specification() {
    let narrow =
        (0..100_000).step_by(1000).chain((300_000..600_000).step_by(3)).chain(700_000..800_000);
    let wide = (0..1 << 16).step_by(2).chain(1 << 32..(1 << 32) + 1_000_000).chain([1 << 48]);
    let half = (0..=0x9000)
        .chain(0xa000..=0x10000)
        .chain([0x20000, 0x20005])
        .chain((0x80000..0x90000).step_by(2));
    for (name, expected) in [
        ("testdata/bitmapwithoutruns.bin", narrow.clone().collect::<Vec<u64>>()),
        ("testdata/bitmapwithruns.bin", narrow.collect()),
        ("testdata64/bitmap64.bin", wide.collect()),
        (
            "testdata64/portable_bitmap64.bin",
            half.clone().chain(half.map(|low| low + (1 << 32))).collect(),
        ),
    ] {
        let bytes = public_file(&format!("roaring-format-spec/{name}"));
        assert!(Roaring64View::open_either(&bytes).unwrap().to_vec() == expected, "{name}");
    }
    let with_runs = public_file("roaring-format-spec/testdata/bitmapwithruns.bin");
    let mut optimized =
        Roaring::from_bytes(&public_file("roaring-format-spec/testdata/bitmapwithoutruns.bin"))
            .unwrap();
    optimized.optimize();
    assert!(optimized.to_bytes() == with_runs);
}

#[test]
#[ignore = "needs the public files in BITSIFT_DATA"]
fn the_wide_files_of_croaring() {
    for name in ["64map32bitvals", "64mapempty", "64maphighvals", "64mapspreadvals"] {
        let bytes = public_file(&format!("croaring-testdata64/{name}.bin"));
        let expected = Bitmap64::try_deserialize::<Portable>(&bytes).unwrap().to_vec();
        assert_eq!(Roaring64::from_bytes(&bytes).unwrap().to_vec(), expected, "{name}");
    }
}

fn streamed(mut bytes: &[u8]) -> Option<Vec<u64>> {
    let (mut reader, mut members) = (ContainerReader::wide(&mut bytes).ok()?, Vec::new());
    while reader.advance().ok()? {
        members.extend(reader.members());
    }
    bytes.is_empty().then_some(members)
}

#[test]
fn a_stream_reads_and_refuses_what_a_view_does() {
    on_every_level(3, |rng| {
        let members = Vec::from_iter(shapes::set(rng, &shapes::KEYS_64));
        let mut c = Bitmap64::of(&members);
        c.run_optimize();
        assert!(streamed(&c.serialize::<Portable>()) == Some(members));
    });
    let spread = (0..5).flat_map(|key| [key << 16, key << 16 | 9]);
    let mut set = Roaring64::from_iter(spread.chain(1 << 32..(1 << 32) + 9).chain([u64::MAX]));
    set.optimize();
    let sound = set.to_bytes();
    for bit in 0..8 * sound.len() {
        let mut flipped = sound.clone();
        flipped[bit / 8] ^= 1 << (bit % 8);
        for bytes in [&flipped[..], &sound[..bit / 8]] {
            assert_eq!(streamed(bytes), Roaring64View::open(bytes).ok().map(|it| it.to_vec()));
        }
    }
}

#[test]
fn buckets_must_ascend_and_be_as_many_as_was_said() {
    let write = |highs: &[u32]| {
        let mut writer = BucketWriter::new(Vec::new(), 2)?;
        highs.iter().try_for_each(|&high| writer.write(high, &Roaring::from([1])))?;
        writer.finish()
    };
    assert!(write(&[0, 5]).is_ok());
    assert!([&[0][..], &[0, 1, 2], &[1, 1], &[1, 0]].iter().all(|highs| write(highs).is_err()));
}
