ALTER TABLE verdict_sets ADD COLUMN reading TEXT;  -- As JSON, how its replies were last read
ALTER TABLE verdict_sets ADD COLUMN batch_tokens INTEGER;  -- The most that may wait in batches
CREATE INDEX requests_by_output ON requests (verdict_set, output);
ALTER TABLE verdicts ADD COLUMN cut REAL;  -- Of a score that is on its judge's own scale
ALTER TABLE verdicts ADD COLUMN in_prompt INTEGER;  -- As imported
CREATE TABLE tuning (output INTEGER PRIMARY KEY REFERENCES outputs);  -- Judges may be tuned on these
