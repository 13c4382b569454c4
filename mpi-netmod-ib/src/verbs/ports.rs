//! The choice of a device, a port and a GID.

use std::cmp::Reverse;
use std::ffi::CStr;
use std::net::Ipv6Addr;
use std::sync::Arc;

use ibverbs_sys as sys;
use mpi_adi::infiniband::{DEVICE, GID_INDEX, PORT};
use mpi_adi::{Error, Result, Settings, error};

use super::objects::{Owned, check};

const INFINIBAND: u8 = sys::IBV_LINK_LAYER_INFINIBAND as u8;
const ETHERNET: u8 = sys::IBV_LINK_LAYER_ETHERNET as u8;

/// What the user has asked for.
pub struct Wishes {
    device: Option<String>,
    port: Option<usize>,
    gid: Option<usize>,
}

/// An active port with one of its GIDs.
#[derive(Clone)]
pub struct Choice {
    pub context: Arc<Owned<sys::ibv_context>>,
    pub name: String,
    pub device: sys::ibv_device_attr,
    pub number: u8,
    pub port: sys::ibv_port_attr,
    pub gid: [u8; 16],
    pub gid_index: u8,
    is_routable: bool,
}

impl Choice {
    pub fn link(&self) -> u8 {
        if self.port.link_layer == ETHERNET { ETHERNET } else { INFINIBAND }
    }

    /// More is better.
    fn merit(&self) -> impl Ord + use<> {
        let lanes = match self.port.active_width {
            2 => 4,
            4 => 8,
            8 => 12,
            16 => 2,
            _ => 1,
        };
        let gigabits_by_two = match self.port.active_speed {
            1 => 5,
            2 => 10,
            4 | 8 => 20,
            16 => 28,
            32 => 50,
            64 => 100,
            _ => 200,
        };
        let (ip, is_roce) = (Ipv6Addr::from(self.gid), self.link() == ETHERNET);
        let has_address = is_roce && !ip.is_unicast_link_local();
        let kind = (self.is_routable, ip.to_ipv4_mapped().is_some());
        (!is_roce, has_address, lanes * gigabits_by_two, kind)
    }

    /// How packets get to a port.
    pub fn route(&self, to: &crate::fabric::Port) -> sys::ibv_ah_attr {
        let grh = sys::ibv_global_route {
            dgid: sys::ibv_gid { raw: to.gid },
            sgid_index: self.gid_index,
            hop_limit: 64,
            ..Default::default()
        };
        let is_global = self.link() == ETHERNET
            || to.gid[..8] != self.gid[..8]
            || self.port.flags & GRH_REQUIRED != 0;
        sys::ibv_ah_attr {
            grh,
            dlid: to.lid as u16,
            is_global: is_global.into(),
            port_num: self.number,
            ..Default::default()
        }
    }
}

/// `IBV_QPF_GRH_REQUIRED`, which virtual functions set.
const GRH_REQUIRED: u8 = 1;

/// Every GID of every active port of a device that has reliable connections.
///
/// # Safety
/// The device must be in a list that is not freed yet.
unsafe fn choices(device: *mut sys::ibv_device, name: &str) -> std::io::Result<Vec<Choice>> {
    let (mut attributes, mut gids) =
        (Default::default(), vec![sys::ibv_gid_entry::default(); 1024]);
    // SAFETY: the caller's promise, and each pointer is to room of the size that the call expects.
    unsafe {
        // This leaves out iWARP, whose connections need a connection manager.
        if (*device).transport_type != sys::IBV_TRANSPORT_IB {
            return Ok(Vec::new());
        }
        let context = Arc::new(Owned::new(sys::ibv_open_device(device), sys::ibv_close_device)?);
        check(sys::ibv_query_device(context.raw(), &raw mut attributes))?;
        let size = size_of::<sys::ibv_gid_entry>();
        let count =
            sys::_ibv_query_gid_table(context.raw(), gids.as_mut_ptr(), gids.len(), 0, size);
        check(-count.min(0) as i32)?;
        let choice = |entry: &sys::ibv_gid_entry| {
            let (number, mut port) = (entry.port_num as u8, sys::ibv_port_attr::default());
            check(sys::ibv_query_port(context.raw(), number, (&raw mut port).cast())).ok()?;
            (port.state == sys::ibv_port_state::IBV_PORT_ACTIVE).then_some(Choice {
                context: context.clone(),
                name: name.into(),
                device: attributes,
                number,
                port,
                gid: entry.gid.raw,
                gid_index: entry.gid_index.try_into().ok()?,
                is_routable: entry.gid_type == sys::IBV_GID_TYPE_ROCE_V2,
            })
        };
        Ok(gids[..count.cast_unsigned()].iter().filter_map(choice).collect())
    }
}

impl Wishes {
    pub fn new(settings: &Settings) -> Result<Self> {
        let (device, port) = (DEVICE.get(settings)?, PORT.get(settings)?);
        Ok(Self { device, port, gid: GID_INDEX.get(settings)? })
    }

    fn allow(&self, choice: &Choice) -> bool {
        self.port.is_none_or(|port| port == choice.number.into())
            && self.gid.is_none_or(|gid| gid == choice.gid_index.into())
    }

    /// The best port that the wishes allow, and of equal ones the first by name.
    pub fn choose(&self) -> Result<Choice> {
        let (mut all, mut trouble, mut count) = (Vec::new(), None, 0);
        // SAFETY: the list has `count` devices, which are used before it is freed.
        unsafe {
            let list = sys::ibv_get_device_list(&raw mut count);
            for &device in (0..count as usize).map(|index| &*list.add(index)) {
                let name = CStr::from_ptr(sys::ibv_get_device_name(device)).to_string_lossy();
                if self.device.as_ref().is_none_or(|wanted| *wanted == name) {
                    match choices(device, &name) {
                        Ok(choices) => all.extend(choices),
                        Err(error) => {
                            trouble = Some(Error::os(format!("cannot open {name}"), error))
                        }
                    }
                }
            }
            if !list.is_null() {
                sys::ibv_free_device_list(list);
            }
        }
        let order = |each: &&Choice| (Reverse(each.merit()), each.name.clone(), each.gid_index);
        let best = all.iter().filter(|choice| self.allow(choice)).min_by_key(order);
        best.cloned().ok_or_else(|| trouble.unwrap_or_else(|| self.disappointment(&all)))
    }

    fn disappointment(&self, all: &[Choice]) -> Error {
        let devices = ibverbs::devices();
        let names = devices.iter().flatten().filter_map(|device| device.name());
        let names: Vec<_> = names.map(CStr::to_string_lossy).collect();
        match &self.device {
            Some(wanted) if names.iter().all(|name| name != wanted) => {
                error!(Arg, "FERRY_IB_DEVICE is {wanted:?}, but this host has {names:?}")
            }
            _ if all.is_empty() => {
                error!(Other, "there is no active InfiniBand or RoCE port on the devices {names:?}")
            }
            _ => {
                let spell =
                    |it: &Choice| format!("{} port {} GID {}", it.name, it.number, it.gid_index);
                let active = all.iter().map(spell).collect::<Vec<_>>().join(", ");
                error!(Arg, "FERRY_IB_PORT and FERRY_IB_GID_INDEX match none of {active}")
            }
        }
    }
}
