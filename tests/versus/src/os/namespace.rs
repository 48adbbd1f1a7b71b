//! A private network namespace, whose loopback has the MTU of a real link.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use anyhow::Result;

const INSIDE: &str = "VERSUS_IN_NAMESPACE";
const PREPARE: &str = r#"PATH="$PATH:/usr/sbin:/sbin" ip link set lo mtu 1500 up && exec "$@""#;

/// Starts this program again inside a namespace, if it can. Returns a description of the network in use.
pub fn enter() -> Result<&'static str> {
    if env::var_os(INSIDE).is_some() {
        return Ok("loopback in a private namespace, MTU 1500");
    }
    for flags in [&["--net"][..], &["--net", "--map-root-user"]] {
        if unshare(flags).arg("true").stderr(Stdio::null()).status().is_ok_and(|status| status.success()) {
            let mut again = unshare(flags);
            again.arg(env::current_exe()?).args(env::args_os().skip(1)).env(INSIDE, "1");
            return Err(again.exec().into());
        }
    }
    Ok("the host's loopback and MTU, as no private namespace could be made")
}

fn unshare(flags: &[&str]) -> Command {
    let mut command = Command::new("unshare");
    command.args(flags).args(["sh", "-c", PREPARE, "sh"]);
    command
}
