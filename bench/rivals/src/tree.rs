//! The radix tree, completion and networks, on files that `bench/tree.py` prepares.

use std::collections::{BTreeMap, BinaryHeap};
use std::ffi::CString;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use bitsift_tree::{Dictionary, IpNet, Networks, Query, Radix, Words, parse_networks};
use rart::keys::KeyTrait;
use rart::{AdaptiveRadixTree, VectorKey};

use crate::race::{print, race};

const PROBES: usize = 1_000_000;

pub fn run(quick: bool, seed: u64, part: &str, file: &str) {
    let text = std::fs::read_to_string(file).expect("the input is there");
    let mut random = fastrand::Rng::with_seed(seed);
    match part {
        "completion" => completion(&text, quick, &mut random),
        "words" | "urls" => lookups(part, &text, quick, &mut random),
        "networks" => networks(&text, quick, &mut random),
        _ => panic!("there is no part {part}"),
    }
}

fn size(data: &str, operation: &str, bytes: usize, text: usize, keys: usize) {
    let figures = [("bitsift", bytes), ("the text", text)];
    print(
        data,
        operation,
        "B/key",
        figures.into_iter().map(|(name, it)| (name, it as f64 / keys as f64)),
    );
}

/// Every map gets its keys in the same random order, and its probes ready in its own key type.
fn lookups(data: &str, text: &str, quick: bool, random: &mut fastrand::Rng) {
    let mut keys: Vec<&str> = text.lines().collect();
    random.shuffle(&mut keys);
    let for_rart = |key: &str| VectorKey::new_from_slice(&[key.as_bytes(), &[0]].concat());
    let for_blart = |key: &str| CString::new(key).expect("no key has a NUL");
    let entries = || keys.iter().copied().zip(0u32..);
    let (mut ours, mut btree, mut blart) =
        (Radix::new(), BTreeMap::<Box<[u8]>, u32>::new(), blart::TreeMap::new());
    let mut rart = AdaptiveRadixTree::<VectorKey, u32>::new();
    entries().for_each(|(key, value)| _ = ours.insert(key.as_bytes(), value));
    entries().for_each(|(key, value)| _ = btree.insert(key.as_bytes().into(), value));
    entries().for_each(|(key, value)| _ = blart.insert(for_blart(key), value));
    entries().for_each(|(key, value)| _ = rart.insert_k(&for_rart(key), value));

    let probes: Vec<&str> = (0..PROBES / if quick { 20 } else { 4 })
        .map(|_| keys[random.usize(..keys.len())])
        .collect();
    let plain: Vec<CString> = probes.iter().map(|key| for_blart(key)).collect();
    let vectors: Vec<VectorKey> = probes.iter().map(|key| for_rart(key)).collect();
    let value = |found: Option<&u32>| u64::from(*found.expect("each probe is a key"));
    race(
        data,
        "lookups",
        quick,
        &[
            ("bitsift", Box::new(|| plain.iter().map(|key| value(ours.get(key.as_bytes()))).sum())),
            (
                "BTreeMap",
                Box::new(|| plain.iter().map(|key| value(btree.get(key.as_bytes()))).sum()),
            ),
            ("blart", Box::new(|| plain.iter().map(|key| value(blart.get(key))).sum())),
            ("rart", Box::new(|| vectors.iter().map(|key| value(rart.get_k(key))).sum())),
        ],
    );
    let text_bytes = btree.keys().map(|key| key.len()).sum();
    ours.shrink_to_fit();
    size(data, "radix tree with u32 values", ours.memory(), text_bytes, ours.len());
}

