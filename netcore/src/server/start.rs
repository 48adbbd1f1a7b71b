use std::sync::Arc;
use std::time::Duration;

use super::attendants::Site;
use super::listening::Listening;
use super::timers::Ticker;
use super::{Server, ServerCallbacks, ServerConfig, ServerNet};
use crate::base::rate::AddressBuckets;
use crate::driver::{Complaints, Endpoint, Keeper, Runtime};
use crate::lifecycle::{Admission, Passes, Roster};
use crate::objects::Authority;
use crate::rpc::{Hub, Letter, check_routes};
use crate::transport::{MemoryTransport, Transport};
use crate::{Error, PlayerId, Result, ServerKey};

const MIN_SECRET: usize = 16;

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
        let Listening { transports, addresses } = Listening::open(&mut config, &runtime)?;
        // An earlier process with the same key may have opened passes that are still fresh.
        let key_is_kept = config.key.is_some() || config.key_file.is_some();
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

        let (site, is_real) = (Site::new(&addresses, &key), runtime.simulation.is_none());
        let (public_key, now) = (key.public(), runtime.clock.now());
        let passes = match config.redirect_secret.trim() {
            "" => None,
            secret if secret.len() < MIN_SECRET => {
                return Err(Error::Redirect(
                    "the redirect_secret must have at least 16 bytes, chosen at random",
                ));
            }
            secret => {
                let since = if key_is_kept { runtime.clock.date() } else { Duration::ZERO };
                Some(Passes::new(secret, public_key, limits.redirect_lifetime, since, runtime.entropy.fork()))
            }
        };
        let hub = Hub::new(Roster::new(key, admission, limits.clone(), runtime.entropy));
        let endpoint = Arc::new(Endpoint::new(Authority::new(hub), runtime.clock, runtime.waker));
        let keeper = Keeper::start(endpoint.clone(), limits.max_stall, runtime.simulation.is_none())?;
        let local = local.map(|local| (Box::new(local) as Box<dyn Transport>, None));
        for (transport, dialect) in transports.into_iter().chain(local) {
            let carrier = endpoint.add_transport(transport, limits.udp_payload)?;
            if let Some(customs) = dialect {
                endpoint.change(|hub, _| hub.roster.set_dialect(carrier.index, customs));
            }
        }
        let net = ServerNet::new(endpoint, addresses, public_key, &limits, passes);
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
        config.attendants.start(&server.net, &site, is_real)?;
        game.on_server_initialized(&server.net);
        Ok(server)
    }
}
