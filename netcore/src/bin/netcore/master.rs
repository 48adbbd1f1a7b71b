use std::error::Error;
use std::path::PathBuf;

use clap::Args;
use netcore::Server;
use netcore::master::Master;

use crate::{Outcome, announce};

const TOKEN_VARIABLE: &str = "NETCORE_MASTER_TOKEN";

#[derive(Args)]
pub struct Options {
    /// The address to listen on; [::]:7200 is every interface. It may be repeated.
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7200")]
    listen: Vec<String>,
    /// Share the list with other masters, through the Valkey or Redis at
    /// redis://[user:password@]host[:port][/database]. Without it the list is in memory.
    #[arg(long, value_name = "URL", env = "NETCORE_STORE", hide_env_values = true)]
    store: Option<String>,
    /// Where to keep the master's key. Without it, the join string changes at each start.
    #[arg(long, value_name = "FILE")]
    key_file: Option<PathBuf>,
    /// A file that holds the operator's token.
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// The most listings without the token, and the most with it.
    #[arg(long, value_name = "N", default_value = "100000")]
    max_listings: usize,
    /// The most listings of one address without the token; 0 lists only holders of the token.
    #[arg(long, value_name = "N", default_value = "256")]
    max_per_address: usize,
}

impl Options {
    pub fn run(self) -> Outcome {
        let master = Master::new().max_listings(self.max_listings).max_per_address(self.max_per_address);
        let mut master = master.token(&self.token()?);
        if let Some(url) = &self.store {
            master = master.store(url)?;
        }
        let mut config = Server::builder();
        (config.listen, config.key_file) = (self.listen, self.key_file);
        Ok(config.run(&mut master.on_listening(|net| announce(net.join_string())))?)
    }

    /// Never from an argument, which every user of the machine can read.
    fn token(&self) -> Result<String, Box<dyn Error>> {
        let Some(path) = &self.token_file else {
            return match std::env::var_os(TOKEN_VARIABLE).unwrap_or_default().into_string() {
                Ok(token) => Ok(token),
                Err(_) => Err(format!("{TOKEN_VARIABLE} is not UTF-8").into()),
            };
        };
        let problem =
            |problem: &dyn ToString| format!("cannot use {}: {}", path.display(), problem.to_string());
        let text = std::fs::read_to_string(path).map_err(|error| problem(&error))?;
        match text.trim_start_matches('\u{feff}').trim() {
            "" => Err(problem(&"it holds no token").into()),
            token => Ok(token.into()),
        }
    }
}
