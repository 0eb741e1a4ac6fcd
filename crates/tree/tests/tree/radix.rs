use std::collections::BTreeMap;
use std::ops::{Bound, RangeBounds};

use bitsift_tree::Radix;

#[test]
fn it_agrees_with_a_b_tree() {
    for (seed, alphabet, longest) in [(1, 2, 12), (2, 5, 5), (3, 40, 3), (4, 256, 3), (5, 1, 40)] {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut keys = random.fork();
        let mut key = || -> Vec<u8> {
            (0..keys.usize(..longest))
                .map(|_| (keys.u32(..alphabet) as u8).wrapping_sub(1))
                .collect()
        };
        let (mut ours, mut theirs) = (Radix::new(), BTreeMap::<Vec<u8>, u32>::new());
        for step in 0..12_000 {
            let (a, b) = (key(), key());
            // It grows and shrinks in turns, so that nodes pass through every size.
            if random.u32(..10) < [9, 1][step as usize / 3000 % 2] {
                assert_eq!(ours.insert(&a, step), theirs.insert(a, step));
            } else {
                let a = theirs
                    .range(a.clone()..)
                    .next()
                    .filter(|_| step % 4 > 0)
                    .map_or(a, |it| it.0.clone());
                assert_eq!(ours.remove(&a), theirs.remove(&a));
            }
            assert_eq!((ours.get(&b), ours.len()), (theirs.get(&b), theirs.len()));
            assert_eq!(
                ours.longest_prefix(&b),
                (0..=b.len()).rev().find_map(|end| Some((&b[..end], theirs.get(&b[..end])?)))
            );
            if step % 20 == 0 {
                let those = |is_wanted: &dyn Fn(&[u8]) -> bool| -> Vec<_> {
                    theirs
                        .iter()
                        .filter(|it| is_wanted(it.0))
                        .map(|(key, value)| (key.clone(), value))
                        .collect()
                };
                let (c, prefixed) = (key(), those(&|key| key.starts_with(&b)));
                assert_eq!(
                    (ours.has_prefix(&b), ours.with_prefix(&b).collect()),
                    (!prefixed.is_empty(), prefixed)
                );
                let range = [&b[..], &c].map(|key| {
                    [Bound::Included(key), Bound::Excluded(key), Bound::Unbounded]
                        [random.usize(..3)]
                });
                let range = (range[0], range[1]);
                assert_eq!(
                    ours.range(range).collect::<Vec<_>>(),
                    those(&|key| RangeBounds::<&[u8]>::contains(&range, &key))
                );
            }
        }
    }
}

#[test]
fn removal_merges_nodes_again() {
    let words = |step| (0..2000u32).step_by(step).map(|n| (n.to_string(), ()));
    let (mut thinned, fresh): (Radix<()>, Radix<()>) = (words(1).collect(), words(500).collect());
    words(1)
        .filter(|(word, ())| fresh.get(word.as_bytes()).is_none())
        .for_each(|it| thinned.remove(it.0.as_bytes()).unwrap());
    let nodes_of = |map: &Radix<()>| {
        let mut map = map.clone();
        map.shrink_to_fit();
        map.memory()
    };
    // What is left beside the nodes is a byte for each value's place, and four for each free one.
    assert!(nodes_of(&thinned) - 2000 - 4 * 1996 <= nodes_of(&fresh) + 64);
}

#[test]
fn long_keys_and_deep_trees_need_no_stack() {
    let work = || {
        let long = vec![b'a'; 1 << 20];
        let mut map: Radix<usize> =
            (0..5000).rev().chain([1 << 20]).map(|length| (&long[..length], length)).collect();
        assert_eq!(map.clone().iter().map(|(key, _)| key.len()).last(), Some(1 << 20));
        assert_eq!(map.remove(&long), Some(1 << 20));
        assert_eq!(map.longest_prefix(&long).map(|it| *it.1), Some(4999));
    };
    std::thread::Builder::new().stack_size(64 << 10).spawn(work).unwrap().join().unwrap();
}
