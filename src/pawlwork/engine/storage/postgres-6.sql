CREATE TABLE watched (repository TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (repository, key));
CREATE TABLE daily_budgets (
    name TEXT PRIMARY KEY,
    max_cost DOUBLE PRECISION,
    max_tokens BIGINT,
    day TEXT,
    cost DOUBLE PRECISION NOT NULL,
    tokens BIGINT NOT NULL
);
CREATE TABLE open_turns (run TEXT PRIMARY KEY, customer TEXT NOT NULL, expires_at DOUBLE PRECISION NOT NULL);

INSERT INTO journal_format VALUES (6);
