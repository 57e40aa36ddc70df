//! What reports say, users' templates, and how users' text is escaped.

use crate::support::*;

const MARKDOWN_REPORT: &str = "results/spec.md";
const HTML_REPORT: &str = "results/spec.html";
/// The character that starts a terminal's escape sequences.
const ESCAPE: &str = "\u{1b}";

/// Writes the reports again, with the templates in the folder `mine`.
fn report_with_own_templates(project: &Project) -> Outcome {
    project.runner(&["report", DB, "--templates", "mine"])
}

#[track_caller]
fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "{part:?} is in:\n{text}");
}

#[test]
fn a_report_opens_with_what_fits_what_failed_and_what_to_do() {
    let small = synthetic("small", "");
    let big = synthetic("big", "spike_bytes = 1000000") + "batch_sizes = [1, 4, 16]\n";
    let threshold = "[[threshold]]\nname = 'cap'\nmetric = 'peak_memory'\nmax = '2 MiB'";
    let project = Project::new(&format!("[target]\nmemory = '10 MiB'\n{small}{big}{threshold}"));
    project.run(&[]).exits(1);

    for name in [MARKDOWN_REPORT, HTML_REPORT] {
        let report = project.read(name).replace("&quot;", "\"");
        let (mut opening, _) = report.split_once("<details").unwrap();
        for part in [
            "1 of 3 oom",
            "What fails the run",
            "\"cap\" fails in big f32 inference batch 4",
            "What to do",
            "big f32 inference batch 16 is oom",
            "Safe instead: batch 4 (3.81 MiB",
        ] {
            assert_has(opening, part);
            (_, opening) = opening.split_once(part).unwrap();
        }
    }
}

#[test]
fn a_report_keeps_its_bytes_when_later_runs_are_added() {
    let project = Project::new(&(synthetic("m", "spike_bytes = 1000") + "batch_sizes = [1, 2]"));
    project.run(&[]).exits(0);
    project.run(&[]).exits(0);
    let report_of_second_run = project.read(HTML_REPORT);

    project.run(&[]).exits(0);
    project.runner(&["report", DB, "--run", "2"]).exits(0);
    assert_eq!(project.read(HTML_REPORT), report_of_second_run);
}

#[test]
fn a_users_template_replaces_or_extends_ours() {
    let project = Project::new("[[model]]\nkind = 'dqn'\nname = 'a|b'\nbatch_sizes = [1, 2]");
    project.run(&[]).exits(0);

    let line_per_case = "{% for case in cases %}\n\
        {{ case.model }} {{ case.batch_size }}: \
        {{ case.metrics.parameters.value | quantity('count') }}\n\
        {% endfor %}";
    project.write("mine/report.md.j2", line_per_case);
    project.write("mine/style.css", "{% include 'builtin/style.css' %}\nh1 { color: teal }");
    report_with_own_templates(&project).exits(0);

    assert_eq!(project.read(MARKDOWN_REPORT), "a\\|b 1: 83,717\na\\|b 2: 83,717\n");
    let html = project.read(HTML_REPORT);
    assert_has(&html, "h1 { color: teal }");
    // The built-in style sheet and the built-in charts are still there.
    assert_has(&html, "color-scheme");
    assert_has(&html, "<svg");

    project.write("mine/diff.md", "{{ counts.compared }} compared");
    let arguments = ["diff", DB, "--base", "1", "--format", "markdown", "--templates", "mine"];
    assert_eq!(project.runner(&arguments).exits(0).stdout, "2 compared");
}

#[test]
fn a_folder_of_templates_must_replace_at_least_one() {
    let project = Project::new(&synthetic("m", ""));
    project.run(&[]).exits(0);
    report_with_own_templates(&project).exits(2).logs("mine is not a folder");

    project.write("mine/reprot.md", "");
    report_with_own_templates(&project).exits(2).logs("replaces no template").logs("report.md");
}

#[test]
fn a_template_error_names_its_file_and_line_and_replaces_no_report() {
    let project = Project::new(&synthetic("m", ""));
    project.run(&[]).exits(0);
    let markdown_before = project.read(MARKDOWN_REPORT);

    // Only the HTML report has a mistake, and the Markdown report must not be replaced either.
    project.write("mine/report.md", "fine");
    project.write("mine/style.css", "a {}\nb {}\n{{ titel }}");
    report_with_own_templates(&project).exits(2).logs("--> mine/style.css:3").logs("{{ titel }}");

    project.write("mine/style.css", "\n{% if %}");
    report_with_own_templates(&project).exits(2).logs("syntax error").logs("--> mine/style.css:2");
    assert_eq!(project.read(MARKDOWN_REPORT), markdown_before);
}

#[test]
fn users_text_stays_text_in_reports_diffs_and_the_terminal() {
    let name = "<script>x</script>|[a](b)";
    let label = format!("{ESCAPE}[2J<img>\nline");
    let model = synthetic(name, "spike_bytes = 9") + "batch_sizes = [1, 2]\n";
    let threshold = format!("[[threshold]]\nname = '{name}'\nmetric = 'latency'\nmax = '1 h'");
    let project = Project::new(&(model + &threshold));

    // The second run needs more memory, so that the diff has rows with the model's name.
    let first_run = project.run(&["--label", &label]).exits(0);
    let second_run = project.run(&["--label", &label, "--set", &format!("{name}.spike_bytes=999")]);
    let diff = |format| project.runner(&["diff", DB, "--base", "1", "--format", format]).exits(1);

    for html in [project.read(HTML_REPORT), diff("html").stdout] {
        assert_has(&html, "&lt;script&gt;x");
        assert_lacks(&html, "<script>x");
        assert_lacks(&html, "<img");
        assert_lacks(&html, ESCAPE);
    }

    for markdown in [project.read(MARKDOWN_REPORT), diff("markdown").stdout] {
        assert_has(&markdown, r"\<script\>x\</script\>\|\[a\](b)");
        assert_lacks(&markdown, "<script>");
        assert_lacks(&markdown, "<img>");
        assert_lacks(&markdown, "\nline");
    }

    let terminal_outputs = [
        first_run,
        second_run,
        diff("text"),
        project.runner(&["show", DB]),
        project.runner(&["history", DB]),
        project.runner(&["show", DB, "--run", "no"]),
    ];
    for output in terminal_outputs {
        assert_lacks(&output.stdout, ESCAPE);
        assert_lacks(&output.stderr, ESCAPE);
    }
}

#[test]
fn an_address_is_no_link_and_no_export_has_a_raw_control_character() {
    let project = Project::new(
        "[[model]]\nname = 'www.example.invalid'\nkind = 'command'\nparams.argv = ['true']\n\
         sweep.x = ['https://example.invalid', \"a\\u202Eb\\u009Bc\"]",
    );
    project.run(&[]).exits(0);
    let markdown = project.read(MARKDOWN_REPORT);
    assert_has(&markdown, r"www\.example.invalid");
    assert_lacks(&markdown, "www.");
    assert_lacks(&markdown, "https://");

    for format in ["csv", "json", "junit", "bencher"] {
        let export = project.runner(&["export", DB, "--format", format]).exits(0).stdout;
        assert_has(&export, "202e");
        assert!(!export.contains(['\u{202e}', '\u{9b}']), "{export}");
    }
    let run = project.runner(&["export", DB, "--format=json"]).json();
    assert_eq!(run["cases"][1]["params"]["x"], "a\u{202e}b\u{9b}c");
}
