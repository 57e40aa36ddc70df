//! The `runner` binary. It is the command line, and also the worker that the command line starts.

use std::process::ExitCode;

use runner::__private::CountingAllocator;

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

fn main() -> ExitCode {
    runner::__private::main()
}
