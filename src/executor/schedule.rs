//! Deals numbered pieces of work to lanes, and brings the results back to one thread.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, SyncSender};

use super::halt::Halt;

/// What a lane has done with the piece of this index.
pub enum LaneEvent<T> {
    Started(usize),
    Finished(usize, T),
}

/// The indexes that no lane has taken yet.
struct Queue {
    next: AtomicUsize,
    count: usize,
}

impl Queue {
    fn take(&self) -> Option<usize> {
        let index = self.next.fetch_add(1, Relaxed);
        (index < self.count).then_some(index)
    }

    fn clear(&self) {
        self.next.store(self.count, Relaxed);
    }
}

/// Calls `work` for each index below `count`, in order, on the first lane that is free.
///
/// A lane waits for `on_event` to take its result before it starts the next piece, so storing
/// one case never competes with timing another on the same lane. No piece starts after an error.
pub fn schedule<L: Sync, T: Send, E: From<Halt>>(
    lanes: &[L],
    count: usize,
    work: impl Fn(&L, usize) -> Result<T, Halt> + Sync,
    mut on_event: impl FnMut(LaneEvent<T>) -> Result<(), E>,
) -> Result<(), E> {
    let queue = &Queue { next: AtomicUsize::new(0), count };
    let work = &work;
    std::thread::scope(|scope| {
        // With no buffer, sending `Started` blocks until the event before it has been handled.
        let (sender, receiver) = mpsc::sync_channel(0);
        for lane in lanes {
            let sender = sender.clone();
            scope.spawn(move || work_through(queue, |index| work(lane, index), &sender));
        }
        drop(sender);

        // After a halt, other lanes may still finish what they are on, and those results are kept.
        let mut first_halt = None;
        for event in receiver {
            match event {
                Ok(event) => on_event(event)?,
                Err(halt) => first_halt = first_halt.or(Some(halt)),
            }
        }
        match first_halt {
            Some(halt) => Err(halt.into()),
            None => Ok(()),
        }
    })
}

/// One lane's loop. It ends when the queue is empty, or when nobody receives its events any more.
fn work_through<T>(
    queue: &Queue,
    work: impl Fn(usize) -> Result<T, Halt>,
    events: &SyncSender<Result<LaneEvent<T>, Halt>>,
) {
    while let Some(index) = queue.take() {
        if events.send(Ok(LaneEvent::Started(index))).is_err() {
            return;
        }
        let result = work(index);
        if result.is_err() {
            queue.clear();
        }
        if events.send(result.map(|value| LaneEvent::Finished(index, value))).is_err() {
            return;
        }
    }
}
