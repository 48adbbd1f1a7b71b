//! Machines and switches, each a network namespace of its own, so that no broadcast can get out.

#![allow(clippy::new_without_default)]

use std::cell::Cell;
use std::fs::{File, read_link};
use std::os::fd::AsFd;
use std::process::Command;

use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use crate::{Process, keep_looking, outcome};

/// A machine that has only loopback until it is plugged in.
pub struct Machine {
    holder: Process,
    namespace: File,
}

impl Machine {
    /// Needs `unshare` and `ip`, and the right to use them.
    pub fn new() -> Self {
        let mut holder =
            Process::spawn(Command::new("unshare").args(["-n", "sh", "-c", "echo ready; read _"]));
        holder.hear("ready");
        let path = format!("/proc/{}/ns/net", holder.0.id());
        assert_ne!(read_link(&path).unwrap(), read_link("/proc/self/ns/net").unwrap());
        let machine = Self { namespace: File::open(path).unwrap(), holder };
        machine.ip("link set lo up");
        machine
    }

    /// Runs `work` on this machine. The sockets, threads and processes that it starts stay there.
    pub fn run<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let namespace = self.namespace.as_fd();
        let inside = move || {
            move_into_link_name_space(namespace, Some(LinkNameSpaceType::Network)).unwrap();
            work()
        };
        std::thread::scope(|scope| scope.spawn(inside).join().unwrap())
    }

    /// Runs `ip` on this machine, and returns its output.
    pub fn ip(&self, arguments: &str) -> String {
        self.run(|| outcome(Command::new("ip").args(arguments.split(' '))).unwrap())
    }
}

/// A bridge.
pub struct Switch {
    inside: Machine,
    ports: Cell<usize>,
}

impl Switch {
    /// One with nothing plugged in.
    pub fn new() -> Self {
        let inside = Machine::new();
        inside.ip("link add bridge up type bridge");
        Self { inside, ports: Cell::new(0) }
    }

    /// Gives `machine` an `interface` on this switch, with `address` on a /24.
    pub fn plug(&self, machine: &Machine, interface: &str, address: &str) {
        let (port, process) = (self.ports.replace(self.ports.get() + 1), machine.holder.0.id());
        self.inside.ip(&format!("link add port{port} type veth peer name {interface} netns {process}"));
        self.inside.ip(&format!("link set port{port} master bridge up"));
        machine.ip(&format!("address add {address}/24 dev {interface}"));
        machine.ip(&format!("link set {interface} up"));
        keep_looking(|| self.inside.ip(&format!("-d link show port{port}")).contains("state forwarding"));
    }

    /// A new machine on this switch.
    pub fn machine(&self, address: &str) -> Machine {
        let machine = Machine::new();
        self.plug(&machine, "eth0", address);
        machine
    }
}
