-- Conclusions about a prompt's place among others. No hash of any text is kept.
ALTER TABLE requests ADD COLUMN conversation    TEXT;
ALTER TABLE requests ADD COLUMN turn            INTEGER;
ALTER TABLE requests ADD COLUMN repeated_share  REAL;
ALTER TABLE requests ADD COLUMN prefix_break    TEXT;
ALTER TABLE requests ADD COLUMN prefix_break_at INTEGER;
