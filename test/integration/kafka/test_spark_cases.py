"""The cases of formats/apply.md, with DDL changes from the triggers, and with gaps."""

import pytest

from integration.kafka.spark_cases import half_of_cases, play_case


@pytest.mark.parametrize("case", half_of_cases(0))
def test_a_batch_at_each_check(db, pipeline, apply, target, capsys, case):
    play_case(db, pipeline, apply, target, capsys, case, repaired=False)
