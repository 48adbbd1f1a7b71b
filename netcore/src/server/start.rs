use std::net::SocketAddr;
use std::sync::Arc;

use super::timers::Ticker;
use super::{Server, ServerCallbacks, ServerConfig, ServerNet};
use crate::base::rate::AddressBuckets;
use crate::driver::{Address, Complaints, Endpoint, HostName, Keeper, Runtime};
use crate::lifecycle::{Admission, Roster};
use crate::rpc::{Hub, Letter, check_routes};
use crate::transport::{MemoryTransport, Transport};
use crate::{Error, PlayerId, Result, ServerKey};

const DEFAULT_ADDRESS: &str = "127.0.0.1:7100";

impl Server {
    /// Everything after `on_pre_start_network`. `local` is where a listen server's player joins.
    pub(crate) fn start(
        mut config: ServerConfig,
        game: &mut (impl ServerCallbacks + ?Sized),
        mut runtime: Runtime,
        local: Option<MemoryTransport>,
    ) -> Result<Server> {
        let limits = config.limits.clone();
        limits.check()?;
        let transports = open_transports(&mut config, &runtime)?;
        let addresses = transports.iter().map(|transport| transport.local_addr()).collect();
        let key = match &config.key_file {
            Some(path) => ServerKey::load_or_create(path)?,
            None => config.key.unwrap_or_else(|| ServerKey::from_secret(runtime.entropy.bytes())),
        };
        let mut admission = Admission {
            game_versions: config.game_versions,
            password: config.password.into(),
            max_players: config.max_players,
            local_carrier: local.is_some().then_some(transports.len() as u16),
            bans: Default::default(),
            wrong_passwords: (AddressBuckets::new(runtime.entropy.u64()), limits.wrong_passwords_per_address),
        };
        config.bans.into_iter().for_each(|address| admission.set_banned(address, true));

        let (public_key, now) = (key.public(), runtime.clock.now());
        let hub = Hub::new(Roster::new(key, admission, limits.clone(), runtime.entropy));
        let endpoint = Arc::new(Endpoint::new(hub, runtime.clock, runtime.waker));
        let keeper = Keeper::start(endpoint.clone(), limits.max_stall, runtime.simulation.is_none())?;
        for transport in
            transports.into_iter().chain(local.map(|local| Box::new(local) as Box<dyn Transport>))
        {
            endpoint.add_transport(transport, limits.udp_payload)?;
        }
        let net = ServerNet::new(endpoint, addresses, public_key, &limits);
        check_routes(&net, PlayerId(0), |call| game.route_rpc(&net, call))?;
        let (ticker, letter) = (Ticker::new(now, config.tick_rate), Letter::new(limits.decode_depth));
        let server = Server {
            net,
            keeper,
            ticker,
            letter,
            complaints: Complaints::default(),
            running: true,
            gather: None,
        };
        game.on_server_initialized(&server.net);
        Ok(server)
    }
}

fn open_transports(config: &mut ServerConfig, runtime: &Runtime) -> Result<Vec<Box<dyn Transport>>> {
    if config.listen.is_empty() && config.transports.is_empty() {
        config.listen.push(DEFAULT_ADDRESS.into());
    }
    let bind = |text: &String| {
        let address = listen_address(text)?;
        runtime.bind(address).map_err(|source| Error::Bind { address, source })
    };
    let mut transports = config.listen.iter().map(bind).collect::<Result<Vec<_>>>()?;
    transports.append(&mut config.transports);
    Ok(match config.conditions {
        Some(conditions) => transports.into_iter().map(|transport| conditions.wrap(transport)).collect(),
        None => transports,
    })
}

/// A name stands for its first address.
fn listen_address(text: &str) -> Result<SocketAddr> {
    let refuse = |problem| Error::Address { text: text.into(), problem };
    let addresses = match Address::parse(text)? {
        Address { key: Some(_), .. } => {
            return Err(refuse("a server takes its key from key_file, not after #"));
        }
        Address { host: HostName::Known(addresses), .. } => addresses,
        Address { host: HostName::Name(name, port), .. } => {
            HostName::look_up(&name, port).unwrap_or_default()
        }
    };
    addresses.first().copied().ok_or_else(|| refuse("the name cannot be looked up; listen on an IP address"))
}
