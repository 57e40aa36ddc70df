//! How far a model's download or encoding has got, before the cases begin.

use indicatif::{ProgressBar, ProgressStyle};

use crate::cli::output;
use crate::domain::protocol::Progress;
use crate::report::escape;

pub struct PreparationProgress {
    bar: ProgressBar,
    /// Without a terminal, this was the last line written.
    last_line: String,
}

impl PreparationProgress {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{bar:20} {percent:>3}%  {msg}")
            .expect("the template is valid");
        Self { bar: ProgressBar::no_length().with_style(style), last_line: String::new() }
    }

    pub fn show(&mut self, progress: &Progress) {
        if self.bar.is_hidden() {
            self.log_each_quarter(progress);
        } else {
            self.bar.set_length(progress.total.max(1));
            self.bar.set_position(progress.done);
            self.bar.set_message(escape::line(&progress.what).into_owned());
        }
    }

    fn log_each_quarter(&mut self, progress: &Progress) {
        let quarters_done = (4 * progress.done).checked_div(progress.total).unwrap_or(0);
        let mut line = progress.what.clone();
        if quarters_done > 0 {
            line += &format!(": {}%", 25 * quarters_done);
        }
        if line != self.last_line {
            output::log_line(&line);
            self.last_line = line;
        }
    }
}

impl Drop for PreparationProgress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
