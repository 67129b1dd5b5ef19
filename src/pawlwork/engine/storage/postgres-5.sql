ALTER TABLE runs ADD COLUMN project TEXT;
CREATE INDEX runs_of_projects ON runs (project, created_at);

INSERT INTO journal_format VALUES (5);
