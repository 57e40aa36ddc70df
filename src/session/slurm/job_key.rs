//! The key with which a manifest that holds secrets is encrypted.
//!
//! The shared folder outlives a run that is cut short, and gets copied with its database. So the
//! key is kept out of it: it is in the job's script, which Slurm holds until the job ends.

use std::io;

use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::rand::{SecureRandom, SystemRandom};

/// The script gives the key to its task in this variable.
const VARIABLE: &str = "RUNNER_JOB_KEY";
const KEY_BYTES: usize = 32;

/// Each submission has its own.
pub struct JobKey([u8; KEY_BYTES]);

impl JobKey {
    pub fn random() -> io::Result<Self> {
        Ok(Self(random_bytes()?))
    }

    /// The key that this task's script has set, if any.
    pub fn of_this_task() -> Option<Self> {
        let hex = std::env::var(VARIABLE).ok()?;
        let mut key = [0; KEY_BYTES];
        for (index, byte) in key.iter_mut().enumerate() {
            *byte = u8::from_str_radix(hex.get(2 * index..2 * index + 2)?, 16).ok()?;
        }
        Some(Self(key))
    }

    /// The line of a shell script that passes it on.
    pub fn export_command(&self) -> String {
        let hex: String = self.0.iter().map(|byte| format!("{byte:02x}")).collect();
        format!("export {VARIABLE}={hex}\n")
    }

    /// The result ends with its nonce.
    pub fn encrypt(&self, mut content: Vec<u8>) -> io::Result<Vec<u8>> {
        let nonce = random_bytes::<NONCE_LEN>()?;
        self.cipher()
            .seal_in_place_append_tag(
                Nonce::assume_unique_for_key(nonce),
                Aad::empty(),
                &mut content,
            )
            .map_err(|_| io::Error::other("the manifest is too large to encrypt"))?;
        content.extend(nonce);
        Ok(content)
    }

    pub fn decrypt(&self, mut encrypted: Vec<u8>) -> io::Result<Vec<u8>> {
        let wrong_key = || io::Error::other("the manifest is damaged, or is another job's");
        let (content, nonce) = encrypted.split_last_chunk_mut().ok_or_else(wrong_key)?;
        let nonce = Nonce::assume_unique_for_key(*nonce);
        let content = self.cipher().open_in_place(nonce, Aad::empty(), content);
        Ok(content.map_err(|_| wrong_key())?.to_vec())
    }

    fn cipher(&self) -> LessSafeKey {
        let key = UnboundKey::new(&CHACHA20_POLY1305, &self.0).expect("it has the cipher's length");
        LessSafeKey::new(key)
    }
}

fn random_bytes<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).map_err(|_| io::Error::other("no random numbers"))?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_key_reads_what_it_encrypted() {
        let key = JobKey::random().unwrap();
        let encrypted = key.encrypt(b"hunter2".to_vec()).unwrap();
        assert!(!encrypted.starts_with(b"hunter2"));
        assert!(JobKey::random().unwrap().decrypt(encrypted.clone()).is_err());
        assert!(key.decrypt(encrypted[..5].to_vec()).is_err());
        assert_eq!(key.decrypt(encrypted).unwrap(), b"hunter2");
    }
}
