//! Records who holds the virtual GPU's memory at the peak, for `predict --explain`.
//!
//! The driver tells of each allocation, and the stack is noted as raw addresses. The code that
//! knows more, such as a weight's name, says so through the functions here. Unless [`start`] has
//! been called, they do nothing and allocate nothing.

mod curve;
mod stacks;
mod tracker;

use std::ffi::c_void;
use std::sync::{Mutex, OnceLock, PoisonError};

use self::tracker::{Label, Tracker};
use crate::domain::explanation::{Activity, Category};
use crate::domain::recording::Recording;
use crate::virtual_gpu::settings::AllocationObserver;

static TRACKER: OnceLock<Mutex<Tracker>> = OnceLock::new();

fn with_tracker<T>(work: impl FnOnce(&mut Tracker) -> T) -> Option<T> {
    Some(work(&mut TRACKER.get()?.lock().unwrap_or_else(PoisonError::into_inner)))
}

/// Does nothing unless the driver is the virtual one.
pub fn start() {
    // SAFETY: the name is a C string.
    let function =
        unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"runnerVirtualObserveAllocations".as_ptr()) };
    if function.is_null() {
        return;
    }
    type Observe = extern "C" fn(AllocationObserver);
    // SAFETY: this is its signature in the driver's `api/runner.rs`.
    let observe = unsafe { std::mem::transmute::<*mut c_void, Observe>(function) };
    TRACKER.get_or_init(Mutex::default);
    observe(on_change);
}

extern "C" fn on_change(address: u64, bytes: u64, is_allocation: bool) {
    with_tracker(|tracker| {
        if is_allocation {
            tracker.allocate(address, bytes);
        } else {
            tracker.free(address);
        }
    });
}

pub fn is_recording() -> bool {
    TRACKER.get().is_some()
}

pub fn begin_step() {
    with_tracker(Tracker::begin_step);
}

pub fn enter(activity: Activity) {
    with_tracker(|tracker| tracker.activity = activity);
}

/// Files all that `work` allocates under `category`, and under `name` in place of its stack.
pub fn label<T>(category: Category, name: Option<&str>, work: impl FnOnce() -> T) -> T {
    let outer_label = with_tracker(|tracker| tracker.label.replace(Label::new(category, name)));
    let result = work();
    with_tracker(|tracker| tracker.label = outer_label.flatten());
    result
}

/// For a weight that other code loads. It is the next allocation, and a later one of `copy_bytes`.
pub fn expect_weight(name: &str, copy_bytes: u64) {
    with_tracker(|tracker| tracker.expect(Label::new(Category::Weights, Some(name)), copy_bytes));
}

/// Says that the live allocation at `address` has turned out to be a weight's gradient.
pub fn mark_gradient(address: u64, weight: &str) {
    with_tracker(|tracker| tracker.relabel(address, Label::new(Category::Gradients, Some(weight))));
}

pub fn finish() -> Option<Recording> {
    with_tracker(|tracker| std::mem::take(tracker).into_recording())
}
