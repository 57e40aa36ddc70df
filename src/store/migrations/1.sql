-- The tables are private. The two views at the end are public, and never change.

CREATE TABLE runs (
    id             INTEGER PRIMARY KEY AUTOINCREMENT,
    uuid           TEXT NOT NULL UNIQUE,
    experiment     TEXT NOT NULL,
    label          TEXT,
    started_at     TEXT NOT NULL,
    finished_at    TEXT,
    status         TEXT NOT NULL,
    device         TEXT NOT NULL,
    spec_path      TEXT NOT NULL,
    git_commit     TEXT,
    git_dirty      INTEGER,
    runner_version TEXT NOT NULL,
    candle_version TEXT NOT NULL,
    filters        TEXT NOT NULL, -- JSON, like the next three
    overrides      TEXT NOT NULL,
    environment    TEXT NOT NULL,
    warnings       TEXT NOT NULL,
    strict         INTEGER NOT NULL,
    paired_with    TEXT,          -- the UUID of the run that this one took turns with
    spec_text      TEXT NOT NULL,
    plan           TEXT NOT NULL  -- JSON: the target, models and thresholds, resolved
);

-- A model at one point of its sweep.
CREATE TABLE definitions (
    id     INTEGER PRIMARY KEY,
    model  TEXT NOT NULL,
    kind   TEXT NOT NULL,
    params TEXT NOT NULL, -- JSON object
    swept  TEXT NOT NULL  -- JSON list of names
);

CREATE TABLE machines (
    id          INTEGER PRIMARY KEY,
    description TEXT NOT NULL UNIQUE -- JSON: the host and the card
);

-- Every case gets its row when the run begins. The outcome is NULL until it has run.
CREATE TABLE cases (
    id            INTEGER PRIMARY KEY,
    run_id        INTEGER NOT NULL REFERENCES runs,
    position      INTEGER NOT NULL,
    definition_id INTEGER NOT NULL REFERENCES definitions,
    precision     TEXT NOT NULL,
    mode          TEXT NOT NULL,
    batch_size    INTEGER,
    device        TEXT NOT NULL,
    machine_id    INTEGER REFERENCES machines,
    outcome       TEXT,
    reason        TEXT,
    notes         TEXT, -- JSON list
    curves        TEXT, -- JSON object
    wall_time     REAL,
    log           TEXT,
    UNIQUE (run_id, position)
);

-- A metric as one instrument reads it.
CREATE TABLE gauges (
    id     INTEGER PRIMARY KEY,
    metric TEXT NOT NULL,
    unit   TEXT NOT NULL,
    better TEXT NOT NULL,
    source TEXT NOT NULL,
    UNIQUE (metric, unit, better, source)
);

CREATE TABLE measurements (
    case_id     INTEGER NOT NULL REFERENCES cases,
    position    INTEGER NOT NULL,
    gauge_id    INTEGER NOT NULL REFERENCES gauges,
    value       REAL NOT NULL,
    low         REAL,
    high        REAL,
    few_samples INTEGER NOT NULL,
    PRIMARY KEY (case_id, position)
) WITHOUT ROWID;

CREATE TABLE repeats (
    case_id  INTEGER NOT NULL REFERENCES cases,
    position INTEGER NOT NULL,
    warmups  INTEGER NOT NULL,
    stop     TEXT NOT NULL,
    crowded  INTEGER NOT NULL,
    count    INTEGER NOT NULL,
    median   REAL NOT NULL,
    samples  BLOB NOT NULL, -- seconds, as little-endian 64-bit floats
    PRIMARY KEY (case_id, position)
);

CREATE TABLE judgements (
    run_id          INTEGER NOT NULL REFERENCES runs,
    position        INTEGER NOT NULL,
    threshold_index INTEGER NOT NULL,
    threshold       TEXT NOT NULL,
    level           TEXT NOT NULL,
    case_position   INTEGER,
    verdict         TEXT NOT NULL,
    value           REAL,
    reason          TEXT,
    PRIMARY KEY (run_id, position)
) WITHOUT ROWID;

CREATE VIEW results AS
SELECT runs.id AS run_id, runs.started_at, runs.experiment, runs.git_commit, cases.device,
       definitions.model, cases.precision, cases.mode, cases.batch_size, definitions.params,
       cases.outcome, gauges.metric, measurements.value, gauges.unit, gauges.source
FROM cases
JOIN runs ON runs.id = cases.run_id
JOIN definitions ON definitions.id = cases.definition_id
LEFT JOIN measurements ON measurements.case_id = cases.id
LEFT JOIN gauges ON gauges.id = measurements.gauge_id
WHERE cases.outcome IS NOT NULL;

CREATE VIEW verdicts AS
SELECT judgements.run_id, judgements.threshold, judgements.level,
       coalesce(cases.device, runs.device) AS device,
       definitions.model, cases.precision, cases.mode, cases.batch_size, definitions.params,
       judgements.verdict, judgements.value
FROM judgements
JOIN runs ON runs.id = judgements.run_id
LEFT JOIN cases ON cases.run_id = judgements.run_id AND cases.position = judgements.case_position
LEFT JOIN definitions ON definitions.id = cases.definition_id;
