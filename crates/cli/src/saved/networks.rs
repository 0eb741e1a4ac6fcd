//! Labelled networks, from the lines of blocklists, and the addresses in logs.

use std::io::Write;

use anyhow::Result;
use bitsift_io::lines::{excerpt, logged_address};
use bitsift_tree::{IpNet, Networks, parse_networks};

use crate::keys::Keys;

/// What stands before any comment, without blanks around it.
fn uncommented(text: &[u8]) -> &[u8] {
    let starts_comment = |&at: &usize| matches!(text[at..], [b'#' | b';', ..] | [b'/', b'/', ..]);
    text[..(0..text.len()).find(starts_comment).unwrap_or(text.len())].trim_ascii()
}

/// Each network in `keys`, with its label.
pub fn read(keys: Keys) -> Result<Vec<(IpNet, Box<[u8]>)>> {
    let mut entries = Vec::new();
    keys.try_for_each(
        |line| uncommented(line).is_empty(),
        |key| {
            let key = key.trim_ascii();
            let tab = key
                .iter()
                .position(|&byte| byte == b'\t')
                .filter(|&tab| uncommented(&key[..tab]) == key[..tab].trim_ascii());
            let (network, label) = match tab.map(|tab| (&key[..tab], key[tab..].trim_ascii())) {
                None
                | Some((_, [b'#' | b';'] | [b'#' | b';', b' ', ..] | [b'/', b'/', b' ', ..])) => {
                    (uncommented(key), &[][..])
                }
                Some(labelled) => labelled,
            };
            let next_field = label.split(|&byte| byte == b'\t').next().and_then(logged_address);
            if logged_address(network).and(next_field).is_some() {
                return Err(format!(
                    "{} has two addresses; write a range as FIRST-LAST",
                    excerpt(key)
                ));
            }
            let networks = parse_networks(&String::from_utf8_lossy(network)).map_err(|cause| {
                let has_fields = network.contains(&b' ') || network.contains(&b',');
                let hint =
                    if has_fields { "; a label follows a tab, and -f picks a field" } else { "" };
                format!("{} is no network: {cause}{hint}", excerpt(network))
            })?;
            entries.extend(networks.map(|network| (network, label.into())));
            Ok(())
        },
    )?;
    Ok(entries)
}

/// As `build` reads them.
pub fn list(networks: &Networks, line_end: u8, output: &mut dyn Write) -> Result<()> {
    for (network, label) in networks.iter() {
        write!(output, "{network}{}", if label.is_empty() { "" } else { "\t" })?;
        output.write_all(label)?;
        output.write_all(&[line_end])?;
    }
    Ok(())
}
