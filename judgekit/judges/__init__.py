"""Ask judges about a study's outputs, read their replies strictly, and store the verdicts.

Start at `stage`, which has `plan`, `run` and `status`. From the top down:

    stage      What `Study` and the commands call
    comparing  `judgekit compare`
    sections   The report's sections on judges and probes
    outcome    The table and notes that a run or a forecast prints
    running    Sends each judge's requests by its route: threads, batches or local devices
    batches    Submits batches, finds them again after a crash, and collects them
    work       One judge's pending requests and totals in a run
    asking     Asks a hosted judge once, with pacing and retries
    hosted     The providers' APIs. A new one goes here.
    function   A user's Python function as a judge
    sets       Sets of verdicts, their content keys, and the requests that they need
    local/     The `transformers` and `nli` judges
    storage/   The SQL
    responses  Takes a provider's response or error apart
    prompts    Makes the prompt, from a rubric or the user's own file
    reading    Makes every verdict, from a text, a Python value or a probability
    words      Finds a user's own words or pattern in a reply
    levels     Finds a grade, or a choice between two outputs, in a reply
    probes     The edits that `--probes` makes
    rewriting  The probe `uniform`, whose edit is made by a model
    cost       Prices, and the limit on a run's cost
    records    `Case`, `JudgeReply` and `Verdict`

A judge under given settings makes a `VerdictSet`, which has a `Request` for each output, and two
for each pair. The request is sent as a `Case` and comes back as a `JudgeReply`, which holds a
`Verdict`. A verdict is made only in `reading`, and written only by `storage.requests`.

An SDK is imported only when a judge connects, and torch only when a model is loaded.
"""
