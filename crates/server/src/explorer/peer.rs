//! Which user is at the other end of a connection on loopback.

use std::net::SocketAddr;

/// Whether the socket at `peer` is this user's, or that of root, who can read everything anyway.
#[cfg(target_os = "linux")]
pub(super) fn is_own(peer: SocketAddr, server: SocketAddr) -> bool {
    use std::os::unix::fs::MetadataExt;

    let (Ok(process), Some(ends)) =
        (std::fs::metadata("/proc/self"), listed(peer).zip(listed(server)))
    else {
        return false;
    };
    // An IPv6 socket is listed with a prefix before the same digits.
    let is_own_socket = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, near, far, ESTABLISHED, _, _, _, user, ..] => {
            near.ends_with(&ends.0)
                && far.ends_with(&ends.1)
                && user.parse().is_ok_and(|user: u32| user == process.uid() || user == 0)
        }
        _ => false,
    };
    ["/proc/net/tcp", "/proc/net/tcp6"]
        .iter()
        .any(|table| std::fs::read_to_string(table).is_ok_and(|it| it.lines().any(is_own_socket)))
}

/// A socket in any other state may be listed as root's, whoever has made it.
#[cfg(target_os = "linux")]
const ESTABLISHED: &str = "01";

/// As the kernel's tables spell it.
#[cfg(target_os = "linux")]
fn listed(address: SocketAddr) -> Option<String> {
    let SocketAddr::V4(address) = address else { return None };
    Some(format!("{:08X}:{:04X}", u32::from_ne_bytes(address.ip().octets()), address.port()))
}

/// Other systems do not tell.
#[cfg(not(target_os = "linux"))]
pub(super) fn is_own(_: SocketAddr, _: SocketAddr) -> bool {
    true
}
