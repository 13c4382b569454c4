//! Requests to the name service, and their form on the wire.

mod store;

pub use self::store::NameStore;
use crate::Result;
use crate::server::refusal;
use crate::wire::{Line, escape, unescape};

/// What to do with a service name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NameAction {
    /// Bind it to this port.
    Publish(Vec<u8>),
    /// Find its port.
    Lookup,
    /// Unbind it.
    Unpublish,
}

/// One request to the name service.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NameRequest {
    /// The value of `PMI_NAMEPUB_KVS`: the name of a store, or the absolute path of its directory.
    /// Empty for the user's default store.
    pub store: Vec<u8>,
    /// The service name.
    pub service: Vec<u8>,
    /// What to do with it.
    pub action: NameAction,
}

impl NameRequest {
    /// The commands of the request and of its reply.
    pub(crate) fn commands(&self) -> (&'static str, &'static str) {
        match self.action {
            NameAction::Publish(_) => ("publish_name", "publish_result"),
            NameAction::Lookup => ("lookup_name", "lookup_result"),
            NameAction::Unpublish => ("unpublish_name", "unpublish_result"),
        }
    }

    pub(crate) fn encode(&self) -> String {
        let mut line = format!("cmd={} service={}", self.commands().0, escape(&self.service));
        if let NameAction::Publish(port) = &self.action {
            line += &format!(" port={}", escape(port));
        }
        if !self.store.is_empty() {
            line += &format!(" kvsname={}", escape(&self.store));
        }
        line + "\n"
    }

    pub(crate) fn decode(line: &Line) -> Result<Self> {
        let bytes = |key| line.word(key).map(|word| unescape(word.as_bytes()));
        let action = match line.word("cmd")? {
            "publish_name" => NameAction::Publish(bytes("port")?),
            "lookup_name" => NameAction::Lookup,
            "unpublish_name" => NameAction::Unpublish,
            _ => return Err(line.lacks("command")),
        };
        Ok(Self { store: bytes("kvsname").unwrap_or_default(), service: bytes("service")?, action })
    }

    /// The line that tells the rank the outcome of [`NameStore::serve`].
    pub fn reply(&self, outcome: &Result<Vec<u8>>) -> String {
        let command = self.commands().1;
        match outcome {
            Ok(port) if self.action == NameAction::Lookup => {
                format!("cmd={command} rc=0 port={}\n", escape(port))
            }
            Ok(_) => format!("cmd={command} rc=0\n"),
            Err(error) => refusal(command, &error.to_string()),
        }
    }
}
