"""The appendix's tables, under their headings."""

from dataclasses import replace

from judgekit.report.display import DisplayTable
from judgekit.report.scorecard import scorecard
from judgekit.report.sections.agreement import kappa_panels
from judgekit.report.sections.bias import bias_panels
from judgekit.report.sections.claims import claims_table
from judgekit.report.sections.rates import gaps_table, rates_table
from judgekit.report.sections.sensitivity import sensitivity_table
from judgekit.report.tables import Tables


def appendix_tables(tables: Tables) -> dict[str, list[DisplayTable]]:
    about = tables.about
    found = {"Judges and claims": [scorecard(tables), claims_table(tables)]}
    found["Rates"] = [rates_table(tables)]
    if about["n_labelled"]:
        by = f"by method and length in {about['length_unit']}, with 95% intervals."
        counts = "Under each are the false alarms : misses, of how many labels."
        found["Kappa in each bucket"] = [
            replace(one, caption=f"Kappa of {one.caption}, {by}")
            for one in kappa_panels(tables).tables
        ]
        found["Bias in each bucket"] = [
            replace(one, caption=f"Points by which {one.caption} is stricter, {by} {counts}")
            for one in bias_panels(tables).tables
        ]
    if about["has_gaps"]:
        found["Gaps"] = [gaps_table(tables, controlled) for controlled in (False, True)]
        if tables.methods_whose_matched_gap_differs():
            found["Gaps"].append(gaps_table(tables, False, matched=True))
        found["Sensitivity"] = [sensitivity_table(tables)]
    return found
