//! Tests that need a process of their own.

/// Runs a test again under the `wrapper` command, after the shell commands of `setup`.
pub fn in_child(wrapper: &[&str], setup: &str, test: impl FnOnce()) {
    const CHILD: &str = "NETCORE_TEST_CHILD";
    if std::env::var_os(CHILD).is_some() {
        return test();
    }
    let script = format!(r#"{setup}; exec "$0" --include-ignored --exact "$1""#);
    let mut command = std::process::Command::new("env");
    command.env(CHILD, "1").args(wrapper).args(["sh", "-ec", &script]).arg(std::env::current_exe().unwrap());
    let output = command.arg(std::thread::current().name().unwrap()).output().unwrap();
    let output = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.contains("ok. 1 passed"), "{output}");
}
