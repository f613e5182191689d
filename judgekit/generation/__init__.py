"""Generate a study's outputs with a local model, under the full cache and compressed ones.

Start at `stage`, which has `plan`, `run` and `status`. From the top down:

    stage            What `Study` and the commands call
    shards           `generate --shard` and `import shard`
    imported_traces  `import traces`
    check/           `generate --check`
    running          Sends jobs to workers, and grades and stores what comes back
    progress         Says how far a run has come, and how long it has left
    server           Has an OpenAI-compatible server write the traces
    scheduling       Makes the jobs, each when its inputs are ready
    planning         Compares what study.toml asks for with what the study has
    setup            All that study.toml asks for, and the content key of each piece
    tasks            The tasks' prompts and questions
    conditions       What each entry of `methods` means
    perturbation     Plants a wrong answer in a trace
    engine/          Runs jobs on a loaded model
    jobs             The job, and the values in it
    methods/         The compression methods. A new one goes here.
    workers/         Runs any jobs in this process, or on Ray

A study asks for an output of each `Instance` (a question under a seed) under each `Condition` (an
entry of `methods`). A `Job` makes an instance's trace, or its outputs under many conditions at
once. It goes to a worker, comes back with its results, and is stored as a `JobRecord`.

torch is imported only when a model is loaded, and Ray only when it is needed.
"""
