"""A sheet's labels count only while its ids stand beside their texts."""

import pytest

import judgekit
from tests.labeling.helpers import current, drawn_study, outputs
from tests.labeling.test_sheets import sheet_of

# Each text, and what comes back from some spreadsheet.
SAVED = {
    "Two  lines\nof text. ": "Two lines\r\nof text.",
    "=1+1": "2",
    "- a list\n- of steps": "#NAME?",
    "007": "7",
    "7": "7.0",
    "50%": "0.5",
    "1/2": "02-Jan",
    "2024-03-09": "2024-03-09 00:00:00",
    "1,200": "1200",
    "true": "WAHR",
    "123456789012345678": "1.23457E+17",
    "café \N{MINUS SIGN}3 π": "caf\N{REPLACEMENT CHARACTER} -3 ?",
    "é and more": "Ã© and more",
    "'tis so": "tis so",
    "long " * 200: "long " * 51,
    "a\r\nb": "a_x000D_\nb",
    "cleared": "",
}


@pytest.fixture
def study(tmp_path):
    table = outputs(8)
    return drawn_study(tmp_path / "study", table=table.assign(output=table.output.str[19:]))


@pytest.mark.parametrize("name", ["queue.csv", "queue.xlsx"])
@pytest.mark.parametrize("column", ["id", "output", "question", "reference_answer"])
def test_one_column_sorted_alone_is_refused(study, tmp_path, column, name):
    sheet = sheet_of(study, name).assign(annotator="ann", label="valid")
    mixed = sheet.assign(**{column: sorted(sheet[column])})
    (mixed.to_csv if name.endswith("csv") else mixed.to_excel)(tmp_path / name, index=False)
    with pytest.raises(judgekit.InputError, match=rf"{name}.*row \d: .*sorted"):
        study.import_human(tmp_path / name)
    assert current(study) == []
    assert study.import_human(sheet.sort_values(column)).added == 8


def test_rows_that_are_not_filled_in_are_checked_too(study):
    sheet = sheet_of(study).assign(annotator="ann")
    sheet.loc[0, "label"], sheet.loc[5, "output"] = "valid", "Case 9. It is 10."
    with pytest.raises(judgekit.InputError, match="row 5: output 'Case 9"):
        study.import_human(sheet)


def test_what_spreadsheets_do_to_texts_is_allowed_for(tmp_path):
    study = drawn_study(tmp_path / "study", table=outputs(len(SAVED)).assign(output=list(SAVED)))
    sheet = sheet_of(study).assign(annotator="ann", label="valid")
    case = sheet["reference_answer"].astype(int) - 1
    sheet["output"] = [list(SAVED.values())[at] for at in case]
    assert study.import_human(sheet[["id", "annotator", "label", "output"]]).added == len(SAVED)


@pytest.mark.parametrize(
    "texts",
    [["-5", "5"], ["x > 1", "x < 1"], ["是的", "不是"], ["a" * 16_000 + end for end in "12"]],
)
def test_texts_that_differ_little_are_told_apart(tmp_path, texts):
    study = drawn_study(tmp_path / "study", table=outputs(2).assign(output=texts))
    sheet = sheet_of(study).assign(annotator="ann", label="valid").filter(regex="id|label|^out|ann")
    with pytest.raises(judgekit.InputError, match="sorted"):
        study.import_human(sheet.assign(id=sheet.id[::-1].array))


def test_a_users_own_table_is_refused_only_for_another_rows_text(study):
    table = outputs(8).assign(annotator="ann", label=1)
    table["output"] = table.output.str[19:]
    with pytest.raises(judgekit.InputError, match="sorted"):
        study.import_human(table.assign(id=table.id[::-1].array))
    assert study.import_human(table.assign(output="A summary of it.")).added == 8
