#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| runner::fuzz::model_input(bytes));
