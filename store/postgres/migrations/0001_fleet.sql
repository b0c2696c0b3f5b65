-- The tables of a host's SQLite file, each with the host in front. NULL means unknown.
--
-- Every table has a key that its rows bring with them, so sending one twice is harmless. A seq is the
-- order of arrival. No host column is a foreign key: checking one would cost a query for each row.

CREATE TABLE tacho.hosts (
    id               integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    identity         text NOT NULL UNIQUE, -- of the host's database
    name             text NOT NULL,
    path             text,                 -- of its SQLite file
    hash_key_id      text,                 -- equal where hosts share a key; never the key
    first_contact_at timestamptz NOT NULL DEFAULT now(),
    last_contact_at  timestamptz NOT NULL DEFAULT now(),
    pruned_before    timestamptz,          -- uptime before this does not count, even if it is sent again
    unsent           bigint                -- records that it still held at its last contact
);

CREATE TABLE tacho.requests (
    host                  integer NOT NULL,
    seq                   bigint GENERATED ALWAYS AS IDENTITY,
    id                    text COLLATE "C" NOT NULL,
    started_at            timestamptz NOT NULL,
    upstream              text,
    model                 text,
    served_model          text,
    client                text,
    user_agent            text,
    address               text,
    key_hash              text,
    preset                text,
    purpose               text,
    api                   text,
    stream                boolean,
    status                bigint,
    outcome               text,
    latency_ms            double precision NOT NULL,
    ttft_ms               double precision,
    first_answer_ms       double precision,
    last_token_ms         double precision,
    prompt_tokens         bigint,
    cached_tokens         bigint,
    completion_tokens     bigint,
    completion_source     text,
    reasoning_tokens      bigint,
    reasoning_source      text,
    reasoning_chars       bigint,
    answer_chars          bigint,
    text_chunks           bigint,
    max_tokens            bigint,
    cap_state             text,
    finish_reason         text,
    truncated             boolean,
    truncated_by          text,
    answered              boolean,
    concurrency           bigint,
    mean_concurrency      double precision,
    thinking              text,
    system_prompt         text,
    choices               bigint,
    temperature           double precision,
    top_p                 double precision,
    draft_tokens          bigint,
    accepted_draft_tokens bigint,
    server_queue_ms       double precision,
    server_prefill_ms     double precision,
    server_decode_ms      double precision,
    runtime               text,
    fingerprint           text,
    context_window        bigint,
    usage_injected        boolean,
    unmeasured            text,
    forwarded_ms          double precision,
    server_load_ms        double precision,
    error_kind            text,
    "user"                text,
    conversation          text,
    turn                  bigint,
    repeated_share        double precision,
    prefix_break          text,
    prefix_break_at       bigint,
    PRIMARY KEY (id, host) -- one look finds an id on every host
);
CREATE INDEX requests_by_start ON tacho.requests (host, started_at, seq);
-- Tells how far back to look for requests that reach into a period.
CREATE INDEX long_requests ON tacho.requests (host, latency_ms) WHERE latency_ms > 60000;

CREATE TABLE tacho.uptime (
    host     integer NOT NULL,
    upstream text NOT NULL,
    run      text NOT NULL,
    from_at  timestamptz NOT NULL,
    to_at    timestamptz NOT NULL,
    PRIMARY KEY (host, upstream, run)
);

CREATE TABLE tacho.counters (
    host     integer NOT NULL,
    at       timestamptz NOT NULL,
    upstream text NOT NULL,
    lost     bigint NOT NULL,
    other    bigint NOT NULL,
    pruned   bigint NOT NULL DEFAULT 0, -- of the lost, those that the host deleted unsent
    refused  bigint NOT NULL DEFAULT 0, -- and those that could not be stored here
    PRIMARY KEY (host, at, upstream)
);

CREATE TABLE tacho.traits (
    host     integer NOT NULL,
    seq      bigint GENERATED ALWAYS AS IDENTITY,
    at       timestamptz NOT NULL,
    upstream text NOT NULL,
    model    text, -- NULL for the whole upstream
    key      text NOT NULL,
    value    text,
    origin   text NOT NULL
);
CREATE UNIQUE INDEX traits_once ON tacho.traits
    (host, upstream, coalesce(model, ''), key, origin, at, md5(coalesce(value, '')));

