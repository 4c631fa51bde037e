"""The cases of formats/apply.md, with DDL changes from the triggers, and with gaps."""

import pytest

from integration.kafka.spark_cases import play_case
from state.shared import CASES


@pytest.mark.parametrize("case", CASES)
def test_a_batch_at_each_check(db, pipeline, apply, target, capsys, case):
    play_case(db, pipeline, apply, target, capsys, case, repaired=False)
