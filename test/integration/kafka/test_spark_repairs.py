"""The cases of formats/apply.md, as capture repairs them. Another file can have another worker."""

import pytest

from integration.kafka.spark_cases import play_case
from state.shared import CASES


@pytest.mark.parametrize("case", CASES)
def test_a_batch_at_each_check(db, pipeline, apply, target, capsys, case):
    play_case(db, pipeline, apply, target, capsys, case, repaired=True)