CREATE TABLE tacho.server_samples (
    host             integer NOT NULL,
    upstream         text COLLATE "C" NOT NULL,
    engine           text,
    from_at          timestamptz NOT NULL,
    to_at            timestamptz NOT NULL,
    running          bigint,
    waiting          bigint,
    kv_use           double precision,
    generated        bigint,
    preempted        bigint,
    drafted          bigint,
    draft_accepted   bigint,
    draft_acceptance double precision,
    prompt           bigint,
    prompt_cached    bigint,
    PRIMARY KEY (host, to_at, upstream)
);

CREATE TABLE tacho.gpu_samples (
    host          integer NOT NULL,
    upstream      text COLLATE "C" NOT NULL,
    gpu           text COLLATE "C" NOT NULL,
    from_at       timestamptz NOT NULL,
    to_at         timestamptz NOT NULL,
    util_percent  double precision,
    power_w       double precision,
    memory_mib    bigint,
    power_limit_w bigint,
    temperature_c bigint,
    throttled     boolean,
    energy_j      double precision,
    PRIMARY KEY (host, to_at, upstream, gpu)
);

CREATE TABLE tacho.calibrations (
    host   integer NOT NULL,
    id     text NOT NULL,
    at     timestamptz NOT NULL,
    result json NOT NULL, -- jsonb would refuse an escaped NUL
    PRIMARY KEY (host, id)
);

CREATE TABLE tacho.sightings (
    host     integer NOT NULL,
    key      text COLLATE "C" NOT NULL,
    first_at timestamptz NOT NULL,
    last_at  timestamptz NOT NULL,
    PRIMARY KEY (host, key)
);

-- A host that is restored from a backup gives out ids again, so an id alone is no key.
CREATE TABLE tacho.notes (
    host     integer, -- NULL for a note that was written straight to the store
    seq      bigint GENERATED ALWAYS AS IDENTITY,
    id       bigint NOT NULL,
    at       timestamptz NOT NULL,
    text     text NOT NULL,
    corrects bigint
);
CREATE UNIQUE INDEX notes_once ON tacho.notes (coalesce(host, 0), id, at, md5(text));

-- The last shipment of each unbroken session of sending. A host that does not find here the one that it
-- knows to have arrived sends everything again.
CREATE TABLE tacho.deliveries (
    host    integer NOT NULL,
    session text NOT NULL,
    serial  bigint NOT NULL,
    PRIMARY KEY (host, session)
);

-- The batches with an id that were stored. Their counters add, so each may come only once.
CREATE TABLE tacho.batches (
    host integer NOT NULL,
    id   text NOT NULL,
    PRIMARY KEY (host, id)
);

-- A cache. Each row says which time it depends on, so the triggers serve rollups of every version.
CREATE TABLE tacho.rollups (
    host      integer NOT NULL,
    version   integer NOT NULL,
    from_at   timestamptz NOT NULL,
    to_at     timestamptz NOT NULL,
    afterglow interval NOT NULL, -- how long after its end a request bears on it
    claim     text,              -- who is making it; NULL once it is made
    main      bytea,
    detail    bytea,
    PRIMARY KEY (host, to_at, from_at, version)
);
-- They come compressed.
ALTER TABLE tacho.rollups ALTER main SET STORAGE EXTERNAL, ALTER detail SET STORAGE EXTERNAL;

-- Deletes the rollups that a statement has outdated. The rows that it changed are the table "changed".
--
-- Claiming a rollup updates the host's row, which this locks until the commit. So a claim is either
-- there to be deleted, or waits until the changed rows can be read.
CREATE FUNCTION tacho.discard_rollups() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    whose integer[];
    froms timestamptz[];
    tos   timestamptz[];
BEGIN
    IF TG_OP = 'TRUNCATE' THEN
        PERFORM FROM tacho.hosts ORDER BY id FOR NO KEY UPDATE;
        DELETE FROM tacho.rollups;
        RETURN NULL;
    ELSIF TG_TABLE_NAME = 'requests' THEN
        SELECT array_agg(host), array_agg(from_at), array_agg(to_at) INTO whose, froms, tos FROM (
            SELECT host, min(started_at) AS from_at,
                max(started_at + least(greatest(latency_ms, 0), 1e13) * interval '1 millisecond') AS to_at
            FROM changed GROUP BY host, date_bin('5 minutes', started_at, 'epoch')) AS spans;
    ELSE
        SELECT array_agg(host), array_agg(from_at), array_agg(to_at) INTO whose, froms, tos FROM (
            SELECT host, min(from_at) AS from_at, max(to_at) AS to_at
            FROM changed GROUP BY host, date_bin('5 minutes', from_at, 'epoch')) AS spans;
    END IF;
    PERFORM FROM tacho.hosts WHERE id = ANY (whose) ORDER BY id FOR NO KEY UPDATE;
    FOR i IN 1 .. coalesce(cardinality(whose), 0) LOOP
        DELETE FROM tacho.rollups WHERE host = whose[i] AND to_at > froms[i] AND from_at - afterglow <= tos[i];
    END LOOP;
    RETURN NULL;
