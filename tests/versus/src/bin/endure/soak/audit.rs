//! Compares the two accounts of each connection.

use std::collections::{BTreeMap, HashMap};

use comfy_table::Table;

use super::calls::Account;
use super::visitor::{Exit, Kind};

#[derive(Default)]
struct Totals {
    connections: u64,
    delivered: u64,
    lost: u64,
    /// Calls that were on their way to a side when it closed, after which it reads nothing.
    unread: u64,
    answered: u64,
    interruptions: u64,
    faulty: u64,
}

#[derive(Default)]
pub struct Audit {
    clients: HashMap<u64, (Kind, Account)>,
    players: HashMap<u64, Account>,
    totals: BTreeMap<Kind, Totals>,
}

impl Audit {
    pub fn file_client(&mut self, serial: u64, kind: Kind, account: Account) {
        self.clients.insert(serial, (kind, account));
        self.settle(serial);
    }

    pub fn file_player(&mut self, serial: u64, account: Account) {
        self.players.insert(serial, account);
        self.settle(serial);
    }

    /// Settles the clients of which the server never spoke.
    pub fn close(&mut self) {
        for serial in self.clients.keys().copied().collect::<Vec<_>>() {
            self.file_player(serial, Account::default());
        }
    }

    fn settle(&mut self, serial: u64) {
        let (Some((kind, client)), Some(player)) = (self.clients.get(&serial), self.players.get(&serial))
        else {
            return;
        };
        let (closer, other, reason) = match kind.1 {
            Exit::Kicked => (player, client, "Kicked"),
            Exit::Leaves | Exit::Dropped => (client, player, "Left"),
        };
        let has_reason = |account: &Account| account.reason.as_ref().is_some_and(|it| it.starts_with(reason));
        let is_sound = closer.sent == other.received
            && closer.received.iter().zip(other.sent).all(|(&received, sent)| received <= sent)
            && has_reason(other)
            && (has_reason(closer) || kind.1 == Exit::Dropped)
            && client.faults.is_empty()
            && player.faults.is_empty();
        if !is_sound {
            eprintln!("fault in connection {serial}, {kind:?}\n  client: {client:?}\n  server: {player:?}");
        }

        let totals = self.totals.entry(*kind).or_default();
        totals.connections += 1;
        totals.delivered += u64::from(client.received.iter().chain(&player.received).sum::<u32>());
        totals.lost += missing(closer, other);
        totals.unread += missing(other, closer);
        totals.answered += u64::from(client.answered + player.answered);
        totals.interruptions += u64::from(client.interruptions + player.interruptions);
        totals.faulty += u64::from(!is_sound);
        self.clients.remove(&serial);
        self.players.remove(&serial);
    }

    pub fn faulty(&self) -> u64 {
        self.totals.values().map(|totals| totals.faulty).sum()
    }

    pub fn table(&self) -> Table {
        let header =
            ["clients", "connections", "delivered", "lost", "unread", "replies", "interruptions", "faulty"];
        let row = |label: String, rows: &[&Totals]| {
            let sum = |field: fn(&Totals) -> u64| rows.iter().map(|row| field(row)).sum::<u64>().to_string();
            [
                label,
                sum(|it| it.connections),
                sum(|it| it.delivered),
                sum(|it| it.lost),
                sum(|it| it.unread),
                sum(|it| it.answered),
                sum(|it| it.interruptions),
                sum(|it| it.faulty),
            ]
        };
        let all = row("all".into(), &self.totals.values().collect::<Vec<_>>());
        let kinds =
            self.totals.iter().map(|(Kind(link, exit), it)| row(format!("{link:?}, {exit:?}"), &[it]));
        crate::table(header, kinds.chain([all]))
    }
}

fn missing(from: &Account, to: &Account) -> u64 {
    from.sent.iter().zip(to.received).map(|(sent, received)| u64::from(sent.saturating_sub(received))).sum()
}
