/* pg_changelog._native, which _native.pyi describes. It uses only CPython's stable ABI. */
#ifndef NATIVE_H
#define NATIVE_H

#define Py_LIMITED_API 0x030B0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "changelog.h"

/* What makes Python objects of one reader's changes. */
typedef struct converter {
    PyObject *change_type;
    PyObject *table_of; /* from a description's bytes to its Table and the columns' names */
    PyObject *parsers;  /* by changelog_kind: from text to an object, or None */
    PyObject *time_of;  /* from a commit time to a datetime */
    const changelog_table *table;
    PyObject *described; /* what table_of gave for `table` */
} converter;

/* What a reader's capsule holds. */
typedef struct reader_state {
    changelog_reader *reader; /* NULL once closed */
    changelog_subscriber *subscriber;
    changelog_exporter *exporter;
    converter converter;
    bool busy; /* a call is under way, on this thread or one that let go of the GIL */
    bool iterated;
    bool in_transaction;
    uint64_t position;
    PyObject *handler; /* borrowed while the exporter reads */
    PyObject *names;   /* keeps the latest plan's names alive */
    const char **name_texts;
} reader_state;

/* Each raises, and returns NULL. */
PyObject *raise_error(const changelog_error *error);
PyObject *raise_usage(const char *message);
/* Bytes that are not UTF-8 become \xNN. None for NULL. */
PyObject *text_object(const char *text);
PyObject *value_text(changelog_value value);
PyObject *description_bytes(const changelog_table *table);
/* A converter for PyArg_ParseTuple's O&, from bytes to a description to release. */
int load_table(PyObject *bytes, void *table);

/* Marks the reader busy until reader_leave, which passes `result` through. */
reader_state *reader_enter(PyObject *capsule);
PyObject *reader_leave(reader_state *self, PyObject *result);

changelog_status reader_advance(reader_state *self, changelog_change *change,
                                changelog_error *error);

PyObject *change_object(converter *self, changelog_change change);
void converter_clear(converter *self);

extern PyMethodDef reader_methods[];
extern PyMethodDef table_methods[];
extern PyMethodDef arrow_methods[];
extern PyMethodDef record_methods[];
extern PyMethodDef parser_methods[];

#endif
