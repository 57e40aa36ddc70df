//! What reports say, users' templates, and users' text.

use crate::support::*;

#[test]
fn a_report_opens_with_what_fits_what_failed_and_what_to_do() {
    let models = synthetic("small", "")
        + &synthetic("big", "spike_bytes = 1000000")
        + "batch_sizes = [1, 4, 16]\n";
    let threshold = "[[threshold]]\nname = 'cap'\nmetric = 'peak_memory'\nmax = '2 MiB'";
    let project = Project::new(&format!("[target]\nmemory = '10 MiB'\n{models}{threshold}"));
    project.run(&[]).exits(1);
    for name in ["results/spec.md", "results/spec.html"] {
        let report = project.read(name).replace("&quot;", "\"");
        let opening = &report[..report.find("What fails the run").unwrap()];
        let parts = [
            "Safe on 10 MiB in every case tried: small.",
            "big, of 3 cases: 2 safe, 1 too big.",
            "\"cap\" fails in 2 cases.",
            "big f32 inference batch 16 does not fit. Safe instead: batch 4 (3.81 MiB",
        ];
        parts.iter().for_each(|part| assert_has(opening, part));
    }
}

#[test]
fn a_report_keeps_its_bytes_when_later_runs_are_added() {
    let project = Project::new(&(synthetic("m", "spike_bytes = 1000") + "batch_sizes = [1, 2]"));
    (0..2).for_each(|_| drop(project.run(&[]).exits(0)));
    let first = project.read("results/spec.html");
    project.run(&[]).exits(0);
    project.runner(&["report", DB, "--run", "2"]).exits(0);
    assert_eq!(project.read("results/spec.html"), first);
}

#[test]
fn a_users_template_replaces_or_extends_ours() {
    let project = Project::new("[[model]]\nkind = 'dqn'\nname = 'a|b'\nbatch_sizes = [1, 2]");
    project.run(&[]).exits(0);
    let row = "{% for case in cases %}\n{{ case.model }} {{ case.batch_size }}: {{ case.metrics.parameters.value | quantity('count') }}\n{% endfor %}";
    project.write("mine/report.md.j2", row);
    project.write("mine/style.css", "{% include 'builtin/style.css' %}\nh1 { color: teal }");
    project.runner(&["report", DB, "--templates", "mine"]).exits(0);
    assert_eq!(project.read("results/spec.md"), "a\\|b 1: 83,717\na\\|b 2: 83,717\n");
    ["h1 { color: teal }", "color-scheme", "<svg"]
        .iter()
        .for_each(|part| assert_has(&project.read("results/spec.html"), part));
    project.write("mine/diff.md", "{{ counts.compared }} compared");
    let diff = project
        .runner(&["diff", DB, "--base", "1", "--format", "markdown", "--templates", "mine"])
        .exits(0);
    assert_eq!(diff.stdout, "2 compared");
}

#[test]
fn a_template_error_names_its_file_and_line_and_replaces_no_report() {
    let project = Project::new(&synthetic("m", ""));
    project.run(&[]).exits(0);
    let (before, report) = (project.read("results/spec.md"), || {
        project.runner(&["report", DB, "--templates", "mine"]).exits(2)
    });
    report().logs("mine is not a folder");
    project.write("mine/reprot.md", "");
    report().logs("replaces no template").logs("report.md");
    project.write("mine/report.md", "fine");
    project.write("mine/style.css", "a {}\nb {}\n{{ titel }}");
    report().logs("--> mine/style.css:3").logs("{{ titel }}");
    project.write("mine/style.css", "\n{% if %}");
    report().logs("syntax error").logs("--> mine/style.css:2");
    assert_eq!(project.read("results/spec.md"), before);
}

#[test]
fn users_text_stays_text_in_reports_diffs_and_the_terminal() {
    let name = "<script>x</script>|[a](b)";
    let spec = synthetic(name, "spike_bytes = 9")
        + &format!(
            "batch_sizes = [1, 2]\n[[threshold]]\nname = '{name}'\nmetric = 'latency'\nmax = '1 h'"
        );
    let project = Project::new(&spec);
    let flags = ["--label", "\u{1b}[2J<img>\nline"];
    let mut terminal = vec![
        project.run(&flags).exits(0),
        project.run(&[&flags[..], &["--set", &format!("{name}.spike_bytes=999")]].concat()),
    ];
    let diff = |format| project.runner(&["diff", DB, "--base", "1", "--format", format]).exits(1);
    for html in [project.read("results/spec.html"), diff("html").stdout] {
        assert_has(&html, "&lt;script&gt;x");
        assert!(!html.contains("<script>x") && !html.contains("<img") && !html.contains('\u{1b}'));
    }
    for markdown in [project.read("results/spec.md"), diff("markdown").stdout] {
        assert_has(&markdown, r"\<script\>x\</script\>\|\[a\](b)");
        assert!(
            !markdown.contains("<script>")
                && !markdown.contains("<img>")
                && !markdown.contains("\nline")
        );
    }
    terminal.extend([
        diff("text"),
        project.runner(&["show", DB]),
        project.runner(&["history", DB]),
        project.runner(&["show", DB, "--run", "no"]),
    ]);
    assert!(terminal.iter().all(|outcome| !outcome.stdout.contains('\u{1b}') && !outcome.stderr.contains('\u{1b}')));
}
