"""The inference engine. It runs jobs on one loaded model, and knows nothing of studies.

A job is laid out as one prefill, from which a row for each method goes on to write tokens. The rows
of many jobs share a batch (continuous batching) and a paged cache. From the top down:

    model        The loaded model, and the worker that takes jobs and returns them finished
    protocols    Lays a job out as a prefill and rows: trace, replay, RAG or end to end
    batch        Decides which rows run, within the memory that there is
    passes       The two forward passes: a prefill, and a decoding step with its sampling
    compression  Applies a method to a row's cache, once or as its trace grows
    cache        The paged keys and values of all rows
    rows         The state of a prefill and its rows
    network      Runs a transformers model with our own attention
    kernels      The attention kernels, and a CPU's packed linear layers
    loading      Loads a model, or says why it cannot be used
    hardware     The devices, the type that suits them, and their slow paths
    chat         The chat template and the tokenizer
    memory       What a device has free, and the sizes that suit it
    versions     The engine's part in content keys

Only `versions` may be imported without the `generate` extra.
"""
