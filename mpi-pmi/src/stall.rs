//! Ferry's own commands, by which a rank that has waited long tells the launcher so.

use crate::wire::{Line, escape, unescape};
use crate::{Error, Result};

/// A rank's word that it waits, and has just looked in vain for anything to do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stall {
    /// The same as in its last word only if nothing has happened in the rank since.
    pub epoch: u64,
    /// Whether only another rank of the job could end the wait.
    pub certain: bool,
    /// The frames that it has sent over networks less those that it has received, wrapping.
    pub balance: u64,
}

/// Which queue an [`Item`] is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Queue {
    /// Receives that nothing has matched.
    Posted,
    /// Sends that wait for their receiver.
    Sends,
    /// Messages that no receive has matched.
    Unexpected,
}

/// A message or a receive that waits.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Item {
    /// Where it waits.
    pub queue: Queue,
    /// The other side's rank in the job, unless any will do.
    pub peer: Option<u32>,
    /// Its tag, unless any will do.
    pub tag: Option<u32>,
    /// What to call its communicator.
    pub comm: String,
}

/// What a stalled rank is waiting for.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct View {
    /// The MPI function that it is in.
    pub call: String,
    /// The file and line of the call, or nothing.
    pub place: String,
    /// The oldest entries of its queues.
    pub items: Vec<Item>,
}

impl Stall {
    pub(crate) fn request(&self) -> String {
        let Self { epoch, certain, balance } = self;
        format!("cmd=ferry_stall epoch={epoch} certain={certain} balance={balance}\n")
    }

    pub(crate) fn decode(line: &Line) -> Result<Self> {
        Ok(Self {
            epoch: line.number("epoch")?,
            certain: line.number("certain")?,
            balance: line.number("balance")?,
        })
    }

    /// The launcher's answer, which may ask for the rank's [`View`].
    pub fn reply(describe: bool) -> String {
        format!("cmd=ferry_stall_result rc=0 describe={describe}\n")
    }
}

const QUEUES: [(Queue, &str); 3] =
    [(Queue::Posted, "posted"), (Queue::Sends, "sends"), (Queue::Unexpected, "unexpected")];

impl View {
    /// It has no reply.
    pub(crate) fn request(&self) -> String {
        let number = |number: Option<u32>| number.map_or("any".into(), |number| number.to_string());
        let item = |item: &Item| {
            let (peer, tag) = (number(item.peer), number(item.tag));
            format!(
                "{},{peer},{tag},{};",
                QUEUES[item.queue as usize].1,
                escape(item.comm.as_bytes())
            )
        };
        let (call, place) = (escape(self.call.as_bytes()), escape(self.place.as_bytes()));
        format!(
            "cmd=ferry_view call={call} place={place} items={}\n",
            self.items.iter().map(item).collect::<String>()
        )
    }

    pub(crate) fn decode(line: &Line) -> Result<Self> {
        let text = |word: &str| String::from_utf8_lossy(&unescape(word.as_bytes())).into_owned();
        let number =
            |word: &str| if word == "any" { Some(None) } else { word.parse().ok().map(Some) };
        let item = |fields: &str| {
            let [queue, peer, tag, comm] = *fields.split(',').collect::<Vec<_>>() else {
                return None;
            };
            let queue = QUEUES.iter().find(|known| known.1 == queue)?.0;
            Some(Item { queue, peer: number(peer)?, tag: number(tag)?, comm: text(comm) })
        };
        let items: Option<_> = line.word("items")?.split_terminator(';').map(item).collect();
        let items = items.ok_or_else(|| -> Error { line.lacks("items") })?;
        Ok(Self { call: text(line.word("call")?), place: text(line.word("place")?), items })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_view_survives_any_names() {
        let item = |queue, peer| Item { queue, peer, tag: Some(7), comm: "a, b; c=d\n".into() };
        let items = vec![
            item(Queue::Posted, None),
            item(Queue::Sends, Some(3)),
            item(Queue::Unexpected, Some(0)),
        ];
        for view in
            [View::default(), View { call: "MPI_Recv".into(), place: "my file.c:3".into(), items }]
        {
            assert_eq!(View::decode(&Line::new(view.request().as_bytes())).unwrap(), view);
        }
    }
}
