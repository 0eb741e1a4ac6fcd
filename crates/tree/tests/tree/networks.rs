use std::collections::HashSet;
use std::net::IpAddr;

use bitsift_tree::{IpNet, Networks, parse_networks};

fn parsed(text: &str) -> String {
    parse_networks(text).unwrap().map(|it| it.to_string()).collect::<Vec<_>>().join(" ")
}

#[test]
fn lookups_agree_with_a_scan() {
    for (seed, count) in [(0, 0), (1, 1), (2, 3), (3, 40), (4, 1500), (5, 1500)] {
        let mut random = fastrand::Rng::with_seed(seed);
        let centres = [0, u128::MAX, random.u128(..), random.u128(..)];
        // Clustered at every scale, as real networks are.
        let address = |random: &mut fastrand::Rng| -> IpAddr {
            let centre = centres[random.usize(..4)];
            match random.bool() {
                true => IpAddr::V4((centre as u32 ^ random.u32(..) >> random.u32(..32)).into()),
                false => IpAddr::V6((centre ^ random.u128(..) >> random.u32(..128)).into()),
            }
        };
        let network = |label: usize| {
            let address = address(&mut random).to_canonical();
            let bits = if address.is_ipv4() { 32 } else { 128 };
            let length = bits - random.u8(..=bits) / random.u8(1..5);
            (IpNet::new(address, length).unwrap().trunc(), label.to_string())
        };
        let list: Vec<(IpNet, String)> = (0..count).map(network).collect();
        let networks =
            Networks::from_bytes(&list.iter().cloned().collect::<Networks>().to_bytes()).unwrap();
        let edges = list.iter().flat_map(|(it, _)| [it.network(), it.broadcast()]);
        for address in edges.chain((0..3000).map(|_| address(&mut random))) {
            let longest = list
                .iter()
                .filter(|(it, _)| it.contains(&address.to_canonical()))
                .max_by_key(|(it, _)| it.prefix_len());
            assert_eq!(
                networks.lookup(address),
                longest.map(|(it, label)| (*it, label.as_bytes())),
                "{address}"
            );
            assert_eq!(networks.contains(address), longest.is_some());
        }
    }
}

#[test]
fn more_networks_than_a_table_has_slots() {
    let mut random = fastrand::Rng::with_seed(1);
    let network =
        |address: u32, length| IpNet::new(IpAddr::V4(address.into()), length).unwrap().trunc();
    let draw =
        |_| network(random.u32(..) >> random.u32(..4), 32 - random.u8(..20) / random.u8(1..4));
    let all: HashSet<IpNet> = (0..200_000).map(draw).collect();
    let networks: Networks = all.iter().map(|&it| (it, "")).collect();
    for _ in 0..20_000 {
        // Often the last address of a slot, or the first.
        let address =
            (random.u32(..) | ((1 << random.u32(..16)) - 1)).wrapping_add(random.u32(..2));
        let longest =
            (13..=32).rev().map(|length| network(address, length)).find(|it| all.contains(it));
        assert_eq!(networks.lookup(IpAddr::V4(address.into())).map(|it| it.0), longest);
    }
}

#[test]
fn the_families_are_apart_but_for_mapped_addresses() {
    let has = |network: &str, address: &str| {
        parse_networks(network)
            .unwrap()
            .map(|it| (it, ""))
            .collect::<Networks>()
            .contains(address.parse().unwrap())
    };
    assert!(has("1.2.3.0/24", "::ffff:1.2.3.4") && has("::ffff:1.2.3.0/120", "1.2.3.4"));
    assert!(
        !has("::/0", "1.2.3.4") && !has("::/0", "::ffff:1.2.3.4") && !has("0.0.0.0/0", "::1.2.3.4")
    );
}

#[test]
fn every_spelling_of_a_network() {
    assert_eq!(parsed("10.1.2.3/8"), "10.0.0.0/8");
    assert_eq!(parsed("10.0.0.0/255.255.0.0"), "10.0.0.0/16");
    assert_eq!(parsed("10.0.0.1 - 10.0.0.4"), "10.0.0.1/32 10.0.0.2/31 10.0.0.4/32");
    assert_eq!(parsed("0.0.0.0-255.255.255.255"), "0.0.0.0/0");
    assert_eq!(parsed("255.255.255.253-255.255.255.255"), "255.255.255.253/32 255.255.255.254/31");
    assert_eq!(parsed("::-ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff"), "::/0");
    assert_eq!(parsed("2001:DB8::1"), "2001:db8::1/128");
    for text in [
        "",
        "1.2.3",
        "1.2.3.4/33",
        "010.0.0.1",
        "1.2.3.4-1.2.3.3",
        "1.2.3.4-::1",
        "1.0.0.0/255.0.255.0",
    ] {
        assert!(parse_networks(text).is_err(), "{text}");
    }
}
