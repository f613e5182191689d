"""Read users' tables, as people really save them, into checked records.

Start at `inputs.read_inputs`, which reads all the tables of an audit. From the top down:

    importing/    The import stage of a study. Start at its `stage`.
    snapshot      A study's stored tables, read as the inputs of an audit
    logs/         The logs of evaluation tools. A new log format goes here.
    tasks/        The questions to generate from. A new task format goes in its `formats`.
    label_studio  Label Studio's annotations and exports
    inputs        Reads the tables of an audit, and checks them against each other
    one_table     Takes apart one table that holds outputs, verdicts and labels
    pairs         Reads a table of pairs, and joins the two orders in which a judge saw each
    texts         Abridges the texts of a large table, and finds duplicate outputs
    parsing       Turns each kind of table into typed columns
    ratings       Reads judges' and people's ratings on a `Scale`
    values        Parses one column of names, labels or numbers
    ids           Mends ids, and checks that rows are unique
    sources       Opens a DataFrame or a file. It reads CSV, and leaves other formats to
                  `jsonfiles`, `sheets` and `parquet`, which load only when needed.
    table         `RawTable`: the cells as they were read, each with its row in the file
    schema        Finds our columns among a file's headers
"""

from judgekit.io.inputs import read_inputs
from judgekit.io.sources import TableLike

__all__ = ["TableLike", "read_inputs"]
