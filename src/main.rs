use std::process::ExitCode;

use runner::__private::{CountingAllocator, cli_main};

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

fn main() -> ExitCode {
    cli_main()
}
