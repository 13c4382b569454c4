//! A rank that is restarted under another launcher.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;

use mpi_pmi::{Client, Event, Facts, Job, Server};

use crate::launcher::{Manner, job, join};

/// Answers so many requests as a new server of the job, and returns them.
fn serve(job: Job, mut socket: &UnixStream, requests: usize) -> Vec<String> {
    let mut server = Server::new(job).unwrap();
    let lines = BufReader::new(socket).lines().take(requests).map(Result::unwrap);
    let answer = |line: &String| {
        for (_, event) in server.receive(0, format!("{line}\n").as_bytes()) {
            let Event::Reply(reply) = event else { panic!("{event:?}") };
            socket.write_all(reply.as_bytes()).unwrap();
        }
    };
    lines.inspect(answer).collect()
}

/// Rank 0 of two on one host, its launcher's socket, and the inode of its own.
fn rank() -> (Client, UnixStream, u64) {
    let (ours, theirs) = UnixStream::pair().unwrap();
    let inode = File::from(OwnedFd::from(theirs.try_clone().unwrap())).metadata().unwrap().ino();
    (join(&job(&[0, 0]), Manner::Ferry, 0, theirs), ours, inode)
}

#[test]
fn it_greets_the_new_launcher_and_takes_its_name_and_secret() {
    let (client, socket, inode) = rank();
    let new = Job { name: "new".into(), ..job(&[0, 0]) };
    let announcement = Facts::announcement(&new.description(0), 0, inode);
    std::thread::scope(|scope| {
        let heard = scope.spawn(|| [job(&[0, 0]), new].map(|job| serve(job, &socket, 2)));
        let before = client.secret().unwrap();
        client.suspend().unwrap().rejoin(&announcement).unwrap();
        assert_ne!(client.secret().unwrap(), before);
        let [_, heard] = heard.join().unwrap();
        assert!(
            heard[0].starts_with("cmd=init ") && heard[1].contains("kvsname=new "),
            "{heard:?}"
        );
    });
}

#[test]
fn it_refuses_another_rank_size_or_placement() {
    let (client, socket, inode) = rank();
    serve(job(&[0, 0]), &socket, 1);
    for (rank, hosts) in [(1, &[0, 0][..]), (0, &[0, 0, 0]), (0, &[0, 1])] {
        let announcement = Facts::announcement(&job(hosts).description(0), rank, inode);
        let error = client.suspend().unwrap().rejoin(&announcement).unwrap_err().to_string();
        assert!(error.contains(&format!("restarted as rank {rank} of {}", hosts.len())), "{error}");
    }
}
