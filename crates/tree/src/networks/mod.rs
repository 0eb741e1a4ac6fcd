mod intervals;

use std::net::IpAddr;

use bitsift_envelope::Format;
use ipnet::{IpNet, IpSubnets, Ipv4Net, Ipv4Subnets, Ipv6Subnets};

use self::intervals::{Intervals, NO_MATCH};
use crate::error::MALFORMED;
use crate::{Error, Result};

/// IPv4 and IPv6 networks with labels, for finding the longest that holds an address.
///
/// The two families never match each other, but an IPv4-mapped address or network counts as IPv4.
/// To change the set, collect a new one. Collecting more than 500 million networks panics.
///
/// ```
/// use bitsift_tree::{Networks, parse_networks};
///
/// let office = parse_networks("10.1.0.0 - 10.1.2.255")?.map(|network| (network, &b"office"[..]));
/// let networks: Networks = office.chain([("10.0.0.0/8".parse()?, &b"private"[..])]).collect();
/// let (network, label) = networks.lookup("::ffff:10.1.2.3".parse()?).unwrap();
/// assert_eq!((network.to_string().as_str(), label), ("10.1.2.0/24", &b"office"[..]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Networks {
    /// Ascending.
    networks: Vec<IpNet>,
    /// For each, the place of its label. Apart, since most lookups want only that.
    places: Vec<u32>,
    labels: Vec<Box<[u8]>>,
    v4: Intervals<u32>,
    v6: Intervals<u128>,
}

/// Without the bits of a host, and as IPv4 if it is mapped.
fn canonical(network: IpNet) -> IpNet {
    match (network.network().to_canonical(), network.trunc()) {
        (IpAddr::V4(first), IpNet::V6(mapped)) => {
            Ipv4Net::new_assert(first, mapped.prefix_len() - 96).into()
        }
        (_, network) => network,
    }
}

fn number(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => address.to_bits().into(),
        IpAddr::V6(address) => address.to_bits(),
    }
}

/// Whether it ends in four numbers between dots, of which one is such as `010`.
fn is_padded(address: &str) -> bool {
    let numbers = || address.rsplit(':').take(1).flat_map(|it| it.split('.'));
    numbers().count() == 4
        && numbers().all(|it| it.parse::<u8>().is_ok())
        && numbers().any(|it| it.len() > 1 && it.starts_with('0'))
}

/// The fewest networks that make up `ADDRESS`, `ADDRESS/LENGTH`, `ADDRESS/MASK` or `FIRST-LAST`.
pub fn parse_networks(text: &str) -> Result<impl Iterator<Item = IpNet> + use<>> {
    const NO_NETWORK: Error = Error::Network("it is no address, CIDR or FIRST-LAST");
    const PADDED: Error = Error::Network(
        "its numbers have leading zeros, which some programs read as octal; take the zeros out",
    );
    let address = |text: &str| {
        let refusal = |_| if is_padded(text.trim()) { PADDED } else { NO_NETWORK };
        text.trim().parse::<IpAddr>().map_err(refusal)
    };
    let (single, range) = match (text.split_once('-'), text.split_once('/')) {
        (Some((first, last)), _) => {
            match (address(first)?.to_canonical(), address(last)?.to_canonical()) {
                (first, last) if first.is_ipv4() != last.is_ipv4() => {
                    return Err(Error::Network("one end of the range is IPv4, and the other IPv6"));
                }
                (first, last) if first > last => {
                    return Err(Error::Network("the range ends before it starts"));
                }
                (IpAddr::V4(first), IpAddr::V4(last)) => {
                    (None, Some(IpSubnets::from(Ipv4Subnets::new(first, last, 0))))
                }
                (first, last) => (
                    None,
                    Some(Ipv6Subnets::new(number(first).into(), number(last).into(), 0).into()),
                ),
            }
        }
        (_, Some((first, length))) => {
            let network = match (address(first)?, length.trim().parse(), address(length)) {
                (first, Ok(length), _) => IpNet::new(first, length).ok(),
                (first, _, mask) => mask
                    .ok()
                    .filter(|it| it.is_ipv4() == first.is_ipv4())
                    .and_then(|it| IpNet::with_netmask(first, it).ok()),
            };
            (
                Some(network.ok_or(Error::Network(
                    "what follows its / is no netmask, and no length from 0 to 32, or to 128 for IPv6",
                ))?),
                None,
            )
        }
        _ => (Some(address(text)?.into()), None),
    };
    Ok(single.into_iter().chain(range.into_iter().flatten()).map(canonical))
}

