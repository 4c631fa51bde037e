"""scripts/scratch-server leaves nothing behind, and keeps away from what is not its own."""

from pathlib import Path

import psycopg2
import pytest

from support.programs import clean_environment, run
from support.server import SCRIPT


def test_run_passes_on_the_status_and_removes_the_server():
    script = 'psql -XAtc "SHOW listen_addresses"; echo "$SCRATCH_SERVER"; exit 7'
    addresses, folder = run(SCRIPT, "run", "sh", "-c", script, status=7).stdout.split()
    assert addresses == "127.0.0.1"
    assert not Path(folder).exists()


def test_run_ignores_the_users_own_server(db):
    env = {**db.env, "PGHOSTADDR": "127.0.0.1", "PGOPTIONS": "-c work_mem=77MB"}
    query = "SELECT current_setting('port'), current_setting('work_mem')"
    port, work_mem = run(SCRIPT, "run", "psql", "-XAtF ", "-c", query, env=env).stdout.split()
    assert int(port) != db.server.port
    assert work_mem != "77MB"


@pytest.mark.parametrize("action", ["start", "remove"])
def test_a_folder_with_other_files_is_left_alone(tmp_path, action):
    (tmp_path / "precious").touch()
    assert str(tmp_path) in run(SCRIPT, action, tmp_path, status=1).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["precious"]


def test_a_missing_plugin_names_the_way_out(tmp_path):
    env = {**clean_environment(), "BUILD": str(tmp_path), "PLUGIN_BUILD": ""}
    assert "run make" in run(SCRIPT, "run", "true", env=env, status=1).stderr


def test_the_superuser_needs_the_password(db):
    with pytest.raises(psycopg2.OperationalError, match="password authentication failed"):
        db.connect(password="wrong")
