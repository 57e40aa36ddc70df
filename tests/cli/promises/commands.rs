//! The commands, their flags and their exit codes.

use std::fmt::Write;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::support::*;

/// An entry of a help page is indented by at most this much, and its description by more.
const MAX_ENTRY_INDENT: usize = 6;

#[test]
fn every_command_keeps_its_flags() {
    let project = Project::empty();
    let top_page = project.runner(&["-h"]).exits(0).stdout;
    let mut text = describe_command(&top_page);
    let entries = entries_under("Commands:", &top_page);
    let mut commands: Vec<&str> = entries.iter().map(|entry| signature(entry)).collect();
    commands.retain(|command| *command != "help");
    commands.sort();
    for command in commands {
        text += "\n";
        text += &describe_command(&project.runner(&[command, "-h"]).exits(0).stdout);
    }
    insta::assert_snapshot!("flags", text);
}

/// The usage line, the positional arguments in order, and the flags sorted.
fn describe_command(help_page: &str) -> String {
    let usage = help_page.lines().find_map(|line| line.strip_prefix("Usage: ")).unwrap();
    let mut flags = Vec::new();
    for heading in help_page.lines().filter(|line| line.ends_with(':') && !line.starts_with(' ')) {
        flags.extend(entries_under(heading, help_page));
    }
    flags.retain(|entry| entry.starts_with('-'));
    flags.sort();
    let mut text = format!("{usage}\n");
    for entry in entries_under("Arguments:", help_page).iter().chain(&flags) {
        text += "    ";
        text += signature(entry);
        // A default of several words is a description, as in "[default: the database's]".
        if let Some(default) = bracketed("default", entry)
            && !default.contains(' ')
        {
            write!(text, " [default: {default}]").unwrap();
        }
        if let Some(values) = bracketed("possible values", entry) {
            write!(text, " [possible values: {values}]").unwrap();
        }
        text += "\n";
    }
    text
}

/// The entries of one section of a help page, each with its description on the same line.
fn entries_under(heading: &str, help_page: &str) -> Vec<String> {
    let mut entries: Vec<String> = Vec::new();
    for line in help_page.lines().skip_while(|line| *line != heading).skip(1) {
        let words = line.trim();
        let indent = line.len() - line.trim_start().len();
        if words.is_empty() {
            continue;
        }
        if indent == 0 {
            break;
        }
        if indent <= MAX_ENTRY_INDENT {
            entries.push(format!("{words}  "));
        } else {
            write!(entries.last_mut().unwrap(), "  {words}").unwrap();
        }
    }
    entries
}

/// What comes before an entry's description, such as `--db <FILE>`.
fn signature(entry: &str) -> &str {
    entry.split_once("  ").unwrap().0
}

/// The `value` of an entry's `[label: value]`, which may have been wrapped at any space.
fn bracketed(label: &str, entry: &str) -> Option<String> {
    let words: Vec<&str> = entry.split_whitespace().collect();
    let unwrapped = words.join(" ");
    let (_, rest) = unwrapped.rsplit_once(&format!("[{label}: "))?;
    let (value, _) = rest.split_once(']')?;
    Some(value.to_owned())
}

#[test]
fn the_exit_codes_keep_their_meanings() {
    let project = Project::empty();
    let small = synthetic("m", "");
    let large = synthetic("m", "resident_bytes = 8388608");
    let claim = "[[threshold]]\nmetric = 'peak_memory'\nmax = '1 MiB'\n";
    let crashing = synthetic("m", "fault = 'error'");
    let specs = [
        ("passes", format!("{small}{claim}")),
        ("does-not-fit", format!("[target]\nmemory = '1 MiB'\n{large}")),
        ("fails", format!("{large}{claim}")),
        ("warns", format!("{large}{claim}level = 'warn'")),
        ("skips", format!("{small}{claim}where.device = 'cuda'")),
        ("invalid", format!("{small}unknown = 1")),
        ("no-program", "[[model]]\nkind = 'command'\nparams.argv = ['./absent']".to_owned()),
        ("crashes", crashing.clone()),
        ("crashes-and-fails", format!("{crashing}{claim}")),
        ("times-out", synthetic("m", "fault = 'hang'") + "measure.timeout = '0.2 s'"),
        ("unsupported", format!("{small}modes = 'training'")),
        ("other-model", synthetic("other", "")),
    ];
    let mut commands = Vec::new();
    for (name, spec) in specs {
        project.write(&format!("{name}.toml"), spec);
        commands.push(format!("run {name}.toml --device cpu --db {name}.db"));
    }
    let further_commands = [
        "run skips.toml --device cpu --strict",
        "run warns.toml --device cpu --strict",
        "run absent.toml",
        "run passes.toml --no-such-flag",
        "check fails.toml",
        "check invalid.toml",
        "diff fails.db passes.db --format md",
        "diff passes.db fails.db",
        "diff passes.db fails.db --allow model=m",
        "diff passes.db crashes.db",
        "diff passes.db other-model.db",
        "diff passes.db absent.db",
        "export fails.db --format junit",
        "history fails.db",
        "history fails.db --metric absent",
        "merge merged.db passes.db fails.db",
        "report crashes.db",
        "show crashes.db",
        "show passes.toml",
    ];
    commands.extend(further_commands.map(String::from));

    let mut text = String::new();
    for command in commands {
        let arguments: Vec<&str> = command.split(' ').collect();
        let code = project.runner(&arguments).code.unwrap();
        writeln!(text, "{code}: runner {command}").unwrap();
    }
    writeln!(text, "{}: Ctrl-C during a run", exit_code_after_ctrl_c()).unwrap();
    insta::assert_snapshot!("exit_codes", text);
}

fn exit_code_after_ctrl_c() -> i32 {
    let project = Project::new(&(synthetic("first", "") + &synthetic("stuck", "fault = 'hang'")));
    let mut command = project.program(RUNNER, &["run", "spec.toml", "--device", "cpu"]);
    let mut runner = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut progress = BufReader::new(runner.stderr.take().unwrap()).lines();
    assert!(progress.any(|line| line.unwrap().starts_with("[1/2]")));
    signal(runner.id(), libc::SIGINT);
    runner.wait().unwrap().code().unwrap()
}
