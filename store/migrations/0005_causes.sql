ALTER TABLE requests ADD COLUMN forwarded_ms   REAL;
ALTER TABLE requests ADD COLUMN server_load_ms REAL;
ALTER TABLE requests ADD COLUMN error_kind     TEXT;

-- Prompt tokens that the server was given, and those of them that its cache served.
ALTER TABLE server_samples ADD COLUMN prompt        INTEGER;
ALTER TABLE server_samples ADD COLUMN prompt_cached INTEGER;
