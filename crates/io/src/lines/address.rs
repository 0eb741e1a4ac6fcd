use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use super::numeric::parse_address;

/// An address as logs have it: perhaps with a port, a zone or brackets.
#[inline]
pub fn logged_address(key: &[u8]) -> Option<IpAddr> {
    #[inline(never)]
    fn spelled_otherwise(key: &[u8]) -> Option<IpAddr> {
        let text = str::from_utf8(key.trim_ascii()).ok()?;
        let bare = text.strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or(text);
        let unzoned = bare.split('%').next().filter(|it| it.contains(':')).unwrap_or(bare);
        unzoned.parse().ok().or_else(|| Some(text.parse::<SocketAddr>().ok()?.ip()))
    }
    parse_address(key)
        .map(|bits| Ipv4Addr::from_bits(bits).into())
        .or_else(|| spelled_otherwise(key))
}
