//! Each library's best ordinary way to do each operation.

use bitsift_bitmap::{Roaring, RoaringView};
use croaring::{Bitmap, BitmapView, Portable};
use roaring::{MultiOps, RoaringBitmap};

const BATCH: usize = 1024;

pub trait Library: Sized {
    const NAME: &'static str;

    /// From ascending members, and run-optimised.
    fn build(members: &[u32]) -> Self;
    fn store(&self) -> Vec<u8>;
    fn size(&self) -> u64;
    fn and(&self, other: &Self) -> Self;
    fn or(&self, other: &Self) -> Self;
    fn xor(&self, other: &Self) -> Self;
    fn and_not(&self, other: &Self) -> Self;
    fn and_size(&self, other: &Self) -> u64;
    fn union(sets: &[Self]) -> Self;
    fn has(&self, member: u32) -> bool;
    /// The sum of the members, read in batches.
    fn sum(&self) -> u64;
    /// From bytes that might be damaged.
    fn and_checked(left: &[u8], right: &[u8]) -> Self;
    /// From bytes that are trusted.
    fn and_unchecked(left: &[u8], right: &[u8]) -> Self;
}

macro_rules! alike {
    ($size:ident, $and_size:ident) => {
        fn size(&self) -> u64 {
            self.$size()
        }

        fn and(&self, other: &Self) -> Self {
            self & other
        }

        fn or(&self, other: &Self) -> Self {
            self | other
        }

        fn xor(&self, other: &Self) -> Self {
            self ^ other
        }

        fn and_not(&self, other: &Self) -> Self {
            self - other
        }

        fn and_size(&self, other: &Self) -> u64 {
            self.$and_size(other)
        }

        fn has(&self, member: u32) -> bool {
            self.contains(member)
        }
    };
}

fn sum_batches(mut next: impl FnMut(&mut [u32]) -> usize) -> u64 {
    let (mut batch, mut sum) = ([0; BATCH], 0u32);
    while let count @ 1.. = next(&mut batch) {
        sum = batch[..count].iter().fold(sum, |sum, &member| sum.wrapping_add(member));
    }
    sum.into()
}

impl Library for Roaring {
    const NAME: &'static str = "bitsift";
    alike!(len, intersection_len);

    fn build(members: &[u32]) -> Self {
        let mut set = Roaring::from_slice(members);
        set.optimize();
        set
    }

    fn store(&self) -> Vec<u8> {
        self.to_bytes()
    }

    fn union(sets: &[Self]) -> Self {
        Roaring::union_of(sets)
    }

    fn sum(&self) -> u64 {
        let mut members = self.iter();
        sum_batches(|batch| members.next_batch(batch))
    }

    fn and_checked(left: &[u8], right: &[u8]) -> Self {
        &RoaringView::open(left).unwrap() & &RoaringView::open(right).unwrap()
    }

    fn and_unchecked(left: &[u8], right: &[u8]) -> Self {
        &RoaringView::open_unchecked(left).unwrap() & &RoaringView::open_unchecked(right).unwrap()
    }
}

impl Library for Bitmap {
    const NAME: &'static str = "croaring";
    alike!(cardinality, and_cardinality);

    fn build(members: &[u32]) -> Self {
        let mut set = Bitmap::of(members);
        set.run_optimize();
        set
    }

    fn store(&self) -> Vec<u8> {
        self.serialize::<Portable>()
    }

    fn union(sets: &[Self]) -> Self {
        Bitmap::fast_or(&sets.iter().collect::<Vec<_>>())
    }

    fn sum(&self) -> u64 {
        let mut members = self.iter();
        sum_batches(|batch| members.next_many(batch))
    }

    fn and_checked(left: &[u8], right: &[u8]) -> Self {
        let [left, right] =
            [left, right].map(|bytes| Bitmap::try_deserialize::<Portable>(bytes).unwrap());
        &left & &right
    }

    fn and_unchecked(left: &[u8], right: &[u8]) -> Self {
        // SAFETY: CRoaring wrote these bytes itself.
        let [left, right] =
            [left, right].map(|bytes| unsafe { BitmapView::deserialize::<Portable>(bytes) });
        &left & &right
    }
}

impl Library for RoaringBitmap {
    const NAME: &'static str = "roaring";
    alike!(len, intersection_len);

    fn build(members: &[u32]) -> Self {
        let mut set = RoaringBitmap::from_sorted_iter(members.iter().copied()).unwrap();
        set.optimize();
        set
    }

    fn store(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.serialize_into(&mut bytes).unwrap();
        bytes
    }

    fn union(sets: &[Self]) -> Self {
        sets.union()
    }

    fn sum(&self) -> u64 {
        // Its `next_many` disagrees with its own iterator on census1881_srt.
        self.iter().fold(0u32, u32::wrapping_add).into()
    }

    fn and_checked(left: &[u8], right: &[u8]) -> Self {
        RoaringBitmap::deserialize_from(left).unwrap()
            & RoaringBitmap::deserialize_from(right).unwrap()
    }

    fn and_unchecked(left: &[u8], right: &[u8]) -> Self {
        let left = RoaringBitmap::deserialize_unchecked_from(left).unwrap();
        left.intersection_with_serialized_unchecked(std::io::Cursor::new(right)).unwrap()
    }
}
