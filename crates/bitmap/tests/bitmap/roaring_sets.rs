//! Both widths of Roaring, owned and viewed, against `BTreeSet` and the `roaring` crate.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};

use bitsift_bitmap::{Roaring, Roaring64, Roaring64View, RoaringView};
use fastrand::Rng;

use crate::{on_every_level, shapes};

macro_rules! suite {
    ($name:ident, $set:ident, $view:ident, $member:ty, $peer:ty, $keys:expr) => {
        mod $name {
            use super::*;

            type Model = BTreeSet<$member>;

            fn member(rng: &mut Rng) -> $member {
                shapes::member(rng, &$keys) as $member
            }

            fn random(rng: &mut Rng) -> ($set, Model) {
                let model: Model = shapes::set(rng, &$keys).into_iter().map(|it| it as $member).collect();
                let mut members: Vec<$member> = model.iter().copied().collect();
                if rng.u8(..4) == 0 {
                    members.extend_from_within(..members.len() / 9);
                    rng.shuffle(&mut members);
                }
                let mut set = if rng.bool() { $set::from_slice(&members) } else { members.iter().collect() };
                if rng.u8(..4) > 0 {
                    set.optimize();
                }
                (set, model)
            }

            /// The bytes after one more, so that they are never aligned.
            fn unaligned(set: &$set) -> Vec<u8> {
                [&[0], &set.to_bytes()[..]].concat()
            }

            /// Reading its bytes back also checks the order, count and kind of every container.
            #[track_caller]
            fn assert_holds<'a>(set: &$set, expected: impl IntoIterator<Item = &'a $member>) {
                let expected: Vec<$member> = expected.into_iter().copied().collect();
                assert!(set.to_vec() == expected && set.len() == expected.len() as u64);
                assert!($set::from_bytes(&set.to_bytes()).unwrap() == *set);
                assert_eq!(set.is_empty(), expected.is_empty());
            }

            #[test]
            fn operations_on_two() {
                on_every_level(40, |rng| {
                    let ((a, model_a), (mut b, mut model_b)) = (random(rng), random(rng));
                    if rng.u8(..5) == 0 {
                        b |= &a;
                        model_b.extend(&model_a);
                    }
                    let (bytes_a, bytes_b) = (unaligned(&a), unaligned(&b));
                    let (view_a, view_b) = ($view::open(&bytes_a[1..]).unwrap(), $view::open_unchecked(&bytes_b[1..]).unwrap());
                    let [peer_a, peer_b] = [&bytes_a, &bytes_b].map(|bytes| <$peer>::deserialize_from(&bytes[1..]).unwrap());
                    macro_rules! check {
                        ($operator:tt, $model:ident, $len:ident) => {
                            let result = &a $operator &b;
                            assert_holds(&result, model_a.$model(&model_b));
                            assert!(result.iter().eq(&peer_a $operator &peer_b));
                            assert!(&view_a $operator &view_b == result && &a $operator &view_b == result);
                            assert_holds(&(a.clone() $operator &view_b), &result.to_vec());
                            assert_eq!([a.$len(&b), view_a.$len(&view_b)], [result.len(); 2]);
                        };
                    }
                    check!(&, intersection, intersection_len);
                    check!(|, union, union_len);
                    check!(^, symmetric_difference, symmetric_difference_len);
                    check!(-, difference, difference_len);
                    assert_eq!(view_a.is_subset(&b), model_a.is_subset(&model_b));
                    assert_eq!(a.is_superset(&view_b), model_a.is_superset(&model_b));
                    assert_eq!(a.is_disjoint(&b), model_a.is_disjoint(&model_b));
                    assert!(!(&a - &b).intersects(&view_b));
                    assert_eq!(a == view_b, model_a == model_b);
                });
            }

            #[test]
            fn operations_on_many() {
                on_every_level(12, |rng| {
                    let (sets, models): (Vec<$set>, Vec<Model>) = (0..rng.usize(..6)).map(|_| random(rng)).unzip();
                    let fold = |step: fn(&Model, &Model) -> Model| models.iter().cloned().reduce(|a, b| step(&a, &b)).unwrap_or_default();
                    assert_holds(&$set::union_of(&sets), &fold(|a, b| a | b));
                    assert_holds(&$set::intersection_of(&sets), &fold(|a, b| a & b));
                    assert_holds(&$set::symmetric_difference_of(&sets), &fold(|a, b| a ^ b));
                    assert_holds(&$set::difference_of(&sets), &fold(|a, b| a - b));
                });
            }

            #[test]
            fn operations_on_many_dense_sets() {
                on_every_level(3, |rng| {
                    let mut dense = |_| Model::from_iter((0..rng.usize(4000..20_000)).map(|_| rng.u16(..).into()));
                    let models = Vec::from_iter((0..11).map(&mut dense));
                    let sets = Vec::from_iter(models.iter().map($set::from_iter));
                    let fold = |step: fn(&Model, &Model) -> Model| models.iter().fold(Model::new(), |a, b| step(&a, b));
                    assert_holds(&$set::union_of(&sets), &fold(|a, b| a | b));
                    assert_holds(&$set::symmetric_difference_of(&sets), &fold(|a, b| a ^ b));
                });
            }

            #[test]
            fn changes() {
                on_every_level(10, |rng| {
                    let (mut set, mut model) = random(rng);
                    for _ in 0..12 {
                        let first = member(rng);
                        let range = first..=first.saturating_add(*rng.choice(&[0, 1, 70, 5000, 70_000]).unwrap());
                        let some: Vec<$member> = (0..rng.usize(..60)).map(|_| member(rng)).chain(model.range(first..).take(9).copied()).collect();
                        match rng.u8(..7) {
                            0 => {
                                set.insert_range(range.clone());
                                model.extend(range);
                            }
                            1 => {
                                let range = first..member(rng);
                                set.remove_range(range.clone());
                                model.retain(|it| !range.contains(it));
                            }
                            2 => {
                                set.flip(range.clone());
                                model = &model ^ &range.collect();
                            }
                            3 => {
                                set.extend(&some);
                                model.extend(&some);
                            }
                            4 => {
                                set.remove_all(some.iter().copied());
                                some.iter().for_each(|it| _ = model.remove(it));
                            }
                            _ => {
                                for &it in some.iter().cycle().take(200) {
                                    let it = it.wrapping_add(rng.u8(..3).into());
                                    if rng.bool() {
                                        assert_eq!(set.insert(it), model.insert(it));
                                    } else {
                                        assert_eq!(set.remove(it), model.remove(&it));
                                    }
                                }
                            }
                        }
                        assert_holds(&set, &model);
                    }
                });
            }

            #[test]
            fn questions_and_iteration() {
                on_every_level(25, |rng| {
                    let (set, model) = random(rng);
                    let (bytes, members) = (unaligned(&set), Vec::from_iter(model));
                    let view = $view::open(&bytes[1..]).unwrap();
                    let below = |bound: $member| members.partition_point(|&it| it < bound);
                    let up_to = |bound: $member| members.partition_point(|&it| it <= bound);
                    assert_eq!((view.min(), view.max()), (members.first().copied(), members.last().copied()));
                    assert_eq!(view.select(members.len() as u64), None);
                    for _ in 0..200 {
                        let (at, probe) = (rng.usize(..=members.len()), member(rng));
                        assert_eq!(view.select(at as u64), members.get(at).copied());
                        for probe in [probe].iter().chain(members.get(at)).copied() {
                            assert_eq!([set.contains(probe), view.contains(probe)], [below(probe) < up_to(probe); 2]);
                            assert_eq!(view.rank(probe), up_to(probe) as u64);
                            let last = probe.saturating_add(rng.u8(..).into());
                            assert_eq!(set.range_len(probe..=last), (up_to(last) - below(probe)) as u64);
                            assert_eq!(set.contains_range(probe..=last), up_to(last) - below(probe) > (last - probe) as usize);
                        }
                    }
                    assert!(view.iter().rev().eq(members.iter().rev().copied()) && set.clone().into_iter().eq(members.iter().copied()));
                    for skip in [3, 20_000, members.len().max(1) - 1, members.len()] {
                        assert!(view.iter().skip(skip).take(2).eq(members.iter().copied().skip(skip).take(2)));
                    }
                    let hasher = RandomState::new();
                    assert_eq!(hasher.hash_one(&view), hasher.hash_one($set::from_slice(&members)));

                    let first = if rng.bool() { 0 } else { member(rng) };
                    let (mut iter, mut left) = (view.range(first..), &members[below(first)..]);
                    for _ in 0..400 {
                        let mut batch = vec![0; rng.usize(..150)];
                        let (size, near) = (batch.len().min(left.len()), rng.usize(..100));
                        match rng.u8(..8) {
                            0 => {
                                let target = left.get(near).map_or(member(rng), |it| it.saturating_sub(rng.u8(..2).into()));
                                iter.seek(target);
                                left = &left[left.partition_point(|&it| it < target)..];
                            }
                            1 => {
                                let target = left.iter().nth_back(near).map_or(member(rng), |it| it.saturating_add(rng.u8(..2).into()));
                                iter.seek_back(target);
                                left = &left[..left.partition_point(|&it| it <= target)];
                            }
                            2 => {
                                assert_eq!(iter.next_batch(&mut batch), size);
                                assert_eq!(batch[..size], *left.split_off(..size).unwrap());
                            }
                            3 => {
                                assert_eq!(iter.next_batch_back(&mut batch), size);
                                assert!(batch[..size].iter().rev().eq(left.split_off(left.len() - size..).unwrap()));
                            }
                            4 | 5 => (0..near).for_each(|_| assert_eq!(iter.next(), left.split_off_first().copied())),
                            _ => (0..near).for_each(|_| assert_eq!(iter.next_back(), left.split_off_last().copied())),
                        }
                        assert_eq!(iter.len(), left.len());
                    }
                });
            }
        }
    };
}

