//! The one place that gives each error its message and exit code.

use super::output;
use crate::analysis::tally::Conclusion;
use crate::error::CommandError;
use crate::report::escape;
use crate::secrets::Secrets;
use crate::sys;

const BAD_USAGE: u8 = 2;

/// Exits as clap would, but without repeating a secret from the arguments.
pub fn exit_for_usage(error: &clap::Error) -> ! {
    let message = error.to_string();
    let masked = Secrets::of_process().mask_output(&message);
    if !error.use_stderr() || masked == message {
        error.exit();
    }
    output::log_escaped(&escape::lines(masked.trim_end()));
    std::process::exit(BAD_USAGE.into());
}

/// Prints the error, and gives the exit code.
pub fn report(error: &CommandError) -> u8 {
    // Ctrl-C also ends the programs that we run. Their failure is then not worth a message.
    let error = if sys::interrupted() { &CommandError::Interrupted } else { error };
    match error {
        CommandError::InSpec { error, path, text } => {
            // The renderer replaces the other unprintable characters, but not the C1 controls.
            let message = error.render(path, text, output::stderr_has_color());
            output::log_escaped(
                &message.replace(|it| matches!(it, '\u{80}'..='\u{9f}'), "\u{fffd}"),
            );
            BAD_USAGE
        }
        CommandError::Plain { problem, hint } => {
            let mut message = format!("error: {problem}");
            if let Some(hint) = hint {
                message += &format!("\n  = help: {hint}");
            }
            output::log_escaped(&escape::lines(&Secrets::of_process().mask_output(&message)));
            BAD_USAGE
        }
        CommandError::Interrupted => {
            output::log_line("interrupted");
            Conclusion::Interrupted as u8
        }
    }
}
