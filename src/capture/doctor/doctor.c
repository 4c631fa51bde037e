#include "capture/doctor/checks.h"

void finding(checkup *doctor, finding_part severity, const char *format, ...)
{
    CL_AUTO(cl_buffer) text = {0};
    va_list arguments;

    va_start(arguments, format);
    text_vformat(&text, format, arguments);
    va_end(arguments);
    doctor->findings[severity]++;
    doctor->report(severity, text_string(&text));
}

void finding_explain(const checkup *doctor, const char *text)
{
    doctor->report(FINDING_EXPLANATION, text);
}

void finding_fix(const checkup *doctor, const char *form, ...)
{
    CL_AUTO(cl_buffer) sql = {0};
    va_list arguments;

    va_start(arguments, form);
    for (; *form != '\0'; form++) {
        if (*form != '%') {
            text_add_char(&sql, *form);
            continue;
        }
        form++;
        if (*form == 'I')
            sql_add_name(&sql, va_arg(arguments, const char *), doctor->for_terminal);
        else
            text_add(&sql, va_arg(arguments, const char *));
    }
    va_end(arguments);
    doctor->report(FINDING_STATEMENT, text_string(&sql));
}

changelog_status finding_fix_setting(const checkup *doctor, const char *name, const char *value,
                                     changelog_error *error)
{
    session *db = doctor->about.from.db;
    AUTO_RESULT *setting = NULL;

    CL_TRY(server_query(db, &setting, error,
                        "SELECT source, context = 'postmaster' FROM pg_settings WHERE name = '%s'",
                        name));

    /* A setting that the role may not see is changed for that role, which disturbs no other. */
    const char *origin = PQntuples(setting) > 0 ? PQgetvalue(setting, 0, 0) : "user";
    if (strcmp(origin, "command line") == 0) {
        CL_AUTO(cl_buffer) text = {0};

        text_format(&text, "Set %s to %s on the server's command line, and restart it.", name,
                    value);
        finding_explain(doctor, text_string(&text));
    } else if (strstr("database user global", origin) != NULL) {
        finding_fix(doctor, "ALTER ROLE %I IN DATABASE %I SET %s = %s", doctor->role,
                    PQdb(db->connection), name, value);
    } else {
        finding_fix(doctor, "ALTER SYSTEM SET %s = %s", name, value);
        if (result_flag(setting, 0, 1))
            finding_explain(doctor, "Then restart the server.");
        else
            finding_fix(doctor, "SELECT pg_reload_conf()");
    }
    return CHANGELOG_OK;
}

/* On Amazon RDS and Aurora a role takes the place of the attribute. */
static changelog_status check_role(checkup *doctor, changelog_error *error)
{
    AUTO_RESULT *who = NULL;

    CL_TRY(server_query(doctor->about.from.db, &who, error,
                        "SELECT rolname, rolsuper, rolreplication OR pg_has_role(rds, 'USAGE'), "
                        "pg_is_in_recovery(), "
                        " rds IS NOT NULL FROM pg_roles, to_regrole('rds_replication') AS rds "
                        "WHERE rolname = current_user"));
    TEXT_COPY(doctor->role, PQgetvalue(who, 0, 0));
    doctor->superuser = result_flag(who, 0, 1);
    doctor->standby = result_flag(who, 0, 3);
    if (doctor->superuser || result_flag(who, 0, 2)) {
        finding(doctor, SEVERITY_OK, "role \"%s\" may replicate", doctor->role);
        return CHANGELOG_OK;
    }
    finding(doctor, SEVERITY_ERROR, "role \"%s\" may not replicate", doctor->role);
    finding_explain(doctor, "With this attribute it can read every change in the databases that it "
                            "can connect to, whatever its privileges on tables.");
    finding_fix(doctor,
                result_flag(who, 0, 4) ? "GRANT rds_replication TO %I"
                                       : "ALTER ROLE %I REPLICATION",
                doctor->role);
    return CHANGELOG_OK;
}

changelog_status doctor_examine(checkup *doctor, changelog_error *error)
{
    CL_TRY(subject_open(&doctor->about, error));
    CL_TRY(check_role(doctor, error));
    CL_TRY(check_settings(doctor, error));
    CL_TRY(check_plugin(doctor, error));
    CL_TRY(check_slots(doctor, error));
    check_tables(doctor);
    return check_repairs(doctor, error);
}
