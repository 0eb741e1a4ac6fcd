//! Membership filters: a key that was added always tests present, and another seldom does.

mod blocked;

pub use blocked::{BUCKET_BYTES, BlockedBloom, Bucket, bucket_contains, bucket_of};
