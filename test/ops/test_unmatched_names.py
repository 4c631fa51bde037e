"""A name in an option that matches no table gets a warning, with the nearest one."""

from support.programs import CHANGELOG, run

FLAGS = ["-o", "tables=orders, odrers, sales.*, Big*", "-o", "exclude-tables=pubic.secrets"]
WARNINGS = [
    "odrers in the option tables matches no table; the nearest is public.orders",
    "sales.* in the option tables matches no table",
    'Big* in the option tables matches no table; the nearest is public."Big"',
    "pubic.secrets in the option exclude-tables matches no table; the nearest is public.secrets",
]


def test_capture_and_doctor(db, site):
    db.sql('CREATE TABLE orders (); CREATE TABLE secrets (); CREATE TABLE "Big" ()')
    doctor = run(CHANGELOG, "doctor", *FLAGS, env=db.env).stdout
    capture = site.run("capture", "--slot", site.slot, "--once", *FLAGS).stderr
    for said in doctor, capture:
        assert said.count("matches no table") == len(WARNINGS)
        assert all(warning in said for warning in WARNINGS)
