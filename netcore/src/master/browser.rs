use std::time::Duration;

use super::protocol::{ListingId, MAX_CALL, Page, Query, Refusal};
use super::table::PAGE;
use crate::discovery::{Filter, GameEntry};
use crate::rpc::Call;
use crate::{
    ApprovalData, Client, ClientCallbacks, ClientConfig, ClientNet, ConnectFailure, DisconnectReason,
};
use crate::{Error, Reply, RequestError, codec};

/// More than a master with the default limits can fill.
const MAX_PAGES: usize = 250;

/// Why a master's list could not be had.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ListError {
    /// The address cannot be read, or the filter is too large.
    #[error(transparent)]
    Local(#[from] Error),
    /// The master cannot be joined.
    #[error("cannot reach the master: {0}")]
    Connect(ConnectFailure),
    /// The server is not a master, or gave no answer.
    #[error("the server gave no list, and may not be a master: {0}")]
    Request(RequestError),
    /// The master said no.
    #[error(transparent)]
    Refused(Refusal),
    /// The list goes on past 250 pages of 1,000 games.
    #[error("the list is too long: narrow the filter")]
    TooLong,
}

/// The games at `master` that pass `filter`, by name. It blocks; a [`Browser`] does not.
pub fn list(master: impl ToString, filter: Filter) -> Result<Vec<GameEntry>, ListError> {
    Browser::new(filter).fetch(Client::builder(), master)
}

/// The game of a client that fetches a master's list and leaves. `reconnect` fetches it again.
///
/// ```no_run
/// # use std::time::Duration;
/// use netcore::{Client, discovery::Filter, master::Browser};
///
/// let mut browser = Browser::new(Filter::new().game_type("arena"));
/// let mut client = Client::builder().connect("127.0.0.1:7200", &mut browser)?;
/// // In each frame:
/// client.poll(&mut browser, Duration::ZERO)?;
/// if let Some(games) = browser.take_outcome() { /* show them */ }
/// # Ok::<(), netcore::Error>(())
/// ```
pub struct Browser {
    filter: Filter,
    /// The pages so far, while more are expected.
    pages: Option<Vec<Vec<GameEntry>>>,
    outcome: Option<Result<Vec<GameEntry>, ListError>>,
}

impl Browser {
    /// Will fetch the games that pass `filter`.
    pub fn new(filter: Filter) -> Self {
        Self { filter, pages: None, outcome: None }
    }

    /// The whole list by name, or why there is none: once, as soon as either is known.
    pub fn take_outcome(&mut self) -> Option<Result<Vec<GameEntry>, ListError>> {
        self.outcome.take()
    }

    /// As [`list`], with a client of your own configuration.
    pub fn fetch(mut self, client: ClientConfig, master: impl ToString) -> Result<Vec<GameEntry>, ListError> {
        let mut client = client.connect(master, &mut self)?;
        loop {
            client.poll(&mut self, Duration::MAX)?;
            if let Some(outcome) = self.take_outcome() {
                return outcome;
            }
        }
    }

    fn ask(&self, net: &ClientNet, after: Option<ListingId>) -> Result<(), ListError> {
        let (query, mut bytes) = (Query { filter: self.filter.clone(), after }, Vec::new());
        codec::encode(&query, &mut bytes).map_err(Error::from)?;
        if bytes.len() > MAX_CALL {
            return Err(Error::TooMany { what: "bytes in a filter: shorten it", limit: MAX_CALL }.into());
        }
        Ok(net.request(&query).map(drop)?)
    }

    fn take_page(&mut self, net: &ClientNet, reply: Reply<Query>) -> Result<(), ListError> {
        let Some(pages) = &mut self.pages else { return Ok(()) };
        let Page { games, next } = reply.result.map_err(ListError::Request)?.map_err(ListError::Refused)?;
        if pages.len() == MAX_PAGES || games.len() > PAGE {
            return Err(ListError::TooLong);
        }
        // The master may be anyone's.
        let sound = games.into_iter().filter(|game| game.check_size().is_ok());
        pages.push(sound.map(GameEntry::made_printable).collect());
        if next.is_some() {
            return self.ask(net, next);
        }
        let mut games: Vec<_> = pages.drain(..).flatten().collect();
        games.sort_unstable_by(|a, b| (&a.name, a.address).cmp(&(&b.name, b.address)));
        self.finish(net, Ok(games));
        Ok(())
    }

    fn finish(&mut self, net: &ClientNet, outcome: Result<Vec<GameEntry>, ListError>) {
        (self.pages, self.outcome) = (None, Some(outcome));
        net.disconnect();
    }
}

impl ClientCallbacks for Browser {
    fn on_connected_to_server(&mut self, net: &ClientNet, _: ApprovalData<'_>) {
        self.pages = Some(Vec::new());
        self.ask(net, None).unwrap_or_else(|error| self.finish(net, Err(error)));
    }

    fn on_failed_to_connect(&mut self, _: &ClientNet, reason: ConnectFailure) {
        self.outcome = Some(Err(ListError::Connect(reason)));
    }

    fn on_disconnected_from_server(&mut self, _: &ClientNet, _: DisconnectReason) {
        if self.pages.take().is_some() {
            self.outcome = Some(Err(ListError::Request(RequestError::Disconnected)));
        }
    }

    fn route_rpc(&mut self, net: &ClientNet, call: &mut Call<'_, ClientNet>) {
        call.handle_reply(|reply| {
            self.take_page(net, reply).unwrap_or_else(|error| self.finish(net, Err(error)));
        });
    }
}
