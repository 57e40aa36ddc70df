//! The sentences in a database of the first release are still understood.

use std::fs;

use rusqlite::Connection;

use crate::support::*;

const RELEASED: &str = "released.db";

fn project_with_released_database() -> Project {
    let project = Project::empty();
    let database = fs::read(format!("{REPOSITORY}/tests/fixtures/release/database/spec.db"));
    project.write(RELEASED, database.unwrap());
    project
}

/// Merging loads each case and stores it again, so [`DB`] shows the types that it was given.
fn project_with_merged_database() -> Project {
    let project = project_with_released_database();
    project.runner(&["merge", DB, RELEASED]).exits(0);
    project
}

#[test]
fn the_reason_of_an_oom_gives_its_cause() {
    let causes: Vec<String> = project_with_merged_database().column(
        "SELECT model || ': ' || (curves ->> 'oom_cause')
         FROM cases JOIN definitions ON definitions.id = definition_id
         WHERE outcome = 'oom' ORDER BY position",
    );
    assert_eq!(causes, ["over-target: target", "over-host: host", "gives-up: program"]);
}

#[test]
fn the_text_of_a_note_gives_its_kind() {
    let kinds: Vec<String> = project_with_merged_database().column(
        "SELECT model || ': ' || note_kind.value
         FROM cases JOIN definitions ON definitions.id = definition_id,
              json_each(curves, '$.note_kinds') AS note_kind
         ORDER BY position, note_kind.key",
    );
    // The last note of each case says that other programs were using the cores.
    let expected = [
        "undeclared: undeclared_metric",
        "undeclared: doubt",
        "hurried: doubt",
        "hurried: doubt",
        "quantized: remark",
        "quantized: doubt",
    ];
    assert_eq!(kinds, expected);
}

#[test]
fn a_note_about_an_undeclared_metric_becomes_advice() {
    let project = project_with_released_database();
    project.runner(&["report", RELEASED]).exits(0);
    assert_has(&project.read("released.md"), "In undeclared f32 inference batch 1, ");
}

#[test]
fn a_source_keeps_its_text() {
    let query = "SELECT model || metric || source FROM results WHERE metric NOT NULL ORDER BY 1";
    let project = project_with_released_database();
    fs::create_dir(project.path("results")).unwrap();
    fs::copy(project.path(RELEASED), project.path(DB)).unwrap();
    let released: Vec<String> = project.column(query);

    assert!(!released.is_empty());
    assert_eq!(project_with_merged_database().column::<String>(query), released);
}

/// What the release stored for `peak_memory` on a card without a memory pool.
const POLLED_SOURCE: &str = "polled: the card's free memory, every millisecond \
                             (the driver has no pool; a brief peak can be missed)";

#[test]
fn a_tenth_more_memory_is_a_regression_unless_its_source_says_that_it_was_polled() {
    let project = project_with_released_database();
    fs::copy(project.path(RELEASED), project.path("grown.db")).unwrap();
    let open = |name| Connection::open(project.path(name)).unwrap();
    let grow_peaks = "UPDATE measurements SET value = value * 1.1
                      WHERE gauge_id IN (SELECT id FROM gauges WHERE metric = 'peak_memory')";
    open("grown.db").execute(grow_peaks, []).unwrap();
    project.runner(&["diff", RELEASED, "grown.db"]).exits(1).prints("2 regressions");

    for name in [RELEASED, "grown.db"] {
        let set_source = "UPDATE gauges SET source = ? WHERE metric = 'peak_memory'";
        open(name).execute(set_source, [POLLED_SOURCE]).unwrap();
    }
    project.runner(&["diff", RELEASED, "grown.db"]).exits(0).prints("no regression");
}