END
$$;

CREATE TRIGGER rollups_insert AFTER INSERT ON tacho.requests
    REFERENCING NEW TABLE AS changed EXECUTE FUNCTION tacho.discard_rollups();
CREATE TRIGGER rollups_delete AFTER DELETE ON tacho.requests
    REFERENCING OLD TABLE AS changed EXECUTE FUNCTION tacho.discard_rollups();
CREATE TRIGGER rollups_update_old AFTER UPDATE ON tacho.requests
    REFERENCING OLD TABLE AS changed EXECUTE FUNCTION tacho.discard_rollups();
CREATE TRIGGER rollups_update_new AFTER UPDATE ON tacho.requests
    REFERENCING NEW TABLE AS changed EXECUTE FUNCTION tacho.discard_rollups();
CREATE TRIGGER rollups_truncate AFTER TRUNCATE ON tacho.requests EXECUTE FUNCTION tacho.discard_rollups();

CREATE TRIGGER rollups_insert AFTER INSERT ON tacho.gpu_samples
    REFERENCING NEW TABLE AS changed EXECUTE FUNCTION tacho.discard_rollups();
CREATE TRIGGER rollups_delete AFTER DELETE ON tacho.gpu_samples
    REFERENCING OLD TABLE AS changed EXECUTE FUNCTION tacho.discard_rollups();
CREATE TRIGGER rollups_update_old AFTER UPDATE ON tacho.gpu_samples
    REFERENCING OLD TABLE AS changed EXECUTE FUNCTION tacho.discard_rollups();
CREATE TRIGGER rollups_update_new AFTER UPDATE ON tacho.gpu_samples
    REFERENCING NEW TABLE AS changed EXECUTE FUNCTION tacho.discard_rollups();
CREATE TRIGGER rollups_truncate AFTER TRUNCATE ON tacho.gpu_samples EXECUTE FUNCTION tacho.discard_rollups();

-- Deletes what is older than keep, of one host or of all. It commits as it goes, so no host waits for long.
CREATE PROCEDURE tacho.prune(keep interval, only_host integer DEFAULT NULL) LANGUAGE plpgsql AS $$
DECLARE
    cutoff  timestamptz := now() - keep;
    whose   integer;
    target  text[];
    deleted bigint;
BEGIN
    IF (cutoff < now()) IS NOT TRUE THEN
        RAISE 'tacho.prune takes how long to keep records, such as ''90 days''';
    END IF;
    FOR whose IN SELECT id FROM tacho.hosts WHERE id = coalesce(only_host, id) ORDER BY id LOOP
        -- This goes first: time whose requests are gone must not read as idle.
        UPDATE tacho.hosts SET pruned_before = greatest(pruned_before, cutoff) WHERE id = whose;
        COMMIT;
        FOREACH target SLICE 1 IN ARRAY '{{uptime, to_at}, {requests, started_at}, {gpu_samples, to_at},
            {server_samples, to_at}, {counters, at}, {sightings, last_at}, {rollups, to_at}}'::text[]
        LOOP
            LOOP
                -- A host takes this lock before any row's, and so must this.
                PERFORM FROM tacho.hosts WHERE id = whose FOR NO KEY UPDATE;
                EXECUTE format('DELETE FROM tacho.%1$I WHERE ctid = ANY (ARRAY(
                    SELECT ctid FROM tacho.%1$I WHERE host = $1 AND %2$I < $2 ORDER BY %2$I LIMIT 10000))',
                    target[1], target[2]) USING whose, cutoff;
                GET DIAGNOSTICS deleted = ROW_COUNT;
                COMMIT;
                EXIT WHEN deleted = 0;
            END LOOP;
        END LOOP;
    END LOOP;
END
$$;
