//! The hosts that a rule or a grant names, and whether a connection to one may be made.

use core::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::fmt;
use std::str::FromStr;

use ipnet::IpNet;
use url::Host;

use crate::id::serde_as_text;
use crate::is_public;

const LOCALHOST: &str = "localhost";
const LONGEST_NAME: usize = 253;

/// `example.com`, `*.example.com`, an address or a block such as `10.0.0.0/8`, each perhaps with a port.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct HostPattern {
    hosts: Hosts,
    port: Option<u16>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Hosts {
    Name(String),
    /// The names below this one, and not itself.
    Below(String),
    Addresses(IpNet),
}

#[derive(Debug, thiserror::Error)]
#[error(
    "expected a host with no scheme or path, such as `example.com`, `*.example.com`, `localhost:3000` or `10.0.0.0/8`"
)]
pub struct InvalidHost;

/// Where a connection is to go. Its name has one spelling, which is the one that is judged and then looked up.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Destination {
    host: Host,
    pub port: u16,
}

impl FromStr for HostPattern {
    type Err = InvalidHost;

    fn from_str(text: &str) -> Result<Self, InvalidHost> {
        let (name, port) = split_port(text.trim())?;
        let hosts = match (name.parse::<IpNet>(), name.strip_prefix("*.")) {
            (Ok(block), _) => Hosts::Addresses(block.trunc()),
            (_, Some(parent)) => match parse_host(parent)? {
                Host::Domain(parent) => Hosts::Below(parent),
                _ => return Err(InvalidHost),
            },
            (_, None) => Hosts::one(parse_host(name)?),
        };
        Ok(Self { hosts, port })
    }
}

impl Hosts {
    fn one(host: Host) -> Self {
        match host {
            Host::Domain(name) => Self::Name(name),
            Host::Ipv4(address) => Self::Addresses(IpAddr::from(address).into()),
            Host::Ipv6(address) => Self::Addresses(address.to_canonical().into()),
        }
    }
}

fn split_port(text: &str) -> Result<(&str, Option<u16>), InvalidHost> {
    match text.rsplit_once(':') {
        Some((name, port)) if !port.contains([']', '/']) => {
            let is_number = port.bytes().all(|byte| byte.is_ascii_digit());
            let port = port.parse().ok().filter(|port| is_number && *port > 0);
            Ok((name, Some(port.ok_or(InvalidHost)?)))
        }
        _ => Ok((text, None)),
    }
}

/// Lower case, with numbers in their usual form and no dot at the end.
fn parse_host(text: &str) -> Result<Host, InvalidHost> {
    let is_label = |label: &str| {
        !label.is_empty()
            && label.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it))
    };
    match Host::parse(text.strip_suffix('.').unwrap_or(text)).map_err(|_| InvalidHost)? {
        Host::Domain(name) if name.len() > LONGEST_NAME || !name.split('.').all(is_label) => {
            Err(InvalidHost)
        }
        host => Ok(host),
    }
}

impl HostPattern {
    pub fn covers(&self, destination: &Destination) -> bool {
        let is_match = match (&self.hosts, Hosts::one(destination.host.clone())) {
            (Hosts::Name(own), Hosts::Name(name)) => *own == name,
            (Hosts::Below(parent), Hosts::Name(name)) => {
                name.strip_suffix(parent).is_some_and(|start| start.ends_with('.'))
            }
            (Hosts::Addresses(block), Hosts::Addresses(address)) => block.contains(&address),
            _ => false,
        };
        is_match && self.has_port(destination.port)
    }

    /// Whether it allows all that `other` does.
    pub fn includes(&self, other: &Self) -> bool {
        let has_hosts = match (&self.hosts, &other.hosts) {
            (Hosts::Below(parent), Hosts::Name(name) | Hosts::Below(name)) => {
                name.strip_suffix(parent).is_some_and(|start| start.ends_with('.'))
            }
            (Hosts::Addresses(block), Hosts::Addresses(other)) => block.contains(other),
            _ => false,
        };
        (has_hosts || self.hosts == other.hosts) && (self.port.is_none() || self.port == other.port)
    }

