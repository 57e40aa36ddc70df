//! `check`, `report`, the summary's forms, and the experiments that ship.

use std::fs;
use std::io::Read;
use std::os::fd::FromRawFd;
use std::process::Stdio;
use std::ptr;

use crate::support::*;

#[test]
fn every_shipped_experiment_is_valid_and_check_runs_nothing() {
    let project = Project::new("");
    for entry in fs::read_dir(format!("{REPOSITORY}/experiments")).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_none_or(|ending| ending != "toml") {
            continue;
        }
        project.runner(&["check", path.to_str().unwrap()]).exits(0).prints("is valid");
    }
    assert!(!project.path("results").exists());
}

#[test]
fn the_main_experiment_is_thinned_only_on_a_cpu() {
    let spec = format!("{REPOSITORY}/experiments/rtx3050ti.toml");
    let list = Project::new("").runner(&["check", &spec, "--format", "json"]).exits(0).json();
    let cases = list["cases"].as_array().unwrap();
    assert!(cases.iter().all(|case| case["in_runs_on"][0] == "cuda"));
    let too_big = cases.iter().find(|case| {
        case["model"] == "tft" && case["mode"] == "training" && case["batch_size"] == 8
    });
    assert_eq!(too_big.unwrap()["in_runs_on"][1], "cpu");
}

#[test]
fn the_quick_experiment_gives_reports_that_the_database_alone_reproduces() {
    let project =
        Project::new(&fs::read_to_string(format!("{REPOSITORY}/experiments/quick.toml")).unwrap());
    project.run(&[]).exits(0).prints("16 cases: 16 ok").logs("[16/16]");
    fs::remove_file(project.path("spec.toml")).unwrap();
    project.runner(&["report", DB, "--out", "again"]).exits(0);
    for name in ["spec.md", "spec.html"] {
        let report = project.read(&format!("results/{name}"));
        assert_eq!(report, project.read(&format!("again/{name}")));
        let parts = [
            "Measured on CPU",
            "83,717",
            "safe",
            "Inference budget",
            "Training budget",
            "Precisions",
            "Batches",
            "Expected against actual",
            "Every verdict",
            "counted: the heap allocator",
        ];
        for part in parts {
            assert_has(&report, part);
        }
    }
}

#[test]
fn results_go_to_standard_output_and_quiet_silences_the_rest() {
    let project = Project::new(&synthetic("m", ""));
    let markdown = project.run(&["--quiet", "--format", "markdown"]).exits(0);
    assert!(markdown.stdout.starts_with("# spec: passed\n"), "{}", markdown.stdout);
    assert_eq!(markdown.stderr, "");
    assert_eq!(project.run(&["--format", "json", "--label", "x"]).json()["run"]["label"], "x");
}

#[test]
fn a_closed_pipe_changes_no_exit_code() {
    let project =
        Project::new(&(synthetic("m", "") + "[[threshold]]\nmetric = 'peak_memory'\nmax = '1 B'"));
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = project.program(RUNNER, &["run", "spec.toml", "--device", "cpu"]);
    assert_eq!(command.stdout(writer).stderr(Stdio::null()).status().unwrap().code(), Some(1));
}

#[test]
fn a_spec_reads_the_same_however_it_was_saved() {
    // It starts with a byte order mark, and has Windows's line endings.
    let text = "\u{feff}name = 'modèle'\r\n[[model]]\r\nkind = 'dqn'\r\n";
    let utf8 = text.as_bytes().to_vec();
    let utf16_little_endian = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let utf16_big_endian = text.encode_utf16().flat_map(u16::to_be_bytes).collect();

    let project = Project::new("");
    for bytes in [utf8, utf16_little_endian, utf16_big_endian] {
        project.write("spec.toml", bytes);
        project.runner(&["check", "spec.toml"]).exits(0).prints("modèle is valid");
    }
    project.write("spec.toml", vec![b'#'; (4 << 20) + 1]);
    project.runner(&["check", "spec.toml"]).exits(2).logs("limit of 4 MiB");
}

/// Prints what bash offers for the command line in its arguments.
const COMPLETE: &str = r#"
source completions
COMP_WORDS=(runner "$@")
COMP_CWORD=$#
_runner runner "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
echo "${COMPREPLY[*]}"
"#;

#[test]
fn bash_completes_commands_and_flags() {
    let project = Project::empty();
    project.write("completions", project.runner(&["completions", "bash"]).exits(0).stdout);
    let complete = |words: &[&str]| {
        let mut bash = project.program("bash", &["-c", COMPLETE, "bash"]);
        Outcome::of(bash.args(words)).exits(0).stdout
    };
    assert_eq!(complete(&["pre"]), "predict\n");
    assert_eq!(complete(&["run", "--res"]), "--resume\n");
    assert_eq!(complete(&["__"]), "\n");
}

struct PseudoTerminal {
    /// The end from which the test reads what was shown.
    screen: fs::File,
    /// The end that a program writes to.
    device: fs::File,
}

impl PseudoTerminal {
    fn open() -> Self {
        let mut screen = 0;
        let mut device = 0;
        // SAFETY: both pointers outlive the call, and the other three may be null.
        let status = unsafe {
            libc::openpty(&mut screen, &mut device, ptr::null_mut(), ptr::null(), ptr::null())
        };
        assert_eq!(status, 0);
        // SAFETY: both descriptors are open, and have no other owner.
        unsafe {
            Self { screen: fs::File::from_raw_fd(screen), device: fs::File::from_raw_fd(device) }
        }
    }
}

fn shows_colour_on_a_terminal(project: &Project, arguments: &[&str], no_color: &str) -> bool {
    let mut terminal = PseudoTerminal::open();
    let mut command = project.program(RUNNER, arguments);
    command.env("TERM", "xterm").env("NO_COLOR", no_color);
    command.stdout(terminal.device.try_clone().unwrap()).stderr(terminal.device);
    command.status().unwrap();

    let mut text = [0; 4096];
    let length = terminal.screen.read(&mut text).unwrap();
    text[..length].contains(&b'\x1b')
}

#[test]
fn a_terminal_gets_colour_unless_no_color_is_set() {
    let project = Project::new("[[model]]\nkind = 'dq'");
    for arguments in [&["doctor"][..], &["check", "spec.toml"], &["--help"]] {
        assert!(shows_colour_on_a_terminal(&project, arguments, ""), "{arguments:?}");
        assert!(!shows_colour_on_a_terminal(&project, arguments, "1"), "{arguments:?}");
    }
}
