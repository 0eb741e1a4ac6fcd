use std::net::IpAddr;

use bitsift_io::lines::logged_address;
use bitsift_tree::parse_networks;

/// The addresses from one to another of its family. Those that are IPv4-mapped are IPv4.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Span {
    first: IpAddr,
    last: IpAddr,
}

impl Span {
    /// An address as logs have it, or a network as `build networks` takes it.
    pub fn parse(text: &str) -> bitsift_tree::Result<Span> {
        if let Some(address) = logged_address(text.as_bytes()).map(|it| it.to_canonical()) {
            return Ok(Span { first: address, last: address });
        }
        let spans =
            parse_networks(text)?.map(|it| Span { first: it.network(), last: it.broadcast() });
        let whole = spans.reduce(|a, b| Span { first: a.first, last: b.last });
        Ok(whole.expect("a range has at least one address"))
    }

    pub fn contains(self, inner: Span) -> bool {
        // Every IPv4 address sorts before every IPv6 one.
        self.first <= inner.first && inner.last <= self.last
    }
}
