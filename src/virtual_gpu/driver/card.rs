//! One card, as this process sees it.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::settings::{self, CardSettings, UUID_START, Usage};

pub struct Card {
    pub settings: CardSettings,
    /// Its place among all cards, of which `CUDA_VISIBLE_DEVICES` may hide some.
    pub index: usize,
    pub uuid: [u8; 16],
    /// How often its primary context has been retained.
    pub contexts: u32,
    pub current_pool: usize,
    /// The bytes of all live allocations, and the pages of those that came from no pool.
    pub live: u64,
    pub direct: u64,
    usage: Usage,
    usage_file: Option<File>,
}

impl Card {
    pub fn new(index: usize, settings: CardSettings, disguised: bool) -> Self {
        let mut uuid = [index as u8; 16];
        uuid[..UUID_START.len()].copy_from_slice(if disguised { &[0xAB; 15] } else { UUID_START });
        let usage = Usage { card: index, ..Usage::default() };
        Self {
            settings,
            index,
            uuid,
            contexts: 0,
            current_pool: 0,
            live: 0,
            direct: 0,
            usage,
            usage_file: None,
        }
    }

    pub fn grow(&mut self, bytes: u64) {
        self.live += bytes;
        if self.live > self.usage.peak {
            self.usage.peak = self.live;
            self.publish();
        }
    }

    pub fn refuse(&mut self, bytes: u64) {
        self.usage.refused = self.usage.refused.max(self.live.saturating_add(bytes));
        self.publish();
    }

    /// Starts the usage file, if `runner virtual` has asked for one.
    pub fn start_publishing(&mut self) {
        let Some(folder) = std::env::var_os(settings::USAGE).filter(|_| self.usage_file.is_none())
        else {
            return;
        };
        let program = std::env::current_exe().ok();
        self.usage.program = program
            .as_deref()
            .and_then(Path::file_name)
            .unwrap_or_default()
            .to_string_lossy()
            .into();
        // The names sort by age.
        let since = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros();
        let path =
            Path::new(&folder).join(format!("{since}-{}-{}", std::process::id(), self.index));
        match File::create(&path) {
            Ok(file) => self.usage_file = Some(file),
            Err(error) => drop(writeln!(
                std::io::stderr(),
                "the virtual GPU cannot write {}: {error}",
                path.display()
            )),
        }
        self.publish();
    }

    /// The numbers only grow, so the new text always covers the old.
    fn publish(&self) {
        if let Some(file) = &self.usage_file {
            let _ = file.write_all_at(self.usage.to_string().as_bytes(), 0);
        }
    }
}
