import pytest

pytest.register_assert_rewrite("pgoutput.harness")

from repair.conftest import capture, new_capture, probe  # noqa: E402, F401


@pytest.fixture
def new_hosted(new_capture):  # noqa: F811
    """new_hosted(db, *flags) gives a Capture from pgoutput, as a role of a managed service."""

    def create(db, *flags, publications="everything"):
        name = f"{db.name}_hosted"
        if not db.sql("SELECT 1 FROM pg_roles WHERE rolname = %s", name):
            db.sql(f"CREATE ROLE {name} LOGIN REPLICATION IN ROLE pg_read_all_data")
            db.sql(f"ALTER ROLE {name} SET default_transaction_read_only = on")
        if publications == "everything" and not db.sql("TABLE pg_publication"):
            db.sql("CREATE PUBLICATION everything FOR ALL TABLES")
        options = ["-o", f"publications={publications}"]
        return new_capture(db, "-U", name, "--plugin", "pgoutput", *options, *flags)

    return create


@pytest.fixture
def hosted(db, new_hosted):
    return new_hosted(db)
