//! Roaring bitmaps as their portable bytes.

use serde::de::{Deserialize, Deserializer, Error};
use serde::{Serialize, Serializer};
use serde_bytes::ByteBuf;

use crate::{Roaring, Roaring64, Store};

macro_rules! as_bytes {
    ($($set:ident),*) => {$(
        impl<S: Store> Serialize for $set<S> {
            fn serialize<T: Serializer>(&self, serializer: T) -> Result<T::Ok, T::Error> {
                serializer.serialize_bytes(&self.to_bytes())
            }
        }

        impl<'de> Deserialize<'de> for $set {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Self::from_bytes(&ByteBuf::deserialize(deserializer)?).map_err(Error::custom)
            }
        }
    )*};
}
as_bytes!(Roaring, Roaring64);
