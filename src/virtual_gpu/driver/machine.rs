//! The cards, pools and live allocations of one process.

use std::collections::HashMap;
use std::path::PathBuf;

use crate::card::Card;
use crate::config::{Config, Quirks};
use crate::pool::{Pool, round_up_to_pages};
use crate::settings::MAX_SPILLING_ALLOCATIONS;
use crate::status::{INVALID_DEVICE, INVALID_VALUE, NO_DEVICE, OUT_OF_MEMORY, Result};

/// Far from any host address, so that a program that reads a device address by mistake faults.
const FIRST_ADDRESS: u64 = 1 << 60;
const ADDRESS_ALIGNMENT: u64 = 512;
/// What a card can hold when the driver spills into system memory.
const CAPACITY_WHEN_SPILLING: u64 = 1 << 50;

struct Allocation {
    bytes: u64,
    /// The ordinal of its card.
    card: usize,
    /// The index of its pool, if it came from one.
    pool: Option<usize>,
}

pub struct Machine {
    /// The visible cards, by ordinal.
    pub cards: Vec<Card>,
    /// Each card's default pool, at its ordinal, and then the pools that the program has made.
    pub pools: Vec<Pool>,
    pub quirks: Quirks,
    usage_folder: Option<PathBuf>,
    /// The live allocations, by address.
    allocations: HashMap<u64, Allocation>,
    next_address: u64,
}

impl Machine {
    pub fn new(config: Config) -> Result<Self> {
        let mut cards = Vec::new();
        for (index, settings) in config.cards.into_iter().enumerate() {
            cards.push(Card::new(index, settings, config.quirks.disguises_cards));
        }
        if let Some(list) = &config.visible_devices {
            cards = select_visible(cards, list);
        }
        if cards.is_empty() {
            return Err(NO_DEVICE);
        }

        let mut pools = Vec::new();
        for (ordinal, card) in cards.iter_mut().enumerate() {
            card.current_pool = ordinal;
            pools.push(Pool::new(ordinal, None));
        }
        Ok(Self {
            cards,
            pools,
            quirks: config.quirks,
            usage_folder: config.usage_folder,
            allocations: HashMap::new(),
            next_address: FIRST_ADDRESS,
        })
    }

    /// Checks a device number that a caller has passed, and gives it as an index into `cards`.
    pub fn ordinal(&self, device: i32) -> Result<usize> {
        match usize::try_from(device) {
            Ok(ordinal) if ordinal < self.cards.len() => Ok(ordinal),
            _ => Err(INVALID_DEVICE),
        }
    }

    pub fn card(&mut self, device: i32) -> Result<&mut Card> {
        let ordinal = self.ordinal(device)?;
        Ok(&mut self.cards[ordinal])
    }

    pub fn retain_context(&mut self, ordinal: usize) {
        let card = &mut self.cards[ordinal];
        card.context_references += 1;
        if let Some(folder) = &self.usage_folder {
            card.start_usage_file(folder);
        }
    }

    /// What this process takes of a card: its context, its pools and its other allocations.
    pub fn held_bytes(&self, ordinal: usize) -> u64 {
        let card = &self.cards[ordinal];
        let context_bytes = if card.context_references > 0 { card.settings.overhead } else { 0 };
        let pools = self.pools.iter().filter(|pool| pool.card == ordinal);
        let pooled_bytes: u64 = pools.map(|pool| pool.reserved).sum();
        context_bytes + pooled_bytes + card.unpooled_bytes
    }

    /// Allocates from `pool`, or straight from the card if there is none. Gives the address.
    pub fn allocate(&mut self, ordinal: usize, pool: Option<usize>, bytes: u64) -> Result<u64> {
        if !self.has_room_for(ordinal, pool, bytes) {
            self.cards[ordinal].record_refusal(bytes);
            return Err(OUT_OF_MEMORY);
        }
        match pool {
            Some(index) => self.pools[index].allocate(bytes),
            None => self.cards[ordinal].unpooled_bytes += round_up_to_pages(bytes),
        }
        self.cards[ordinal].record_allocation(bytes);

        let address = self.next_address;
        self.next_address = address.wrapping_add(bytes.next_multiple_of(ADDRESS_ALIGNMENT));
        self.allocations.insert(address, Allocation { bytes, card: ordinal, pool });
        Ok(address)
    }

    fn has_room_for(&self, ordinal: usize, pool: Option<usize>, bytes: u64) -> bool {
        let growth = match pool {
            Some(index) => {
                let pool = &self.pools[index];
                if !pool.has_room_for(bytes) {
                    return false;
                }
                pool.reserved_after(bytes) - pool.reserved
            }
            None => round_up_to_pages(bytes),
        };
        self.held_bytes(ordinal).saturating_add(growth) <= self.capacity(ordinal)
    }

    fn capacity(&self, ordinal: usize) -> u64 {
        let is_at_bound =
            self.quirks.bounds_spilling && self.allocations.len() >= MAX_SPILLING_ALLOCATIONS;
        if self.quirks.spills && !is_at_bound {
            CAPACITY_WHEN_SPILLING
        } else {
            self.cards[ordinal].settings.memory
        }
    }

    /// As in C, freeing the null address does nothing.
    pub fn free(&mut self, address: u64) -> Result {
        if address == 0 {
            return Ok(());
        }
        let allocation = self.allocations.remove(&address).ok_or(INVALID_VALUE)?;
        let card = &mut self.cards[allocation.card];
        card.record_free(allocation.bytes);
        match allocation.pool {
            Some(index) => self.pools[index].free(allocation.bytes),
            None => card.unpooled_bytes -= round_up_to_pages(allocation.bytes),
        }
        Ok(())
    }

    /// There is never work to wait for, so the only effect is that pools release unused pages.
    pub fn synchronize(&mut self) {
        for pool in &mut self.pools {
            pool.trim(pool.release_threshold);
        }
    }
}

/// The cards that `CUDA_VISIBLE_DEVICES` lists, in its order.
/// As in NVIDIA's driver, the first entry that names no card ends the list.
fn select_visible(mut cards: Vec<Card>, list: &str) -> Vec<Card> {
    let mut visible = Vec::new();
    for entry in list.split(',') {
        let Some(position) = cards.iter().position(|card| card.is_named_by(entry.trim())) else {
            break;
        };
        visible.push(cards.remove(position));
    }
    visible
}