    pub(crate) fn is_wildcard(&self) -> bool {
        matches!(self.hosts, Hosts::Below(_))
    }

    /// Whether it opens something of this machine or its private networks.
    pub fn is_private(&self) -> bool {
        match &self.hosts {
            Hosts::Name(name) => name == LOCALHOST,
            Hosts::Below(_) => false,
            Hosts::Addresses(block) => {
                !is_public(block.addr()) || block.addr() != block.broadcast()
            }
        }
    }

    /// Whether it may be meant for this machine's loopback, which programs keep from a proxy unless they are told.
    pub fn is_loopback(&self) -> bool {
        match &self.hosts {
            Hosts::Name(name) => name == LOCALHOST,
            Hosts::Below(_) => false,
            Hosts::Addresses(block) => block.addr().is_loopback(),
        }
    }

    /// Whether the user has spelt out this address. A name that merely leads to it does not.
    pub fn names_address(&self, address: IpAddr, port: u16) -> bool {
        let is_named = match &self.hosts {
            Hosts::Name(name) => name == LOCALHOST && address.to_canonical().is_loopback(),
            Hosts::Below(_) => false,
            Hosts::Addresses(block) => block.contains(&address.to_canonical()),
        };
        is_named && self.has_port(port)
    }

    fn has_port(&self, port: u16) -> bool {
        self.port.is_none_or(|only| only == port)
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.hosts {
            Hosts::Name(name) => write!(f, "{name}"),
            Hosts::Below(parent) => write!(f, "*.{parent}"),
            Hosts::Addresses(block) if block.addr() != block.broadcast() => write!(f, "{block}"),
            Hosts::Addresses(IpNet::V4(one)) => write!(f, "{}", one.addr()),
            Hosts::Addresses(IpNet::V6(one)) => write!(f, "[{}]", one.addr()),
        }?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

serde_as_text!(HostPattern);

impl Destination {
    /// `authority` is a host and perhaps a port, as a request names them. It must be plain ASCII, with no escapes.
    pub fn parse(authority: &str, usual_port: u16) -> Result<Self, InvalidHost> {
        if !authority.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_.:[]".contains(&it)) {
            return Err(InvalidHost);
        }
        let (name, port) = split_port(authority)?;
        Ok(Self { host: parse_host(name)?, port: port.unwrap_or(usual_port) })
    }

    pub fn at(address: IpAddr, port: u16) -> Self {
        let host = match address {
            IpAddr::V4(address) => Host::Ipv4(address),
            IpAddr::V6(address) => Host::Ipv6(address),
        };
        Self { host, port }
    }

    pub fn host(&self) -> String {
        self.host.to_string()
    }

    /// Its addresses, where no lookup is needed to know them.
    pub fn fixed_addresses(&self) -> Option<Vec<IpAddr>> {
        match &self.host {
            Host::Domain(name) if name == LOCALHOST => {
                Some(vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()])
            }
            Host::Domain(_) => None,
            Host::Ipv4(address) => Some(vec![(*address).into()]),
            Host::Ipv6(address) => Some(vec![address.to_canonical()]),
        }
    }

    /// The first of `addresses` that is private and that `allowed` does not spell out. One such address rules a name
    /// out, since it may be the one that is used.
    pub fn forbidden_address(
        &self,
        addresses: &[IpAddr],
        allowed: &[HostPattern],
    ) -> Option<IpAddr> {
        let is_named = |address| allowed.iter().any(|it| it.names_address(address, self.port));
        addresses.iter().copied().find(|&address| !is_public(address) && !is_named(address))
    }

    /// The narrowest grant that a person would give for it: a public name on the web's ports needs no port.
    pub fn to_pattern(&self) -> HostPattern {
        let mut pattern =
            HostPattern { hosts: Hosts::one(self.host.clone()), port: Some(self.port) };
        if [80, 443].contains(&self.port) && !pattern.is_private() {
            pattern.port = None;
        }
        pattern
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}
