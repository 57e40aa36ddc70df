//! The driver's global state: one machine for the process, and a current card for each thread.

use std::cell::Cell;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use crate::config::Config;
use crate::machine::Machine;
use crate::status::{INVALID_CONTEXT, NOT_INITIALIZED, Result};

static MACHINE: OnceLock<Mutex<Machine>> = OnceLock::new();

thread_local! {
    /// The ordinal of the card whose context is current.
    static CURRENT_CARD: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Creates the machine, unless an earlier call has.
pub fn initialize(read_config: impl FnOnce() -> Config) -> Result {
    if MACHINE.get().is_none() {
        let machine = Machine::new(read_config())?;
        MACHINE.get_or_init(|| Mutex::new(machine));
    }
    Ok(())
}

pub fn lock_machine() -> Result<MutexGuard<'static, Machine>> {
    let machine = MACHINE.get().ok_or(NOT_INITIALIZED)?;
    Ok(machine.lock().unwrap_or_else(PoisonError::into_inner))
}

/// The ordinal of the card whose context is current on this thread.
pub fn current_card() -> Result<usize> {
    CURRENT_CARD.get().ok_or(INVALID_CONTEXT)
}

pub fn set_current_card(ordinal: Option<usize>) {
    CURRENT_CARD.set(ordinal);
}
