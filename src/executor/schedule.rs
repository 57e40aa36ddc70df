//! Deals work to lanes, and brings the results back to one thread.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc;

use super::Halt;

pub enum Event<T> {
    Started(usize),
    Finished(usize, T),
}

/// Calls `work` for each index below `count`, in order, on the first lane that is free.
///
/// A lane waits for `on_event` to take its result before it starts the next piece, so storing
/// one case never competes with timing another on the same lane. The first error ends the dealing.
pub fn schedule<L: Sync, T: Send, E: From<Halt>>(
    lanes: &[L],
    count: usize,
    work: impl Fn(&L, usize) -> Result<T, Halt> + Sync,
    mut on_event: impl FnMut(Event<T>) -> Result<(), E>,
) -> Result<(), E> {
    let next = AtomicUsize::new(0);
    std::thread::scope(|scope| {
        // With no buffer, sending `Started` blocks until the event before it has been handled.
        let (sender, receiver) = mpsc::sync_channel(0);
        for lane in lanes {
            let (sender, next, work) = (sender.clone(), &next, &work);
            scope.spawn(move || {
                loop {
                    let index = next.fetch_add(1, Relaxed);
                    if index >= count || sender.send(Ok(Event::Started(index))).is_err() {
                        return;
                    }
                    let result = work(lane, index).map(|result| Event::Finished(index, result));
                    if result.is_err() {
                        next.store(count, Relaxed);
                    }
                    if sender.send(result).is_err() {
                        return;
                    }
                }
            });
        }
        drop(sender);
        // Other lanes may still finish what they are on, and those results are kept.
        let mut halt = None;
        for event in receiver {
            match event {
                Ok(event) => on_event(event)?,
                Err(cause) => halt = halt.or(Some(cause)),
            }
        }
        halt.map_or(Ok(()), |halt| Err(halt.into()))
    })
}
