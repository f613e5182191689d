"""judgekit import perturbed, retrieval and relevance"""

import judgekit
from judgekit.cli.importing import File, Replace, app, tell
from judgekit.cli.options import HERE, AsJson, Columns, Encoding, StudyFolder, pairs


def _add_command(table: str, noun: str, columns: str) -> None:
    @app.command(name=table, help=f"A table of {columns}.")
    def command(
        file: File,
        study: StudyFolder = HERE,
        column: Columns = None,
        replace: Replace = False,
        encoding: Encoding = None,
        as_json: AsJson = False,
    ) -> None:
        verb = getattr(judgekit.Study(study), f"import_{table}")
        done = verb(file, columns=pairs("--column", column), replace=replace, encoding=encoding)
        tell(noun, done, as_json)


_add_command("perturbed", "Runs", "id, method, question_id, position, unchanged and adopted")
_add_command("retrieval", "Ranked lists", "method, question_id, passage_id and rank")
_add_command("relevance", "Relevance", "question_id, passage_id and relevance")
