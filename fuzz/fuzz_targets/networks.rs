//! Any text or saved payload is refused, or gives networks whose lookups agree with a scan of them.
#![no_main]

use std::net::IpAddr;

use bitsift_tree::{IpNet, Networks, parse_networks};

/// Those that are just outside of it, and just inside.
fn edges(network: &IpNet) -> Vec<IpAddr> {
    let around = |address| match address {
        IpAddr::V4(it) => {
            [-1, 0, 1].map(|step| IpAddr::V4(it.to_bits().wrapping_add_signed(step).into()))
        }
        IpAddr::V6(it) => {
            [-1, 0, 1].map(|step| IpAddr::V6(it.to_bits().wrapping_add_signed(step).into()))
        }
    };
    [network.network(), network.broadcast()].into_iter().flat_map(around).collect()
}

/// Of two equal networks in `listed`, the later one counts.
fn check(networks: &Networks, listed: &[(IpNet, &[u8])]) {
    let step = listed.len() / 50 + 1;
    for address in listed.iter().step_by(step).flat_map(|it| edges(&it.0)) {
        let holding = listed.iter().filter(|it| it.0.contains(&address.to_canonical()));
        let longest = holding.max_by_key(|it| it.0.prefix_len()).copied();
        assert_eq!(networks.lookup(address), longest, "{address}");
        assert_eq!(networks.contains(address), longest.is_some());
    }
    assert!(Networks::from_bytes(&networks.to_bytes()).unwrap().iter().eq(networks.iter()));
}

fn parse(line: &str) -> Vec<IpNet> {
    let Ok(networks) = parse_networks(line) else { return Vec::new() };
    let networks: Vec<IpNet> = networks.collect();
    let address = |text: &str| text.trim().parse::<IpAddr>().unwrap().to_canonical();
    let (first, last) = (networks[0], networks[networks.len() - 1]);
    match line.split_once('-') {
        Some((from, to)) => {
            assert_eq!((first.network(), last.broadcast()), (address(from), address(to)));
        }
        None => assert_eq!(networks.len(), 1),
    }
    networks
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(networks) = Networks::from_bytes(&Networks::FORMAT.seal(bytes)) {
        check(&networks, &networks.iter().collect::<Vec<_>>());
    }
    let (text, mut listed) = (String::from_utf8_lossy(bytes), Vec::new());
    for line in text.lines() {
        listed.extend(parse(line).into_iter().map(|network| (network, line.as_bytes())));
    }
    check(&listed.iter().copied().collect(), &listed);
});
