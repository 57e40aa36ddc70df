//! The calls that NVIDIA does not have, for `runner`'s workers, its Python package and its tests.

use crate::machine::ALLOCATION_OBSERVER;
use crate::settings::AllocationObserver;
use crate::state::lock_machine;
use crate::transfer::{ANSWER, ON_READ, READ_COUNT};

/// Makes this thread's reads of 4 or 8 bytes give `value`, until a negative one ends that.
/// PyTorch reads the size of some results from the card, as it does for `nonzero`.
#[unsafe(no_mangle)]
pub extern "C" fn runnerVirtualAnswerReads(value: i64) {
    ANSWER.set(if value < 0 { None } else { Some(value) });
}

/// Has `callback` called before each copy from a card to the host. Only the first callback counts.
#[unsafe(no_mangle)]
pub extern "C" fn runnerVirtualOnRead(callback: extern "C" fn()) {
    ON_READ.get_or_init(|| callback);
}

/// How many times this thread has copied from a card to the host.
#[unsafe(no_mangle)]
pub extern "C" fn runnerVirtualReads() -> u64 {
    READ_COUNT.get()
}

/// The bytes that this process holds on a card, or 0 if it cannot see that card.
#[unsafe(no_mangle)]
pub extern "C" fn runnerVirtualHeld(card_index: usize) -> u64 {
    let Ok(machine) = lock_machine() else {
        return 0;
    };
    match machine.cards.iter().position(|card| card.index == card_index) {
        Some(ordinal) => machine.held_bytes(ordinal),
        None => 0,
    }
}

/// Only the first observer counts.
#[unsafe(no_mangle)]
pub extern "C" fn runnerVirtualObserveAllocations(observer: AllocationObserver) {
    ALLOCATION_OBSERVER.get_or_init(|| observer);
}
