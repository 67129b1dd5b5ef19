-- JSON is kept as text, since jsonb refuses the character NUL, which a command may print.
CREATE TABLE runs (
    id TEXT COLLATE "C" PRIMARY KEY,
    parent TEXT COLLATE "C" REFERENCES runs ON DELETE CASCADE,
    lease INTEGER NOT NULL DEFAULT 0,
    stop_requested INTEGER NOT NULL DEFAULT 0,
    summary TEXT NOT NULL,
    state TEXT NOT NULL,
    workflow TEXT,
    status TEXT,
    created_at TEXT COLLATE "C",
    title TEXT,
    checkout TEXT,
    customer TEXT,
    gap_in TEXT,
    eval_report TEXT
);
CREATE INDEX runs_listed ON runs (created_at) WHERE parent IS NULL AND eval_report IS NULL;
CREATE INDEX runs_unfinished ON runs (status) WHERE status IN ('running', 'waiting');
CREATE INDEX runs_of_parents ON runs (parent) WHERE parent IS NOT NULL;
CREATE INDEX runs_of_customers ON runs (customer) WHERE customer IS NOT NULL;
CREATE INDEX runs_with_gaps ON runs (gap_in, created_at) WHERE gap_in IS NOT NULL;

CREATE TABLE events (
    run TEXT COLLATE "C" REFERENCES runs ON DELETE CASCADE,
    position INTEGER,
    tag TEXT NOT NULL,
    payload TEXT,
    PRIMARY KEY (run, position)
);
CREATE TABLE blobs (
    run TEXT COLLATE "C" REFERENCES runs ON DELETE CASCADE,
    position INTEGER,
    payload TEXT NOT NULL,
    PRIMARY KEY (run, position)
);
CREATE TABLE inbox (
    run TEXT COLLATE "C" REFERENCES runs ON DELETE CASCADE,
    position INTEGER,
    text TEXT NOT NULL,
    PRIMARY KEY (run, position)
);
CREATE TABLE days (day TEXT PRIMARY KEY, support_cost DOUBLE PRECISION NOT NULL);
CREATE TABLE digests (run TEXT COLLATE "C" PRIMARY KEY REFERENCES runs ON DELETE CASCADE, length INTEGER, digest TEXT);
CREATE TABLE exports (run TEXT COLLATE "C" PRIMARY KEY REFERENCES runs ON DELETE CASCADE, length INTEGER NOT NULL);

CREATE TABLE leases (
    run TEXT PRIMARY KEY,
    token TEXT NOT NULL,
    holder TEXT NOT NULL,
    backend INTEGER NOT NULL,
    until TIMESTAMPTZ NOT NULL
);
CREATE TABLE batches (
    id TEXT PRIMARY KEY,
    parallel INTEGER NOT NULL,
    max_cost DOUBLE PRECISION,
    used DOUBLE PRECISION NOT NULL DEFAULT 0
);

CREATE TABLE journal_format (version INTEGER NOT NULL);
INSERT INTO journal_format VALUES (4);