/// The labels, and each network's address, prefix length and label.
type Saved<'a> = (Vec<&'a [u8]>, Vec<(IpAddr, u8, u32)>);

impl Networks {
    /// The envelope of its bytes.
    pub const FORMAT: Format = bitsift_envelope::formats::NETWORKS;

    /// Of a network that is there twice, the later label holds.
    fn new(mut networks: Vec<(IpNet, u32)>, labels: Vec<Box<[u8]>>) -> Networks {
        networks.iter_mut().for_each(|(network, _)| *network = canonical(*network));
        networks.sort_by_key(|&(network, _)| network);
        networks
            .dedup_by(|later, earlier| (later.0 == earlier.0).then(|| *earlier = *later).is_some());
        assert!(networks.len() < NO_MATCH as usize / 2, "there are at most 500 million networks");
        let family = |is_v4: bool| {
            let own = (0..).zip(&networks).filter(move |(_, (it, _))| it.addr().is_ipv4() == is_v4);
            own.map(|(at, (it, _))| (number(it.network()), number(it.broadcast()), at))
        };
        let (v4, v6) = (Intervals::new(family(true)), Intervals::new(family(false)));
        let (networks, places) = networks.into_iter().unzip();
        Networks { networks, places, labels, v4, v6 }
    }

    /// Reads what [`to_bytes`](Self::to_bytes) made.
    pub fn from_bytes(bytes: &[u8]) -> Result<Networks> {
        let (labels, networks): Saved =
            postcard::from_bytes(Self::FORMAT.open(bytes)?).or(Err(MALFORMED))?;
        let network = |(address, length, label): (IpAddr, u8, u32)| {
            labels
                .get(label as usize)
                .and(IpNet::new(address, length).ok())
                .map(|it| (it, label))
                .ok_or(MALFORMED)
        };
        let networks = networks.into_iter().map(network).collect::<Result<_>>()?;
        Ok(Networks::new(networks, labels.into_iter().map(Box::from).collect()))
    }

    /// Its networks and labels, with a version and a checksum.
    pub fn to_bytes(&self) -> Vec<u8> {
        let networks = self
            .networks
            .iter()
            .zip(&self.places)
            .map(|(it, &label)| (it.addr(), it.prefix_len(), label));
        let saved: Saved =
            (self.labels.iter().map(|label| &label[..]).collect(), networks.collect());
        Self::FORMAT.seal(&postcard::to_stdvec(&saved).expect("vectors have lengths"))
    }

    /// The number of networks.
    pub fn len(&self) -> usize {
        self.networks.len()
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.networks.is_empty()
    }

    #[inline]
    fn find(&self, address: IpAddr) -> usize {
        match address.to_canonical() {
            IpAddr::V4(address) => self.v4.find(address.to_bits()) as usize,
            IpAddr::V6(address) => self.v6.find(address.to_bits()) as usize,
        }
    }

    /// Whether any network holds `address`.
    #[inline]
    pub fn contains(&self, address: IpAddr) -> bool {
        self.find(address) < self.len()
    }

    /// The longest network that holds `address`, and its label.
    #[inline]
    pub fn lookup(&self, address: IpAddr) -> Option<(IpNet, &[u8])> {
        let at = self.find(address);
        (at < self.len()).then(|| self.entry(at))
    }

    #[inline]
    fn entry(&self, at: usize) -> (IpNet, &[u8]) {
        (self.networks[at], &self.labels[self.places[at] as usize])
    }

    /// Each network and its label: IPv4 first, ascending, and each before those within it.
    pub fn iter(&self) -> impl Iterator<Item = (IpNet, &[u8])> {
        (0..self.len()).map(|at| self.entry(at))
    }

    /// The bytes that it has allocated, without its labels.
    pub fn memory(&self) -> usize {
        size_of_val(&self.networks[..]) + 4 * self.len() + self.v4.memory() + self.v6.memory()
    }
}

/// Of a network that comes twice, the later label holds.
impl<L: AsRef<[u8]>> FromIterator<(IpNet, L)> for Networks {
    fn from_iter<I: IntoIterator<Item = (IpNet, L)>>(entries: I) -> Networks {
        let (mut labels, mut numbers) =
            (Vec::new(), foldhash::HashMap::<Box<[u8]>, u32>::default());
        let number = |(network, label): (IpNet, L)| {
            let number = numbers.get(label.as_ref()).copied().unwrap_or_else(|| {
                labels.push(label.as_ref().into());
                *numbers.entry(label.as_ref().into()).or_insert(labels.len() as u32 - 1)
            });
            (network, number)
        };
        let networks = entries.into_iter().map(number).collect();
        Networks::new(networks, labels)
    }
}
