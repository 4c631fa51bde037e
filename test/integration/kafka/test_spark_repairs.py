"""The cases of formats/apply.md, as capture repairs them. Another file can have another worker."""

import pytest

from integration.kafka.spark_cases import half_of_cases, play_case


@pytest.mark.parametrize("case", half_of_cases(1))
def test_a_batch_at_each_check(db, pipeline, apply, target, capsys, case):
    play_case(db, pipeline, apply, target, capsys, case, repaired=True)
