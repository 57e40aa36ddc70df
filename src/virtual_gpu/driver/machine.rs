//! The driver's whole state: cards, pools and live allocations. Each process has its own.

use std::cell::Cell;
use std::collections::HashMap;
use std::env;
use std::sync::{Mutex, PoisonError};

use crate::card::Card;
use crate::pool::{Pool, in_pages};
use crate::settings::{self, CardSettings};
use crate::status::{
    INVALID_CONTEXT, INVALID_DEVICE, INVALID_VALUE, NO_DEVICE, NOT_INITIALIZED, OUT_OF_MEMORY,
    Result,
};

/// Far from any address of the host's, so that reading one by mistake faults.
const FIRST_ADDRESS: u64 = 1 << 60;
const ALIGNMENT: u64 = 512;
/// Even a driver that spills has an end.
const MAX_SPILL: u64 = 1 << 50;

static MACHINE: Mutex<Option<Machine>> = Mutex::new(None);

thread_local! {
    /// The ordinal of the card whose context is current.
    pub static CURRENT: Cell<Option<usize>> = const { Cell::new(None) };
}

struct Allocation {
    bytes: u64,
    card: usize,
    pool: Option<usize>,
}

pub struct Machine {
    /// The visible cards, by ordinal.
    pub cards: Vec<Card>,
    /// Each card's default pool, at its ordinal, and then those that the program made.
    pub pools: Vec<Pool>,
    quirks: String,
    allocations: HashMap<u64, Allocation>,
    next_address: u64,
}

pub fn initialize() -> Result {
    let mut machine = MACHINE.lock().unwrap_or_else(PoisonError::into_inner);
    if machine.is_none() {
        *machine = Some(Machine::from_environment()?);
    }
    Ok(())
}

pub fn with<T>(work: impl FnOnce(&mut Machine) -> Result<T>) -> Result<T> {
    work(MACHINE.lock().unwrap_or_else(PoisonError::into_inner).as_mut().ok_or(NOT_INITIALIZED)?)
}

pub fn current() -> Result<usize> {
    CURRENT.get().ok_or(INVALID_CONTEXT)
}

/// Applies `CUDA_VISIBLE_DEVICES`: indices or starts of UUIDs, up to the first that names no card.
fn visible(mut cards: Vec<Card>) -> Vec<Card> {
    let Ok(list) = env::var("CUDA_VISIBLE_DEVICES") else { return cards };
    let take = |name: &str| {
        let is_named = |card: &Card| {
            name.parse() == Ok(card.index)
                || (name.starts_with("GPU-") && settings::uuid_text(card.uuid).starts_with(name))
        };
        Some(cards.remove(cards.iter().position(is_named)?))
    };
    list.split(',').map(str::trim).map_while(take).collect()
}

impl Machine {
    fn from_environment() -> Result<Self> {
        let quirks = env::var(settings::QUIRKS).unwrap_or_default();
        let disguised = quirks.split(',').any(|quirk| quirk == settings::DISGUISE);
        let described = env::var(settings::CARDS).unwrap_or_default();
        let all = described.split(';').map_while(CardSettings::parse).enumerate();
        let mut cards =
            visible(all.map(|(index, settings)| Card::new(index, settings, disguised)).collect());
        if cards.is_empty() {
            return Err(NO_DEVICE);
        }
        let default_pool = |(ordinal, card): (usize, &mut Card)| {
            card.current_pool = ordinal;
            Pool { card: ordinal, ..Pool::default() }
        };
        let pools = cards.iter_mut().enumerate().map(default_pool).collect();
        Ok(Self { cards, pools, quirks, allocations: HashMap::new(), next_address: FIRST_ADDRESS })
    }

    pub fn has_quirk(&self, name: &str) -> bool {
        self.quirks.split(',').any(|quirk| quirk == name)
    }

    pub fn card(&mut self, ordinal: i32) -> Result<&mut Card> {
        usize::try_from(ordinal)
            .ok()
            .and_then(|ordinal| self.cards.get_mut(ordinal))
            .ok_or(INVALID_DEVICE)
    }

    /// What this process takes of a card: its context, its pools and its other allocations.
    pub fn held(&self, ordinal: usize) -> u64 {
        let card = &self.cards[ordinal];
        let pools: u64 =
            self.pools.iter().filter(|pool| pool.card == ordinal).map(|pool| pool.reserved).sum();
        pools + card.direct + if card.contexts > 0 { card.settings.overhead } else { 0 }
    }

    /// Allocates from a pool, or else straight from the card.
    pub fn allocate(&mut self, ordinal: usize, pool: Option<usize>, bytes: u64) -> Result<u64> {
        let capacity = if self.has_quirk(settings::SPILL) {
            MAX_SPILL
        } else {
            self.cards[ordinal].settings.memory
        };
        let (growth, pool_is_full) = match pool.map(|pool| &self.pools[pool]) {
            Some(pool) => {
                let reservation = pool.reservation_for(bytes);
                (
                    reservation - pool.reserved,
                    pool.max_size.is_some_and(|size| reservation > in_pages(size)),
                )
            }
            None => (in_pages(bytes), false),
        };
        if pool_is_full || self.held(ordinal).saturating_add(growth) > capacity {
            self.cards[ordinal].refuse(bytes);
            return Err(OUT_OF_MEMORY);
        }
        match pool {
            Some(pool) => self.pools[pool].take(bytes),
            None => self.cards[ordinal].direct += growth,
        }
        self.cards[ordinal].grow(bytes);
        let address = self.next_address;
        self.next_address = address.wrapping_add(bytes.next_multiple_of(ALIGNMENT));
        self.allocations.insert(address, Allocation { bytes, card: ordinal, pool });
        Ok(address)
    }

    pub fn free(&mut self, address: u64) -> Result {
        if address == 0 {
            return Ok(());
        }
        let Allocation { bytes, card, pool } =
            self.allocations.remove(&address).ok_or(INVALID_VALUE)?;
        self.cards[card].live -= bytes;
        match pool {
            Some(pool) => self.pools[pool].used -= bytes,
            None => self.cards[card].direct -= in_pages(bytes),
        }
        Ok(())
    }

    /// All work is done at once, so the only effect is that pools release what they do not use.
    pub fn synchronize(&mut self) -> Result {
        self.pools.iter_mut().for_each(|pool| pool.trim(pool.release_threshold));
        Ok(())
    }
}
