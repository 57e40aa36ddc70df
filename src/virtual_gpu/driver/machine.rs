//! The cards, pools and live allocations of one process.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::OnceLock;

use crate::candle_kernels::Indexing;
use crate::capture::Captures;
use crate::card::Card;
use crate::config::{Config, Quirks};
use crate::contents::Contents;
use crate::host_memory::HostMemory;
use crate::mappings::Mappings;
use crate::pool::{PAGE_BYTES, Pool, round_up_to_pages};
use crate::settings::{AllocationObserver, MAX_SPILLING_ALLOCATIONS, OVERFLOW_FILE};
use crate::status::{INVALID_DEVICE, INVALID_VALUE, NO_DEVICE, OUT_OF_MEMORY, Result};

/// Far from any host address, so that a program that reads a device address by mistake faults.
const FIRST_ADDRESS: u64 = 1 << 60;
const ADDRESS_ALIGNMENT: u64 = 512;
/// What a card can hold when the driver spills into system memory.
const CAPACITY_WHEN_SPILLING: u64 = 1 << 50;

pub static ALLOCATION_OBSERVER: OnceLock<AllocationObserver> = OnceLock::new();

pub fn is_device_address(address: u64) -> bool {
    address >= FIRST_ADDRESS
}

pub struct Allocation {
    pub bytes: u64,
    /// The ordinal of its card.
    pub card: usize,
    /// The index of its pool, if it came from one.
    pool: Option<usize>,
}

/// The default has no cards, and stands for a driver that is not initialized.
#[derive(Default)]
pub struct Machine {
    /// The visible cards, by ordinal.
    pub cards: Vec<Card>,
    /// Each card's default pool, at its ordinal, and then the pools that the program has made.
    pub pools: Vec<Pool>,
    pub quirks: Quirks,
    pub contents: Contents,
    pub host_memory: HostMemory,
    pub mappings: Mappings,
    pub captures: Captures,
    /// A worker's kernels that have a limit, with their names, by handle.
    pub limited_kernels: BTreeMap<usize, (String, Indexing)>,
    usage_folder: Option<PathBuf>,
    scratch_folder: Option<PathBuf>,
    /// The live allocations, by address.
    allocations: BTreeMap<u64, Allocation>,
    next_address: u64,
}

impl Machine {
    pub fn new(config: Config) -> Result<Self> {
        let mut cards = config.visible_cards();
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
            scratch_folder: config.scratch_folder,
            next_address: FIRST_ADDRESS,
            ..Self::default()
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
        self.cards[ordinal].context_references += 1;
        self.start_counting(ordinal);
    }

    /// Opens the files through which `runner` learns the card's count.
    fn start_counting(&mut self, ordinal: usize) {
        let card = &mut self.cards[ordinal];
        if let Some(folder) = &self.usage_folder {
            card.start_usage_file(folder);
        }
        if let Some(folder) = &self.scratch_folder {
            card.join_ledger(folder);
        }
    }

    /// Tells `runner` of a launch that would not work on a card. The count goes on.
    pub fn record_overflow(&self, description: &str) {
        if let Some(folder) = &self.usage_folder
            && let Ok(mut file) = File::create_new(folder.join(OVERFLOW_FILE))
        {
            let _ = file.write_all(description.as_bytes());
        }
    }

    /// What this process takes of a card: its context, its pools and its other allocations.
    pub fn held_bytes(&self, ordinal: usize) -> u64 {
        let card = &self.cards[ordinal];
        let context_bytes = if card.context_references > 0 { card.settings.overhead } else { 0 };
        let pools = self.pools.iter().filter(|pool| pool.card == ordinal);
        let pooled_bytes: u64 = pools.map(|pool| pool.reserved).sum();
        context_bytes + pooled_bytes + round_up_to_pages(card.unpooled_bytes)
    }

    /// Allocates from `pool`, or straight from the card if there is none. Gives the address.
    pub fn allocate(&mut self, ordinal: usize, pool: Option<usize>, bytes: u64) -> Result<u64> {
        self.start_counting(ordinal);
        if !self.has_room_for(ordinal, pool, bytes) {
            self.cards[ordinal].record_refusal(bytes);
            return Err(OUT_OF_MEMORY);
        }
        match pool {
            Some(index) => self.pools[index].allocate(bytes),
            None => self.cards[ordinal].unpooled_bytes += padded(bytes),
        }
        self.cards[ordinal].record_allocation(bytes);

        let address = self.take_addresses(bytes, ADDRESS_ALIGNMENT);
        self.allocations.insert(address, Allocation { bytes, card: ordinal, pool });
        if pool.is_some()
            && let Some(observer) = ALLOCATION_OBSERVER.get()
        {
            observer(address, bytes, true);
        }
        Ok(address)
    }

    /// Device addresses are only numbers: no memory of the host is behind them, and none is reused.
    pub fn take_addresses(&mut self, bytes: u64, alignment: u64) -> u64 {
        let address = self.next_address.next_multiple_of(alignment);
        self.next_address = address.wrapping_add(bytes);
        address
    }

    /// The allocation that holds an address, and where it starts.
    pub fn allocation_at(&self, address: u64) -> Option<(u64, &Allocation)> {
        if let Some((start, handle)) = self.mappings.find(address) {
            return Some((start, self.allocations.get(&handle)?));
        }
        let (&start, allocation) = self.allocations.range(..=address).next_back()?;
        if address - start < allocation.bytes { Some((start, allocation)) } else { None }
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
            None => {
                let before = self.cards[ordinal].unpooled_bytes;
                round_up_to_pages(before.saturating_add(padded(bytes))) - round_up_to_pages(before)
            }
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
            None => card.unpooled_bytes -= padded(allocation.bytes),
        }
        if allocation.pool.is_some()
            && let Some(observer) = ALLOCATION_OBSERVER.get()
        {
            observer(address, allocation.bytes, false);
        }
        Ok(())
    }

    pub fn free_all(&mut self, ordinal: usize) -> Result {
        let on_card = self.allocations.iter().filter(|(_, allocation)| allocation.card == ordinal);
        let addresses: Vec<u64> = on_card.map(|(&address, _)| address).collect();
        for address in addresses {
            self.free(address)?;
        }
        self.synchronize();
        Ok(())
    }

    /// There is never work to wait for, so the only effect is that pools release unused pages.
    pub fn synchronize(&mut self) {
        for pool in &mut self.pools {
            pool.trim(pool.release_threshold);
        }
    }
}

/// What an allocation outside any pool takes. Small ones share pages, and a large one has its own.
fn padded(bytes: u64) -> u64 {
    if bytes <= PAGE_BYTES / 2 {
        bytes.next_multiple_of(ADDRESS_ALIGNMENT)
    } else {
        round_up_to_pages(bytes)
    }
}
