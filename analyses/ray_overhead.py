"""What does Ray cost, beside running the same jobs in one process?

A job is a greedy continuation by a real model, on one thread. Ray gets one worker too, so the
difference is overhead and not parallelism. Jobs that do nothing show the cost of the round trip.
"""

import argparse
import os
import time
from functools import partial
from importlib import import_module

import pandas as pd

from analyses.common import in_new_process, print_markdown
from judgekit.config.sections import ScaleConfig
from judgekit.generation.workers import run_jobs


def load_model(name):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForCausalLM.from_pretrained(name, dtype="float32")

    def work(number, report):
        if number is None:
            return None
        inputs = tokenizer(f"A shelf holds {number} books. Then", return_tensors="pt")
        return model.generate(**inputs, max_new_tokens=8, min_new_tokens=8)[0].tolist()

    return work


def timed(load, count, scale, began):
    jobs, times, results = [*range(count + 1), *[None] * 1000], [], []
    for _, result in run_jobs(load, jobs, scale):
        times.append(time.perf_counter())
        results.append(result)
    seconds = {
        "until the first result (s)": times[0] - began,
        "each model job (ms)": 1000 * (times[count] - times[0]) / count,
        "each empty job (ms)": 1000 * (times[-1] - times[count]) / (len(jobs) - count - 1),
    }
    return seconds, results


def alone(load, count):
    return timed(load, count, ScaleConfig(workers=1, gpus_per_worker=0), time.perf_counter())


def on_ray(load, count):
    began = time.perf_counter()
    import ray

    from judgekit.generation.workers.connection import private_ray

    # One local worker would run in this process, so start a Ray and give its address.
    with private_ray(), ray.init("local", num_cpus=1, num_gpus=0, logging_level="error") as started:
        return timed(load, count, ScaleConfig(address=started.address_info["gcs_address"]), began)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--jobs", type=int, default=60)
    args = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    # Under its own name, since a worker's __main__ is another module.
    load = partial(import_module(__spec__.name).load_model, args.model)
    here, expected = in_new_process(alone, load, args.jobs)
    there, results = in_new_process(on_ray, load, args.jobs)
    table = pd.DataFrame({"one process": here, "Ray": there})
    table["difference"] = table["Ray"] - table["one process"]
    print_markdown(table.round(3).reset_index(names=""))
    ratio = there["each model job (ms)"] / here["each model job (ms)"]
    print(f"A model job takes {ratio:.3f} times as long. Same tokens: {results == expected}.")


if __name__ == "__main__":
    main()
