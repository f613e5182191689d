-- A rating that is not binary has its scale at the start of its text_hash. store/items.py explains
ALTER TABLE verdicts ADD COLUMN swapped REAL;  -- The verdict on a pair when b was shown first
ALTER TABLE waves ADD COLUMN opponent TEXT;  -- The baseline, if the wave drew pairs
ALTER TABLE label_rounds ADD COLUMN scale TEXT NOT NULL DEFAULT 'binary';
ALTER TABLE label_items ADD COLUMN is_swapped INTEGER NOT NULL DEFAULT 0;  -- People see b first
