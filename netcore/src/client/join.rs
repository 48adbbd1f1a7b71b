use super::{Client, ClientCallbacks, ClientConfig};
use crate::Result;
use crate::discovery::GameEntry;

impl ClientConfig {
    /// Starts connecting to a listed game, as [`Self::connect`] does to an address.
    ///
    /// The server must hold the entry's key, or one of the pinned keys if there are any. A game
    /// that was found on the LAN needs neither.
    pub fn join(mut self, entry: &GameEntry, game: &mut (impl ClientCallbacks + ?Sized)) -> Result<Client> {
        // A key in the address would replace the pinned ones, and anyone can make an entry.
        let address = if self.pinned_keys.is_empty() { entry.join_string() } else { entry.addresses() };
        self.found_on_lan = entry.is_on_lan.then(|| entry.addresses());
        self.connect(address, game)
    }
}
