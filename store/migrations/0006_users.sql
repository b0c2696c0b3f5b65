-- The person behind a request: a name, or "hash:" and a keyed hash.
ALTER TABLE requests ADD COLUMN user TEXT;