suite!(narrow, Roaring, RoaringView, u32, roaring::RoaringBitmap, shapes::KEYS_32);
suite!(wide, Roaring64, Roaring64View, u64, roaring::RoaringTreemap, shapes::KEYS_64);

#[test]
fn all_of_ipv4_is_a_set_like_any_other() {
    let mut all = Roaring::from_range(..);
    assert_eq!((all.len(), all.rank(u32::MAX), all.iter().len()), (1 << 32, 1 << 32, 1 << 32));
    assert_eq!((all.select(u32::MAX.into()), all.max()), (Some(u32::MAX), Some(u32::MAX)));
    assert!(all.contains_range(..) && all == RoaringView::open(&all.to_bytes()).unwrap());
    all.flip(..u32::MAX);
    assert_eq!(all.to_vec(), [u32::MAX]);
}

#[test]
fn ten_million_random_ids_take_what_a_bitset_does() {
    let mut rng = Rng::with_seed(3);
    let ids: Roaring = (0..10_000_000).map(|_| rng.u32(..100_000_000)).collect();
    assert!((12_500_000..12_520_000).contains(&ids.serialized_size()));
}

#[test]
fn serde_carries_the_portable_bytes() {
    let set = Roaring64::from([1, u64::MAX]);
    let json = serde_json::to_string(&set).unwrap();
    assert_eq!(json, serde_json::to_string(&set.to_bytes()).unwrap());
    assert_eq!(serde_json::from_str::<Roaring64>(&json).unwrap(), set);
    assert!(serde_json::from_str::<Roaring>(&json).is_err());
}
