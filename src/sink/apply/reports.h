/* What apply tells of its work: on a terminal, in warnings, and in the files that status reads. */
#ifndef APPLY_REPORTS_H
#define APPLY_REPORTS_H

#include "sink/apply/apply.h"

/* After a commit, and before the entries are untouched. */
void report_commit(apply_sink *apply);
/* After each refresh of the stream tables that has been committed. */
void report_views(apply_sink *apply, const health *broken);
/* Both do nothing unless it is due, or `now`. */
void report_counts(apply_sink *apply, bool now);
void report_progress(apply_sink *apply);
void report_end(apply_sink *apply);

#endif
