-- Fills a database of format 4 with a week of @requests requests from @start, in microseconds.
-- Their ids count from @first.
-- Half of the 50 clients send three quarters of them. Each client has a model, a cap and a
-- typical length, and lengths and speeds are log-normal.
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;

-- Rows draw from this by their number, which is quick and gives the same week every time.
CREATE TEMP TABLE spread (n INTEGER PRIMARY KEY, factor REAL, caller INTEGER, luck INTEGER);
INSERT INTO spread
SELECT value,
    exp(0.8 * sqrt(-2 * ln((value * value % 100003 + 0.5) / 100003)) * cos(value * value * value % 99991)),
    CAST(50 * pow(value * value * value % 99989 / 99989.0, 2.4) AS INTEGER),
    value * value % 99971 % 1000
FROM generate_series(0, 100002);

INSERT INTO requests (
    id, started_at, upstream, model, served_model, client, user_agent, address, api, stream, status, outcome,
    latency_ms, ttft_ms, first_answer_ms, last_token_ms, prompt_tokens, cached_tokens, completion_tokens,
    completion_source, reasoning_tokens, reasoning_source, reasoning_chars, answer_chars, text_chunks, max_tokens,
    cap_state, finish_reason, truncated, truncated_by, answered, concurrency, mean_concurrency, system_prompt,
    temperature, runtime, context_window)
SELECT printf('%026d', @first + n), @start + n * (604800000000 / @requests) + luck * 50, 'default', model, model,
    'client-' || caller, 'OpenAI/Python 1.99.1', '10.0.0.' || caller, 'chat', caller % 3 > 0,
    iif(luck < 5, 400, iif(luck < 8, 500, 200)),
    iif(luck < 5, 'rejected', iif(luck < 8, 'upstream_error', iif(luck < 20, 'client_left', 'ok'))),
    wait + tokens * pace + 1, iif(caller % 3, wait, NULL), iif(caller % 3, wait + tokens * thinks * pace, NULL),
    iif(caller % 3, wait + tokens * pace, NULL), iif(luck < 20, NULL, prompt), iif(luck < 20, NULL, prompt / 32 * 16),
    iif(luck < 20, NULL, tokens), iif(luck < 20, NULL, 'reported'),
    iif(luck < 20, NULL, CAST(tokens * thinks AS INTEGER)), iif(luck < 20, NULL, 'tokenized'),
    CAST(4 * tokens * thinks AS INTEGER), CAST(4 * tokens * (1 - thinks) AS INTEGER), iif(caller % 3, tokens, NULL),
    cap, iif(cap, 'set', 'none'), iif(luck < 20, NULL, iif(tokens = cap, 'length', 'stop')),
    iif(luck < 20, NULL, tokens IS cap), iif(luck >= 20 AND tokens = cap, 'request_cap', NULL), luck >= 20,
    1 + CAST(sharing AS INTEGER), 1 + sharing, printf('%016d', caller * 3 + luck % 3), 0.7, 'vllm', 131072
FROM (
    SELECT value AS n, a.caller, b.luck, 'model-' || (a.caller % 4) AS model,
        iif(a.caller % 5 = 4, NULL, 512 << (a.caller % 5)) AS cap,
        min(1 + CAST((120 + 6 * a.caller) * b.factor AS INTEGER), 512 << (a.caller % 5)) AS tokens,
        20 + CAST((400 + 40 * a.caller) * c.factor AS INTEGER) AS prompt,
        30 + 90 * c.factor + d.luck / 10.0 AS wait, 10 + 4 * d.factor AS pace,
        (a.caller % 2) * c.luck / 1100.0 AS thinks, @requests / 150000.0 * (0.5 + d.luck / 1000.0) AS sharing
    FROM generate_series(0, @requests - 1)
    CROSS JOIN spread AS a ON a.n = value % 100003
    CROSS JOIN spread AS b ON b.n = value * 7 % 99991
    CROSS JOIN spread AS c ON c.n = value * 11 % 99989
    CROSS JOIN spread AS d ON d.n = value * 13 % 99971
    LIMIT -1 OFFSET 0 -- keeps SQLite from computing each of these at every use
);
INSERT INTO uptime VALUES ('default', 'bench', @start, @start + 604800000000);
PRAGMA journal_mode = WAL;
