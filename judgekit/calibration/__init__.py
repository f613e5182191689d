"""The statistics: checked tables in, result tables out, and no input or output of files.

The equations are numbered as in docs/statistics.md. Each package uses only those below it:

- `analysis` is one audit, which computes each result table on request.
- `tables` has a function for each result table.
- `estimators` turns verdicts and labels into means and gaps. To follow a corrected gap, start at
  `estimators.gaps.measure_gap`, which takes two means from `estimators.prediction_powered`.
- `design` describes the outputs, their reference labels, and the labels' sampling weights.
- `stats` has general statistics that know nothing of judges. All intervals of means come from
  `stats.intervals`.

`sampling` stands beside these, and chooses which outputs to label.

Ratings run from 0 to 1 and higher is better (`judgekit.ratings`). So the estimators give the mean
rating, which is the valid share. The tables report its complement, the invalid *rate*.
"""
