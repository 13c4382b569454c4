//! The name service between separate jobs.

use std::path::Path;

use mpi_pmi::{Client, Error};

fn job(store: &Path) -> Client {
    Client::from_variables(|name| (name == "PMI_NAMEPUB_KVS").then(|| store.display().to_string()))
        .unwrap()
}

fn refused<T>(result: Result<T, Error>) -> bool {
    matches!(result, Err(Error::Refused(_)))
}

#[test]
fn a_name_is_its_publishers_until_withdrawn() {
    let (store, other_store) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let (server, client) = (job(store.path()), job(store.path()));
    for name in [&b"ocean model"[..], b"../up", b"", b"\xff\n"] {
        assert!(refused(client.lookup(name)));
        server.publish(name, b"port 1\n").unwrap();
        assert!(
            refused(client.publish(name, b"port 2")) && refused(server.publish(name, b"port 2"))
        );
        assert!(refused(client.unpublish(name)) && refused(job(other_store.path()).lookup(name)));
        assert_eq!(client.lookup(name).unwrap(), b"port 1\n");
        server.unpublish(name).unwrap();
        assert!(refused(client.lookup(name)) && refused(server.unpublish(name)));
    }
    server.publish(b"forgotten", b"port").unwrap();
    server.finalize().unwrap();
    assert_eq!(std::fs::read_dir(&store).unwrap().count(), 0);
}

#[test]
fn the_file_of_a_killed_job_is_no_name() {
    let store = tempfile::tempdir().unwrap();
    std::fs::write(store.path().join("@service"), "a long stale port").unwrap();
    let job = job(store.path());
    assert!(refused(job.lookup(b"service")));
    job.publish(b"service", b"new").unwrap();
    assert_eq!(job.lookup(b"service").unwrap(), b"new");
}
