//! What several kinds of set have alike, written once.

/// Implements `&`, `|`, `^` and `-` from `combine` and `apply`. It takes the left and the
/// right type, each after its generic parameters, and then the owned type of results.
macro_rules! set_operators {
    ([$($left_parameter:tt)*] $left:ty, [$($right_parameter:tt)*] $right:ty, $owned:ty) => {
        set_operators!(@one BitAnd bitand BitAndAssign bitand_assign And, [$($left_parameter)*] $left, [$($right_parameter)*] $right, $owned);
        set_operators!(@one BitOr bitor BitOrAssign bitor_assign Or, [$($left_parameter)*] $left, [$($right_parameter)*] $right, $owned);
        set_operators!(@one BitXor bitxor BitXorAssign bitxor_assign Xor, [$($left_parameter)*] $left, [$($right_parameter)*] $right, $owned);
        set_operators!(@one Sub sub SubAssign sub_assign AndNot, [$($left_parameter)*] $left, [$($right_parameter)*] $right, $owned);
    };
    (
        @one $trait:ident $method:ident $assign:ident $assign_method:ident $operation:ident,
        [$($left_parameter:tt)*] $left:ty, [$($parameter:tt)*] $right:ty, $owned:ty
    ) => {
        impl<$($left_parameter)* $($parameter)*> std::ops::$trait<&$right> for &$left {
            type Output = $owned;

            fn $method(self, other: &$right) -> $owned {
                self.combine::<$crate::kernel::$operation>(other)
            }
        }

        impl<$($left_parameter)* $($parameter)*> std::ops::$trait<$right> for &$left {
            type Output = $owned;

            fn $method(self, other: $right) -> $owned {
                self.combine::<$crate::kernel::$operation>(&other)
            }
        }

        impl<$($parameter)*> std::ops::$assign<&$right> for $owned {
            fn $assign_method(&mut self, other: &$right) {
                self.apply::<$crate::kernel::$operation>(other);
            }
        }

        impl<$($parameter)*> std::ops::$assign<$right> for $owned {
            fn $assign_method(&mut self, other: $right) {
                self.apply::<$crate::kernel::$operation>(&other);
            }
        }

        impl<$($parameter)*> std::ops::$trait<&$right> for $owned {
            type Output = $owned;

            fn $method(mut self, other: &$right) -> $owned {
                self.apply::<$crate::kernel::$operation>(other);
                self
            }
        }

        impl<$($parameter)*> std::ops::$trait<$right> for $owned {
            type Output = $owned;

            fn $method(self, other: $right) -> $owned {
                std::ops::$trait::$method(self, &other)
            }
        }
    };
}
pub(crate) use set_operators;

/// Implements the other ways to collect members, for a set that has `Extend` and `Default`.
macro_rules! collections {
    ($set:ty, $member:ty) => {
        impl<'a> Extend<&'a $member> for $set {
            fn extend<I: IntoIterator<Item = &'a $member>>(&mut self, members: I) {
                self.extend(members.into_iter().copied());
            }
        }

        impl FromIterator<$member> for $set {
            fn from_iter<I: IntoIterator<Item = $member>>(members: I) -> Self {
                let mut set = Self::default();
                set.extend(members);
                set
            }
        }

        impl<'a> FromIterator<&'a $member> for $set {
            fn from_iter<I: IntoIterator<Item = &'a $member>>(members: I) -> Self {
                members.into_iter().copied().collect()
            }
        }

        impl<const N: usize> From<[$member; N]> for $set {
            fn from(members: [$member; N]) -> Self {
                members.into_iter().collect()
            }
        }
    };
}
pub(crate) use collections;

/// Defines the sizes of the other operations, for a set that has `len` and `intersection_len`.
macro_rules! counts_and_tests {
    ($set:ident) => {
        /// The number of members of `self | other`, without building it.
        pub fn union_len<T: Store>(&self, other: &$set<T>) -> u64 {
            self.difference_len(other) + other.len()
        }

        /// The number of members of `self - other`, without building it.
        pub fn difference_len<T: Store>(&self, other: &$set<T>) -> u64 {
            self.len().saturating_sub(self.intersection_len(other))
        }

        /// The number of members of `self ^ other`, without building it.
        pub fn symmetric_difference_len<T: Store>(&self, other: &$set<T>) -> u64 {
            (self.len() + other.len()).saturating_sub(2 * self.intersection_len(other))
        }

        /// Whether they share no member.
        pub fn is_disjoint<T: Store>(&self, other: &$set<T>) -> bool {
            !self.intersects(other)
        }

        /// Whether it has every member of `other`.
        pub fn is_superset<T: Store>(&self, other: &$set<T>) -> bool {
            other.is_subset(self)
        }
    };
}
pub(crate) use counts_and_tests;

/// Defines the operations on many sets that take away from the first, one set after the other.
macro_rules! whittling {
    ($set:ident) => {
        /// The members of all of `sets`; none if there are no sets.
        pub fn intersection_of<'a, S: Store + 'a>(
            sets: impl IntoIterator<Item = &'a $set<S>>,
        ) -> $set {
            let mut sets = Vec::from_iter(sets);
            sets.sort_by_cached_key(|set| set.len());
            Self::whittle::<$crate::kernel::And, S>(sets)
        }

        /// The members of the first of `sets` that are in no other.
        pub fn difference_of<'a, S: Store + 'a>(
            sets: impl IntoIterator<Item = &'a $set<S>>,
        ) -> $set {
            Self::whittle::<$crate::kernel::AndNot, S>(sets)
        }

        fn whittle<'a, O: $crate::kernel::Operation, S: Store + 'a>(
            sets: impl IntoIterator<Item = &'a $set<S>>,
        ) -> $set {
            let mut sets = sets.into_iter();
            let Some(first) = sets.next() else { return $set::new() };
            let mut result =
                sets.next().map_or_else(|| first.to_roaring(), |second| first.combine::<O>(second));
            while let Some(next) = sets.next().filter(|_| !result.is_empty()) {
                result.apply::<O>(next);
            }
            result
        }
    };
}
pub(crate) use whittling;
