//! Confining and measuring the current process.

use std::ffi::CStr;
use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::sys::prctl;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::Signal;
use nix::time::ClockId;
use nix::unistd::{Pid, alarm};

/// Names this process for `perf`, pins it to the `nth` core it may use, and makes sure that it
/// outlives neither its parent nor `lifetime`.
pub fn confine(name: &CStr, nth: usize, lifetime: Duration) -> Result<()> {
    prctl::set_name(name)?;
    prctl::set_pdeathsig(Signal::SIGKILL)?;
    alarm::set(lifetime.as_secs().try_into()?);

    let cores = cores()?;
    let mut chosen = CpuSet::new();
    chosen.set(cores[nth % cores.len()])?;
    sched_setaffinity(Pid::this(), &chosen)?;
    allow_all_descriptors()
}

/// Every client has descriptors of its own.
pub fn allow_all_descriptors() -> Result<()> {
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE)?;
    Ok(setrlimit(Resource::RLIMIT_NOFILE, most, most)?)
}

/// The cores this process may run on.
pub fn cores() -> Result<Vec<usize>> {
    let allowed = sched_getaffinity(Pid::this())?;
    Ok((0..CpuSet::count()).filter(|&core| allowed.is_set(core) == Ok(true)).collect())
}

/// User plus system time of all threads.
pub fn cpu_time() -> Result<Duration> {
    Ok(ClockId::CLOCK_PROCESS_CPUTIME_ID.now()?.into())
}

/// Resident memory in KiB, without the pages of the program itself.
pub fn resident_kib() -> Result<f64> {
    // Unlike the counters in `status`, this file is exact.
    let memory = fs::read_to_string("/proc/self/smaps_rollup")?;
    let line = memory.lines().find_map(|line| line.strip_prefix("Anonymous:")).context("no memory figure")?;
    Ok(line.trim_end_matches("kB").trim().parse()?)
}
