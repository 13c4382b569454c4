//! Where a process listens, and in which order another should try those places.

use std::ffi::CStr;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

/// The most bytes that an address has.
const LONGEST: usize = 128;

/// One address of one of this host's interfaces.
#[derive(Clone, Debug)]
pub struct Interface {
    pub name: String,
    pub ip: IpAddr,
    mask: IpAddr,
}

impl Interface {
    /// Those that are up and can be named from elsewhere, IPv4 first.
    pub fn all() -> io::Result<Vec<Self>> {
        let mut first = std::ptr::null_mut();
        let mut all = Vec::new();
        // SAFETY: `getifaddrs` makes a list of valid entries, which is read before it is freed.
        unsafe {
            if libc::getifaddrs(&raw mut first) != 0 {
                return Err(io::Error::last_os_error());
            }
            for entry in std::iter::successors(first.as_ref(), |entry| entry.ifa_next.as_ref()) {
                let flags = entry.ifa_flags as i32 & (libc::IFF_UP | libc::IFF_LOOPBACK);
                if let (libc::IFF_UP, Some(ip), Some(mask)) =
                    (flags, ip_at(entry.ifa_addr), ip_at(entry.ifa_netmask))
                {
                    let name = CStr::from_ptr(entry.ifa_name).to_string_lossy().into();
                    all.push(Self { name, ip, mask });
                }
            }
            libc::freeifaddrs(first);
        }
        all.retain(|each| !matches!(each.ip, IpAddr::V6(ip) if ip.is_unicast_link_local()));
        all.sort_by_key(|each| each.ip.is_ipv6());
        Ok(all)
    }

    fn shares_subnet(&self, other: IpAddr) -> bool {
        match (self.ip, self.mask, other) {
            (IpAddr::V4(ip), IpAddr::V4(mask), IpAddr::V4(other)) => ip & mask == other & mask,
            (IpAddr::V6(ip), IpAddr::V6(mask), IpAddr::V6(other)) => ip & mask == other & mask,
            _ => false,
        }
    }
}

/// # Safety
/// `address` must be null or point to a whole socket address of its family.
unsafe fn ip_at(address: *const libc::sockaddr) -> Option<IpAddr> {
    // SAFETY: the caller's promise.
    unsafe {
        match i32::from(address.as_ref()?.sa_family) {
            libc::AF_INET => {
                Some((*address.cast::<libc::sockaddr_in>()).sin_addr.s_addr.to_ne_bytes().into())
            }
            libc::AF_INET6 => {
                Some((*address.cast::<libc::sockaddr_in6>()).sin6_addr.s6_addr.into())
            }
            _ => None,
        }
    }
}

/// A port, and the addresses of its host: none if it is on the loopback interface alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub port: u16,
    pub ips: Vec<IpAddr>,
}

impl Address {
    /// The port, then as many addresses as fit, each after its length.
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = self.port.to_le_bytes().to_vec();
        for ip in &self.ips {
            let octets = match ip {
                IpAddr::V4(ip) => &ip.octets()[..],
                IpAddr::V6(ip) => &ip.octets()[..],
            };
            if bytes.len() + octets.len() < LONGEST {
                bytes.push(octets.len() as u8);
                bytes.extend(octets);
            }
        }
        bytes
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (&port, mut rest) = bytes.split_first_chunk().filter(|_| bytes.len() <= LONGEST)?;
        let mut ips = Vec::new();
        while let Some((&len, tail)) = rest.split_first() {
            let (octets, tail) = tail.split_at_checked(len.into())?;
            ips.push(match <[u8; 4]>::try_from(octets) {
                Ok(octets) => octets.into(),
                Err(_) => Ipv6Addr::from(<[u8; 16]>::try_from(octets).ok()?).into(),
            });
            rest = tail;
        }
        Some(Self { port: u16::from_le_bytes(port), ips })
    }

    /// What a host with these interfaces should dial, the most promising first.
    pub fn targets(&self, ours: &[Interface]) -> Vec<SocketAddr> {
        // An address that both hosts have, such as a container bridge's, would lead back here.
        let mut ips = self.ips.clone();
        ips.retain(|&ip| ours.iter().all(|our| our.ip != ip));
        ips.sort_by_key(|&ip| !ours.iter().any(|our| our.shares_subnet(ip)));
        if ips.is_empty() {
            ips.push(Ipv4Addr::LOCALHOST.into());
        }
        ips.into_iter().map(|ip| SocketAddr::new(ip, self.port)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(ips: &[&str]) -> Address {
        Address { port: 7, ips: ips.iter().map(|ip| ip.parse().unwrap()).collect() }
    }

    #[test]
    fn neighbours_come_first_and_our_own_addresses_never() {
        let ours = ["192.0.2.1", "172.17.0.1"].map(|ip| Interface {
            name: String::new(),
            ip: ip.parse().unwrap(),
            mask: [255, 255, 255, 0].into(),
        });
        let targets = |ips| format!("{:?}", address(ips).targets(&ours));
        assert_eq!(
            targets(&["172.17.0.1", "198.51.100.2", "192.0.2.2", "2001:db8::2"]),
            "[192.0.2.2:7, 198.51.100.2:7, [2001:db8::2]:7]"
        );
        assert_eq!(targets(&["192.0.2.1"]), "[127.0.0.1:7]");
        assert_eq!(targets(&[]), "[127.0.0.1:7]");
    }

    #[test]
    fn an_address_survives_encoding_as_far_as_it_fits() {
        let mixed = address(&["192.0.2.2", "2001:db8::2"]);
        let bytes = mixed.encode();
        assert_eq!(Address::decode(&bytes), Some(mixed));
        assert_eq!(Address::decode(&bytes[..bytes.len() - 1]), None);
        let many = address(&["2001:db8::2"; 20]).encode();
        assert_eq!(Address::decode(&many), Some(address(&["2001:db8::2"; 7])));
    }
}
