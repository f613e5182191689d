ALTER TABLE verdict_sets ADD COLUMN reading TEXT;  -- As JSON, how its replies were last read
ALTER TABLE verdict_sets ADD COLUMN batch_tokens INTEGER;  -- The most that may wait in batches
CREATE INDEX requests_by_output ON requests (verdict_set, output);
ALTER TABLE verdicts ADD COLUMN cut REAL;  -- Of a score that is on its judge's own scale
ALTER TABLE verdicts ADD COLUMN in_prompt INTEGER;  -- As imported
CREATE TABLE tuning (output INTEGER PRIMARY KEY REFERENCES outputs);  -- Judges may be tuned on these
ALTER TABLE imports ADD COLUMN thinking TEXT;  -- As JSON, the user's own marker of a thought
ALTER TABLE outputs ADD COLUMN answer_rule TEXT;  -- What found the answer, or `override`
ALTER TABLE outputs ADD COLUMN degenerate TEXT;
UPDATE outputs SET degenerate = degeneracy_of(
    (SELECT coalesce(output, iif(length = 0, '', NULL)) FROM whole_outputs w WHERE w.key = outputs.key),
    stop_reason
);
DROP VIEW whole_outputs;
CREATE VIEW whole_outputs AS SELECT
    key, id, import, text_hash, method, model, task, question_id, seed, length, length_unit,
    answer_correct, answer_outcome, grader, answer_f1, final_answer, answer_rule, degenerate,
    (SELECT text FROM texts WHERE texts.key = question_key) AS question,
    reference_answer,
    (SELECT text FROM texts WHERE texts.key = context_key) AS context,
    iif(
        thought_key IS NULL, output, (SELECT text FROM texts WHERE texts.key = thought_key) || output
    ) AS output,
    decoding, cache_bytes, trace, stop_reason, tokens_kept
    FROM outputs;
