//! A launcher whose ranks are threads.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::sync::Mutex;

use mpi_pmi::{Client, Event, Facts, Job, Mapping, Server, Spawn, Stage};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Manner {
    /// Announces the facts.
    Ferry,
    /// Takes one line of at most 1,024 bytes in each write, and has no process mapping.
    Slurm,
}

pub fn job(hosts: &[u32]) -> Job {
    let (mapping, size) = (Mapping::new(hosts), hosts.len() as u32);
    Job {
        name: "job".into(),
        mapping,
        programs: vec![1, size - 1],
        universe_size: Some(9),
        preset: None,
    }
}

pub fn join(job: &Job, manner: Manner, rank: u32, socket: UnixStream) -> Client {
    if manner == Manner::Slurm {
        return Client::over(socket.into(), rank, job.mapping.hosts().len() as u32).unwrap();
    }
    let socket = File::from(OwnedFd::from(socket));
    let facts =
        Facts::announcement(&job.description(rank.min(1)), rank, socket.metadata().unwrap().ino());
    let variable = |name: &str| match name {
        "PMI_FD" => Some(socket.as_raw_fd().to_string()),
        Facts::VARIABLE => Some(facts.clone()),
        _ => None,
    };
    Client::from_variables(variable).unwrap()
}

/// Runs `body` as every rank, and returns the jobs that they spawned.
pub fn launch(job: Job, manner: Manner, body: impl Fn(&Client) + Sync) -> Vec<Spawn> {
    let (ours, theirs): (Vec<_>, Vec<_>) =
        job.mapping.hosts().iter().map(|_| UnixStream::pair().unwrap()).unzip();
    let (server, spawns) = (Mutex::new(Server::new(job.clone()).unwrap()), Mutex::new(Vec::new()));
    let serve = |rank: u32| {
        let mut buffer = vec![0; 4096];
        while let Ok(count @ 1..) = (&ours[rank as usize]).read(&mut buffer) {
            let mut text = String::from_utf8(buffer[..count].to_vec()).unwrap();
            if manner == Manner::Slurm {
                assert!(count <= 1024 && text.find('\n') == Some(count - 1), "{text}");
                text = text.replace("PMI_process_mapping", "unknown");
            }
            let events = server.lock().unwrap().receive(rank, text.as_bytes());
            for (rank, event) in events {
                let reply = match event {
                    Event::Reply(reply) => reply,
                    Event::Spawn(spawn) => {
                        spawns.lock().unwrap().push(spawn);
                        Server::spawn_reply(Ok(()))
                    }
                    other => panic!("{other:?}"),
                };
                // A rank does not wait for its last reply.
                let _ = (&ours[rank as usize]).write_all(reply.as_bytes());
            }
        }
        assert_eq!(server.lock().unwrap().stage(rank), Stage::Finalized);
    };
    std::thread::scope(|scope| {
        for (rank, socket) in (0..).zip(theirs) {
            let (job, body, serve) = (&job, &body, &serve);
            scope.spawn(move || serve(rank));
            scope.spawn(move || {
                let client = join(job, manner, rank, socket);
                body(&client);
                client.finalize().unwrap();
            });
        }
    });
    spawns.into_inner().unwrap()
}
