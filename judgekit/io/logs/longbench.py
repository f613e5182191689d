"""LongBench's predictions. Their `length` is the context's, so it is not taken for the output's."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from judgekit.errors import InputError
from judgekit.files.opening import UserFile
from judgekit.io.logs import common
from judgekit.io.logs.common import LogRecord, text_of

ROW_WORD = "line"
# LongBench names each file after its task. A file with another name gives no task.
_TASKS = """narrativeqa qasper multifieldqa_en multifieldqa_zh hotpotqa 2wikimqa musique dureader
    gov_report qmsum multi_news vcsum trec triviaqa samsum lsht passage_count passage_retrieval_en
    passage_retrieval_zh lcc repobench-p"""
# In these tasks LongBench scores only the first line, as models go on to invent more examples.
_FEW_SHOT = ("trec", "triviaqa", "samsum", "lsht")
_KEPT = ("id", "method", "model", "task", "question_id", "seed", "answer_correct")


def detect(file: UserFile, first: dict[str, Any]) -> bool:
    is_version_2 = {"_id", "choice_A", "response", "answer"} <= first.keys()
    return is_version_2 or (
        {"pred", "answers"} <= first.keys()
        and ("all_classes" in first or ("length" in first and "id" not in first))
    )


def read(file: UserFile) -> Iterator[LogRecord]:
    name, repeats = file.path.name.split(".")[0], Counter[str]()
    task = {"task": name} if name in _TASKS.split() else {}
    for line, row in common.json_records(file):
        output: dict[str, object]
        if "choice_A" in row:
            options = (row.get(f"choice_{letter}") for letter in "ABCD")
            output = {"question": common.with_options(text_of(row.get("question")), options)}
            reply = common.with_thought(
                text_of(row.get("response_cot")), text_of(row.get("response"))
            )
            output |= {"output": reply, "reference_answer": text_of(row.get("answer"))}
        elif isinstance(row.get("pred"), str):
            reply = text_of(row["pred"])
            if name in _FEW_SHOT:
                reply = reply.lstrip("\n").partition("\n")[0]
            output = {"output": reply, "question": text_of(row.get("input"))}
            output["reference_answer"] = common.reference(row.get("answers"))
        else:
            where = f"{file}, {common.json_row_word(file)} {line}"
            raise InputError(f"{where}: there is no text under 'pred'.")
        # Runs on several GPUs write their lines in any order.
        known_by = row.get("_id") or common.question_id(row.get("answers"), row.get("length"))
        output["question_id"] = common.numbered(text_of(known_by), repeats)
        yield LogRecord(line, task | output | {key: row[key] for key in _KEPT if key in row}, [])
