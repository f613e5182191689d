-- What the methods of one question share is stored once. store/shared_texts.py has the functions
CREATE TABLE texts (key BLOB NOT NULL UNIQUE, text TEXT NOT NULL);
INSERT OR IGNORE INTO texts SELECT text_key(question), question FROM outputs;
INSERT OR IGNORE INTO texts SELECT text_key(context), context FROM outputs;
INSERT OR IGNORE INTO texts SELECT text_key(thought_of(output)), thought_of(output) FROM outputs;
ALTER TABLE outputs ADD COLUMN question_key BLOB;
ALTER TABLE outputs ADD COLUMN context_key BLOB;
ALTER TABLE outputs ADD COLUMN thought_key BLOB;  -- An imported trace. `output` is what follows it
UPDATE outputs SET
    question_key = text_key(question), question = NULL,
    context_key = text_key(context), context = NULL,
    thought_key = text_key(thought_of(output)), output = after_thought(output);
ALTER TABLE outputs DROP COLUMN question;
ALTER TABLE outputs DROP COLUMN context;
-- The outputs with their texts put together again. A text is fetched only if a query names it
CREATE VIEW whole_outputs AS SELECT
    key, id, import, text_hash, method, model, task, question_id, seed, length, length_unit,
    answer_correct, answer_outcome, grader, answer_f1, final_answer,
    (SELECT text FROM texts WHERE texts.key = question_key) AS question,
    reference_answer,
    (SELECT text FROM texts WHERE texts.key = context_key) AS context,
    iif(
        thought_key IS NULL, output, (SELECT text FROM texts WHERE texts.key = thought_key) || output
    ) AS output,
    decoding, cache_bytes, trace, stop_reason, tokens_kept
    FROM outputs;