/// Weights fall as 1 / rank, with the ranks dealt at random.
fn completion(text: &str, quick: bool, random: &mut fastrand::Rng) {
    let mut sorted: Vec<(&[u8], u32)> = text.lines().map(|word| (word.as_bytes(), 0)).collect();
    random.shuffle(&mut sorted);
    sorted.iter_mut().zip(1..).for_each(|(word, rank)| word.1 = 1_000_000_000 / rank);
    sorted.sort();
    let mut words = Words::new();
    sorted.iter().for_each(|&(word, weight)| _ = words.insert(word, weight.into(), ()));
    let saved = words.to_bytes();
    let dictionary = Dictionary::open(&saved).expect("it was just saved");

    let each_letter =
        |best: &dyn Fn(&[u8]) -> u64| (b'a'..=b'z').map(|letter| best(&[letter])).sum();
    let total = |found: bitsift_tree::Result<Vec<bitsift_tree::Completion>>| {
        found.iter().flatten().map(|it| it.weight as u64).sum::<u64>()
    };
    let top_ten = |weights: &mut dyn Iterator<Item = u32>| {
        let mut best = BinaryHeap::from(vec![std::cmp::Reverse(0); 10]);
        weights.for_each(|weight| {
            _ = best.peek_mut().filter(|least| weight > least.0).map(|mut least| least.0 = weight)
        });
        best.iter().map(|it| u64::from(it.0)).sum::<u64>()
    };
    let own_scan = || {
        each_letter(&|letter| {
            let mut entries = words.with_prefix(letter);
            top_ten(&mut std::iter::from_fn(|| {
                entries.next_entry().map(|(_, &(weight, ()))| weight as u32)
            }))
        })
    };
    let btree: BTreeMap<&[u8], u32> = sorted.iter().copied().collect();
    let scan = || {
        each_letter(&|letter| {
            top_ten(&mut btree.range(letter..&[letter[0] + 1][..]).map(|(_, &weight)| weight))
        })
    };
    race(
        "words",
        "top 10 of each letter",
        quick,
        &[
            (
                "bitsift",
                Box::new(|| each_letter(&|letter| total(words.complete(&Query::new(letter, 10))))),
            ),
            ("radix scan", Box::new(own_scan)),
            ("BTreeMap scan", Box::new(scan)),
        ],
    );
    race(
        "words",
        "top 10 of each letter, saved",
        quick,
        &[
            (
                "bitsift",
                Box::new(|| {
                    each_letter(&|letter| total(dictionary.complete(&Query::new(letter, 10))))
                }),
            ),
            ("radix scan", Box::new(own_scan)),
            ("BTreeMap scan", Box::new(scan)),
        ],
    );
    size("words", "saved with weights", saved.len(), text.len(), sorted.len());
}

fn networks(text: &str, quick: bool, random: &mut fastrand::Rng) {
    let labelled = text.lines().filter_map(|line| line.split_once('\t'));
    let entries: Vec<(IpNet, &str)> = labelled
        .flat_map(|(range, label)| {
            parse_networks(range).expect("a range").map(move |it| (it, label))
        })
        .collect();
    let ours: Networks = entries.iter().copied().collect();
    let probes = PROBES / if quick { 20 } else { 1 };
    let first_byte = |label: Option<&[u8]>| label.map_or(0, |label| u64::from(label[0]));
    macro_rules! family {
        ($name:literal, $variant:ident, $address:ty, $draw:expr) => {
            let own = entries.iter().filter_map(|&(it, label)| {
                if let IpNet::$variant(it) = it { Some((it, label.as_bytes())) } else { None }
            });
            let own: Vec<_> = own.collect();
            let poptrie: poptrie::Poptrie<_, _> =
                own.iter().map(|&(it, label)| ((it.addr(), it.prefix_len()), label)).collect();
            let trie: prefix_trie::PrefixMap<_, _> = own.iter().copied().collect();
            let addresses: Vec<$address> = (0..probes)
                .map(|_| $draw(own[random.usize(..own.len())].0, random.u128(..)))
                .collect();
            race(
                $name,
                "longest prefix",
                quick,
                &[
                    (
                        "bitsift",
                        Box::new(|| {
                            addresses
                                .iter()
                                .map(|&it| {
                                    first_byte(ours.lookup(IpAddr::$variant(it)).map(|it| it.1))
                                })
                                .sum()
                        }),
                    ),
                    (
                        "poptrie",
                        Box::new(|| {
                            addresses
                                .iter()
                                .map(|&it| first_byte(poptrie.lookup(it).copied()))
                                .sum()
                        }),
                    ),
                    (
                        "prefix-trie",
                        Box::new(|| {
                            addresses
                                .iter()
                                .map(|&it| first_byte(trie.get_lpm(&it.into()).map(|it| *it.1)))
                                .sum()
                        }),
                    ),
                ],
            );
        };
    }
    family!("IPv4, any address", V4, Ipv4Addr, |_, bits| Ipv4Addr::from_bits(bits as u32));
    family!("IPv4, any network", V4, Ipv4Addr, |it: ipnet::Ipv4Net, bits| it.addr()
        | it.hostmask() & Ipv4Addr::from_bits(bits as u32));
    family!("IPv6, any network", V6, Ipv6Addr, |it: ipnet::Ipv6Net, bits| it.addr()
        | it.hostmask() & Ipv6Addr::from_bits(bits));
    size("networks", "in memory", ours.memory(), text.len(), ours.len());
    size("networks", "saved", ours.to_bytes().len(), text.len(), ours.len());
}
