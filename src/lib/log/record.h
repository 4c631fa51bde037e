/* What a log stores about itself: small checksummed records, each a frame that readers skip. */
#ifndef CL_RECORD_H
#define CL_RECORD_H

#include "format/pack.h"
#include "lib/log/folder.h"

/* Empties `out`; pack that many fields into it, then seal it. */
void cl_record_begin(cl_buffer *out, const char *type, size_t fields);
/* Points into `out`; empty when out of memory. */
cl_span cl_record_seal(cl_buffer *out);
/* As cl_folder_replace. */
changelog_status cl_record_store(cl_buffer *out, const cl_folder *folder, const char *name,
                                 bool or_overwrite, changelog_error *error);

/* A cursor at the fields of the record that `bytes` begin with. It may point into `arena`. */
cl_cursor cl_record_open(cl_span bytes, const char *type, size_t fields, cl_arena *arena);
/* CHANGELOG_OK, or the error for the cursor's fault. */
changelog_status cl_record_check(const cl_cursor *in, const cl_folder *folder, const char *name,
                                 const char *hint, changelog_error *error);

/* CHANGELOG_NO_TIME is stored as nil. */
void cl_pack_time(cl_buffer *out, int64_t time);
int64_t cl_read_time(cl_cursor *in);

#endif
