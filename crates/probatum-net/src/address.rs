//! Keeps a request to an untrusted URL away from this machine and its private networks.

use std::net::IpAddr;

use probatum_core::is_public;
use url::{Host, Url};

use crate::NetError;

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
