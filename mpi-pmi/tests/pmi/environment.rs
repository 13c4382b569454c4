//! What a client makes of the variables that launchers set.

use mpi_pmi::{Client, Result};

fn join(variables: &[(&str, &str)]) -> Result<Client> {
    Client::from_variables(|name| {
        variables.iter().find(|entry| entry.0 == name).map(|entry| entry.1.into())
    })
}

#[test]
fn a_process_without_a_launcher_is_a_job_of_its_own() {
    // A batch script, and the child of a one-rank job, are not ranks.
    for variables in [&[][..], &[("SLURM_NTASKS", "4")], &[("PMI_FD", "999"), ("PMI_SIZE", "1")]] {
        let client = join(variables).unwrap();
        assert_eq!((client.rank(), client.size()), (0, 1));
        assert_ne!(client.facts().job, join(variables).unwrap().facts().job);
    }
}

#[test]
fn one_of_many_processes_never_runs_alone() {
    for (variables, remedy) in [
        (&[("SLURM_STEP_NUM_TASKS", "4")][..], "srun --mpi=pmi2"),
        (&[("OMPI_COMM_WORLD_SIZE", "2")], "Ferry's mpiexec"),
        (&[("PMI_FD", "999"), ("PMI_SIZE", "2")], "not an open socket"),
        (&[("PMI_FD", "999"), ("PMI_SIZE", "1"), ("SLURM_STEP_NUM_TASKS", "2")], "srun"),
        (&[("PMI_FD", "three")], "PMI_FD=three"),
        (&[("PMI_PORT", "no-port"), ("PMI_ID", "0")], "PMI_PORT=no-port"),
    ] {
        let error = join(variables).unwrap_err().to_string();
        assert!(error.contains(remedy), "{error}");
    }
}
