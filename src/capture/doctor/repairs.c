/* The tables that capture has yet to repair, or has to repair again and again. */
#include "capture/doctor/checks.h"
#include "capture/repair/report.h"

changelog_status check_repairs(checkup *doctor, changelog_error *error)
{
    CL_AUTO(repair_report) report = {0};
    changelog_error words;

    if (doctor->about.log == NULL)
        return CHANGELOG_OK;
    CL_TRY(repair_report_read(&report, doctor->about.path, error));
    for (size_t i = 0; i < report.count; i++) {
        repair_item_explain(&report.items[i], doctor->about.state.repair_off, &words);
        finding(doctor, SEVERITY_WARNING, "%s", words.message);
        finding_explain(doctor, words.hint);
    }
    return CHANGELOG_OK;
}
