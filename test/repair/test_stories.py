"""Each file in stories/ ends with copies that equal the source, with no help.

`-- @sync` is a pause in which capture and the lake catch up, and `-- @capture` gives capture flags.
"""

import re
from pathlib import Path

import pytest

from repair.harness import assert_copies_equal_source, lake_of

STORIES = sorted(Path(__file__).with_name("stories").glob("*.sql"))


@pytest.mark.parametrize("triggers", [False, True], ids=["watched", "triggers"])
@pytest.mark.parametrize("story", STORIES, ids=lambda path: path.stem)
def test_story(db, capture, new_capture, story, triggers):
    text = story.read_text()
    capture.flags += " ".join(re.findall(r"^-- @capture (.*)$", text, re.M)).split()
    if triggers:
        db.sql("CREATE EXTENSION pg_changelog; SELECT pg_changelog_enable_ddl()")
    for part in re.split(r"^-- @sync$", text, flags=re.M):
        db.psql(part)
        capture.once()
        lake_of(capture).run("sync", "--once")
    assert assert_copies_equal_source(capture, new_capture)
