"""The verdict on two profiles, under a history that a test makes up."""

from driftgauge import verdicts
from driftgauge.signals.table_survey import survey_tables


def judge(reference, current, options, history):
    [surveyed] = survey_tables(reference, [current], options)
    return verdicts.judge(surveyed, options, history)
