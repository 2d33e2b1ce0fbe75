//! Keeps a request to an untrusted URL away from this machine and its private networks.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use url::{Host, Url};

use crate::NetError;

/// The blocks that are not reachable across the internet, each as its start and the length of its prefix.
const SPECIAL_V4: [(Ipv4Addr, u32); 15] = [
    (Ipv4Addr::new(0, 0, 0, 0), 8),
    (Ipv4Addr::new(10, 0, 0, 0), 8),
    (Ipv4Addr::new(100, 64, 0, 0), 10),
    (Ipv4Addr::new(127, 0, 0, 0), 8),
    // Azure serves its machines from this public number.
    (Ipv4Addr::new(168, 63, 129, 16), 32),
    (Ipv4Addr::new(169, 254, 0, 0), 16),
    (Ipv4Addr::new(172, 16, 0, 0), 12),
    (Ipv4Addr::new(192, 0, 0, 0), 24),
    (Ipv4Addr::new(192, 0, 2, 0), 24),
    (Ipv4Addr::new(192, 88, 99, 0), 24),
    (Ipv4Addr::new(192, 168, 0, 0), 16),
    (Ipv4Addr::new(198, 18, 0, 0), 15),
    (Ipv4Addr::new(198, 51, 100, 0), 24),
    (Ipv4Addr::new(203, 0, 113, 0), 24),
    (Ipv4Addr::new(224, 0, 0, 0), 3),
];

/// Where a request may go.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AllowedAddresses {
    Public,
    Any,
}

impl AllowedAddresses {
    /// Refuses a name if any of its addresses is private, since any of them may be the one that is used.
    pub(crate) fn admit(self, found: impl IntoIterator<Item = IpAddr>) -> Result<(), NetError> {
        let private =
            found.into_iter().find(|address| self == Self::Public && !is_public(*address));
        private.map_or(Ok(()), |address| Err(NetError::Private(address)))
    }

    /// Judges a URL whose host is a number. A name is judged once it is resolved.
    pub fn admit_literal(self, url: &Url) -> Result<(), NetError> {
        self.admit(match url.host() {
            Some(Host::Ipv4(address)) => Some(address.into()),
            Some(Host::Ipv6(address)) => Some(address.into()),
            Some(Host::Domain(_)) | None => None,
        })
    }
}

fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let holds = |(start, prefix): &(Ipv4Addr, u32)| {
        (start.to_bits() ^ address.to_bits()).leading_zeros() >= *prefix
    };
    !SPECIAL_V4.iter().any(holds)
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    match address.segments() {
        // Mapped, NAT64 and 6to4 addresses lead to the IPv4 address that they hold.
        [0, 0, 0, 0, 0, 0xffff, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => {
            is_public_v4(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)))
        }
        // Ranges reserved for protocols such as Teredo, and for documentation.
        [0x2001, 0..0x200 | 0xdb8, ..] | [0x3fff, 0..0x1000, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_admitted(host: &str) -> bool {
        AllowedAddresses::Public.admit_literal(&format!("http://{host}/").parse().unwrap()).is_ok()
    }

    #[test]
    fn private_addresses_are_refused_however_they_are_spelt() {
        let hosts = "0.0.0.0 10.0.0.1 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.1 169.254.169.254 \
            168.63.129.16 172.16.0.0 172.31.255.255 192.0.0.192 192.168.1.1 198.19.255.255 224.0.0.1 255.255.255.255 \
            0 127.1 2130706433 0x7f000001 0177.0.0.1 127.0.0.1. %31%32%37.0.0.1 １２７.0.0.1 \
            [::] [::1] [fe80::1] [fec0::1] [fc00::1] [fd00:ec2::254] [ff02::1] [::ffff:10.0.0.1] [::127.0.0.1] \
            [64:ff9b::a9fe:a9fe] [64:ff9b:1::1] [2002:7f00:1::] [2001::1] [2001:db8::1] [3fff::1]";
        for host in hosts.split_whitespace() {
            assert!(!is_admitted(host), "{host}");
        }
    }

    #[test]
    fn their_public_neighbours_are_admitted() {
        let hosts = "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 128.0.0.0 169.255.0.0 172.15.255.255 \
            172.32.0.0 192.169.0.0 198.20.0.0 223.255.255.255 [2001:200::1] [2a00::1] [::ffff:11.0.0.1] \
            [64:ff9b::b00:1] [2002:b00:1::]";
        for host in hosts.split_whitespace() {
            assert!(is_admitted(host), "{host}");
        }
    }

    #[test]
    fn one_private_address_spoils_a_name_unless_any_is_allowed() {
        let found = ["11.0.0.1", "10.0.0.1"].map(|address| address.parse().unwrap());
        assert!(
            matches!(AllowedAddresses::Public.admit(found), Err(NetError::Private(bad)) if bad == found[1])
        );
        assert!(AllowedAddresses::Any.admit(found).is_ok());
    }
}
