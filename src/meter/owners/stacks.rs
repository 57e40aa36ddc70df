//! Numbers the call stacks that allocate.
//!
//! Unwinding takes many times as long as the allocation itself, and a model allocates from the same
//! few stacks over and over. So each is unwound once. After that it is recognized by its return
//! addresses, which are looked up in the places where they were the first time.

use std::cell::Cell;
use std::ffi::{c_int, c_void};

// SAFETY: these are the signatures of the system's unwinder, which every Rust program links.
unsafe extern "C" {
    fn _Unwind_Backtrace(
        on_frame: extern "C" fn(*mut c_void, *mut c_void) -> c_int,
        argument: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetIP(context: *mut c_void) -> usize;
    fn _Unwind_GetCFA(context: *mut c_void) -> usize;
}

thread_local! {
    /// The highest place in this thread's stack at which a return address has been found.
    static STACK_TOP: Cell<usize> = const { Cell::new(0) };
}

#[derive(Clone, Copy)]
struct UnwoundFrame {
    return_address: usize,
    /// Where an x86 processor keeps it. On another, it is not found there, and each stack is unwound.
    place: usize,
}

/// A call in the tree of all known stacks, whose root is the innermost.
#[derive(Default)]
struct Call {
    return_address: usize,
    /// How far the return address is above the frame of [`Stacks::current`].
    offset: usize,
    callers: Vec<Call>,
    /// The stack's number, if this is its outermost call.
    stack: Option<usize>,
}

#[derive(Default)]
pub struct Stacks {
    root: Call,
    /// The return addresses of each stack, by its number.
    known: Vec<Vec<usize>>,
}

impl Stacks {
    /// The number of the stack that calls this.
    #[inline(never)]
    pub fn current(&mut self) -> usize {
        let local = 0usize;
        let base = std::hint::black_box(&raw const local) as usize;
        match self.recognize(base) {
            Some(stack) => stack,
            None => self.unwind(base),
        }
    }

    fn recognize(&self, base: usize) -> Option<usize> {
        let top = STACK_TOP.get();
        let is_on_stack = |call: &&Call| {
            let place = base + call.offset;
            // SAFETY: `place` is aligned, and between two frames of this thread's own stack.
            place <= top
                && unsafe { (place as *const usize).read_volatile() } == call.return_address
        };
        let mut call = &self.root;
        while !call.callers.is_empty() {
            call = call.callers.iter().find(is_on_stack)?;
        }
        call.stack
    }

    fn unwind(&mut self, base: usize) -> usize {
        let mut frames: Vec<UnwoundFrame> = Vec::new();
        // SAFETY: `add_frame` takes its argument for such a list.
        unsafe { _Unwind_Backtrace(add_frame, (&raw mut frames).cast()) };
        frames.retain(|frame| frame.place > base && frame.return_address != 0);
        STACK_TOP.set(frames.last().map_or(0, |frame| frame.place));

        let mut call = &mut self.root;
        for &UnwoundFrame { return_address, place } in &frames {
            let offset = place - base;
            let is_it =
                |known: &Call| known.return_address == return_address && known.offset == offset;
            let position = call.callers.iter().position(is_it).unwrap_or_else(|| {
                call.callers.push(Call { return_address, offset, ..Call::default() });
                call.callers.len() - 1
            });
            call = &mut call.callers[position];
        }
        *call.stack.get_or_insert_with(|| {
            self.known.push(frames.iter().map(|frame| frame.return_address).collect());
            self.known.len() - 1
        })
    }

    /// Each stack's return addresses, as they are in this program's file.
    pub fn into_file_addresses(self) -> Vec<Vec<u64>> {
        let load_address = load_address();
        let in_file = |address: usize| address.wrapping_sub(load_address) as u64;
        self.known.into_iter().map(|stack| stack.into_iter().map(in_file).collect()).collect()
    }
}

extern "C" fn add_frame(context: *mut c_void, frames: *mut c_void) -> c_int {
    // SAFETY: the unwinder passes a live context, and the argument that `unwind` has given it.
    unsafe {
        let place = _Unwind_GetCFA(context).saturating_sub(size_of::<usize>());
        let frame = UnwoundFrame { return_address: _Unwind_GetIP(context), place };
        (*frames.cast::<Vec<UnwoundFrame>>()).push(frame);
    }
    0
}

/// What the loader has added to each address of this program.
fn load_address() -> usize {
    extern "C" fn take_first(file: *mut libc::dl_phdr_info, _: usize, out: *mut c_void) -> c_int {
        // SAFETY: the loader passes a live description, and `out` is the `usize` below.
        unsafe { *out.cast::<usize>() = (*file).dlpi_addr as usize };
        1
    }
    let mut address = 0usize;
    // SAFETY: the callback writes one `usize`. The first file that it is told of is the program.
    unsafe { libc::dl_iterate_phdr(Some(take_first), (&raw mut address).cast()) };
    address
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    use super::*;

    #[inline(never)]
    fn at_depth(depth: usize, stacks: &mut Stacks) -> usize {
        if depth == 0 {
            return black_box(stacks.current());
        }
        black_box(at_depth(black_box(depth - 1), stacks))
    }

    #[test]
    fn a_stack_keeps_its_number_and_no_other_gets_it() {
        let mut stacks = Stacks::default();
        let mut numbers = Vec::new();
        for &depth in black_box(&[3, 0, 3, 9, 0, 9, 3][..]) {
            numbers.push(at_depth(depth, &mut stacks));
        }
        assert_eq!(numbers, [0, 1, 0, 2, 1, 2, 0]);
        assert_eq!(stacks.known[2].len(), stacks.known[1].len() + 9);

        let on_another_thread =
            std::thread::scope(|scope| scope.spawn(|| at_depth(3, &mut stacks)).join().unwrap());
        assert_eq!(on_another_thread, 3);
    }
}
