//! A digest by which `--resume`, `merge` and a diff notice that a secret has changed.
//!
//! Whatever shows that two values are equal also lets a guess be tested. So this is a password
//! hash, which makes each guess slow, and one digest covers all of a run's secrets together.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::Mutex;

use ring::pbkdf2::{self, PBKDF2_HMAC_SHA256};

use super::known::Secrets;

/// Changing this, or anything else here, makes the secrets of every stored run look changed.
const ITERATIONS: NonZeroU32 = NonZeroU32::new(600_000).unwrap();

impl Secrets {
    /// Shards on different machines have to agree on the salt, so that is the experiment's name.
    pub(super) fn digest(&self, experiment: &str) -> String {
        let values = serde_json::to_vec(&self.list).expect("strings can be serialized");
        slow_hash(&values, experiment)
    }

    /// Makes a text that may hold one of these secrets fit to go into a fast hash.
    pub fn conceal(&self, text: String) -> String {
        if self.is_empty() { text } else { slow_hash(text.as_bytes(), "a text") }
    }
}

/// Each result is remembered, since a merge asks for the same one for run after run.
fn slow_hash(input: &[u8], experiment: &str) -> String {
    static HASHES: Mutex<BTreeMap<(String, Vec<u8>), String>> = Mutex::new(BTreeMap::new());
    let salt = format!("runner secrets of {experiment}");
    let mut hashes = HASHES.lock().unwrap();
    let hash = hashes.entry((salt, input.into())).or_insert_with_key(|(salt, input)| {
        let mut hash = [0; 8];
        pbkdf2::derive(PBKDF2_HMAC_SHA256, ITERATIONS, salt.as_bytes(), input, &mut hash);
        format!("{:016x}", u64::from_be_bytes(hash))
    });
    hash.clone()
}
