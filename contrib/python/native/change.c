/* Changes as Python objects. */
#include "native.h"

void converter_clear(converter *self)
{
    Py_CLEAR(self->change_type);
    Py_CLEAR(self->table_of);
    Py_CLEAR(self->parsers);
    Py_CLEAR(self->time_of);
    Py_CLEAR(self->described);
    changelog_table_release(self->table);
    self->table = NULL;
}

PyObject *value_text(changelog_value value)
{
    char small[128];
    size_t size = changelog_value_text(value, small, sizeof(small));
    char *large = size < sizeof(small) ? NULL : PyMem_Malloc(size + 1);
    PyObject *text;

    if (large)
        changelog_value_text(value, large, size + 1);
    else if (size >= sizeof(small))
        return PyErr_NoMemory();
    text = PyUnicode_DecodeUTF8(large ? large : small, (Py_ssize_t)size, "backslashreplace");
    PyMem_Free(large);
    return text;
}

/* What Python's type cannot hold, such as a date of infinity, stays text. */
static PyObject *parsed_value(const converter *self, changelog_kind kind, changelog_value value)
{
    const int64_t day = INT64_C(86400000000);
    PyObject *parser =
        kind < PyTuple_Size(self->parsers) ? PyTuple_GetItem(self->parsers, kind) : Py_None;
    PyObject *text = value_text(value);
    PyObject *parsed;
    int64_t micros;
    int32_t zone;

    /* Python 3.14 would read 24:00 as 00:00. */
    if (!text || parser == Py_None ||
        (((kind == CHANGELOG_KIND_TIME && changelog_value_int64(value, &micros)) ||
          changelog_value_timetz(value, &micros, &zone)) &&
         micros == day))
        return text;
    parsed = PyObject_CallFunctionObjArgs(parser, text, NULL);
    if (!parsed && PyErr_ExceptionMatches(PyExc_ValueError)) {
        PyErr_Clear();
        return text;
    }
    Py_DECREF(text);
    return parsed;
}

static PyObject *value_object(const converter *self, changelog_kind kind, changelog_value value)
{
    const char *bytes;
    size_t size;
    int64_t integer;
    double real;
    bool truth;

    if (changelog_value_state(value) == CHANGELOG_NULL)
        return Py_NewRef(Py_None);
    if (changelog_value_bool(value, &truth))
        return PyBool_FromLong(truth);
    if (kind <= CHANGELOG_KIND_INT64 && changelog_value_int64(value, &integer))
        return PyLong_FromLongLong(integer);
    if (changelog_value_double(value, &real))
        return PyFloat_FromDouble(real);
    if ((kind == CHANGELOG_KIND_BYTEA || changelog_value_is_raw(value)) &&
        changelog_value_bytes(value, &bytes, &size))
        return PyBytes_FromStringAndSize(bytes, (Py_ssize_t)size);
    if (kind == CHANGELOG_KIND_TEXT && changelog_value_bytes(value, &bytes, &size))
        return PyUnicode_FromStringAndSize(bytes, (Py_ssize_t)size);
    return parsed_value(self, kind, value);
}

static PyObject *name_of(const converter *self, size_t column)
{
    return PyTuple_GetItem(PyTuple_GetItem(self->described, 1), (Py_ssize_t)column);
}

static PyObject *row_object(const converter *self, changelog_change change,
                            changelog_value (*get)(changelog_change, size_t))
{
    PyObject *row = PyDict_New();

    for (size_t i = 0; row && i < changelog_table_column_count(self->table); i++) {
        changelog_kind kind = changelog_column_kind(changelog_table_column(self->table, i));
        changelog_value value = get(change, i);
        PyObject *object;

        if (changelog_value_state(value) > CHANGELOG_NULL)
            continue;
        object = value_object(self, kind, value);
        if (!object || PyDict_SetItem(row, name_of(self, i), object) < 0)
            Py_CLEAR(row);
        Py_XDECREF(object);
    }
    return row;
}

static PyObject *changed_names(const converter *self, changelog_change change)
{
    PyObject *list = PyList_New(0);
    PyObject *names;

    for (size_t i = 0; list && i < changelog_table_column_count(self->table); i++)
        if (changelog_change_touches(change, i) && PyList_Append(list, name_of(self, i)) < 0)
            Py_CLEAR(list);
    names = list ? PyList_AsTuple(list) : NULL;
    Py_XDECREF(list);
    return names;
}

static PyObject *ddl_relation(const changelog_batch *batch, changelog_relation which)
{
    changelog_ddl_field schema =
        which == CHANGELOG_LEAF ? CHANGELOG_DDL_PARTITION_SCHEMA : CHANGELOG_DDL_SCHEMA;

    if (!changelog_batch_ddl(batch, schema + 1))
        return Py_NewRef(Py_None);
    return Py_BuildValue("INN", changelog_batch_ddl_id(batch, which),
                         text_object(changelog_batch_ddl(batch, schema)),
                         text_object(changelog_batch_ddl(batch, schema + 1)));
}

static PyObject *ddl_table(const converter *self, const changelog_batch *batch)
{
    const changelog_table *table = changelog_batch_ddl_table(batch);
    PyObject *described;
    PyObject *result;

    if (!table)
        return Py_NewRef(Py_None);
    described = PyObject_CallFunction(self->table_of, "N", description_bytes(table));
    result = described ? Py_XNewRef(PyTuple_GetItem(described, 0)) : NULL;
    Py_XDECREF(described);
    return result;
}

static PyObject *details(const converter *self, const changelog_batch *batch)
{
    switch (changelog_batch_op(batch)) {
    case CHANGELOG_TRUNCATE:
        return Py_BuildValue("{sN}", "reason", text_object(changelog_batch_truncate_reason(batch)));
    case CHANGELOG_MESSAGE:
        return Py_BuildValue(
            "{sNsN}", "prefix",
            value_object(self, CHANGELOG_KIND_TEXT, changelog_batch_message_prefix(batch)),
            "content",
            value_object(self, CHANGELOG_KIND_BYTEA, changelog_batch_message_content(batch)));
    case CHANGELOG_DDL:
        return Py_BuildValue(
            "{sNsNsNsNsN}", "action", text_object(changelog_batch_ddl(batch, CHANGELOG_DDL_ACTION)),
            "command", text_object(changelog_batch_ddl(batch, CHANGELOG_DDL_COMMAND)), "table",
            ddl_relation(batch, CHANGELOG_REPORTED), "partition",
            ddl_relation(batch, CHANGELOG_LEAF), "description", ddl_table(self, batch));
    default:
        return Py_NewRef(Py_None);
    }
}

static bool meet_table(converter *self, const changelog_table *table)
{
    PyObject *described;

    if (!table || table == self->table)
        return true;
    described = PyObject_CallFunction(self->table_of, "N", description_bytes(table));
    if (!described)
        return false;
    Py_XDECREF(self->described);
    self->described = described;
    changelog_table_release(self->table);
    self->table = changelog_table_retain(table);
    return true;
}

/* Stores `object` as the next field, and says whether to go on. */
static bool add(PyObject *fields, Py_ssize_t *count, PyObject *object)
{
    if (!object)
        return false;
    return PyTuple_SetItem(fields, (*count)++, object) == 0;
}

PyObject *change_object(converter *self, changelog_change change)
{
    const changelog_transaction *transaction = changelog_batch_transaction(change.batch);
    const changelog_table *table = changelog_change_table(change);
    changelog_op op = changelog_change_op(change);
    changelog_old_row old_row = changelog_batch_old_row(change.batch);
    bool has_after = op == CHANGELOG_INSERT || op == CHANGELOG_UPDATE || op == CHANGELOG_SNAPSHOT;
    PyObject *fields = meet_table(self, table) ? PyTuple_New(12) : NULL;
    PyObject *result = NULL;
    Py_ssize_t n = 0;
    int64_t time;

    if (fields && add(fields, &n, text_object(changelog_op_name(op))) &&
        add(fields, &n, PyLong_FromUnsignedLongLong(changelog_transaction_lsn(transaction))) &&
        add(fields, &n, PyLong_FromUnsignedLongLong(changelog_change_seq(change))) &&
        add(fields, &n, PyLong_FromUnsignedLong(changelog_transaction_xid(transaction))) &&
        add(fields, &n,
            changelog_transaction_time(transaction, &time)
                ? PyObject_CallFunction(self->time_of, "L", (long long)time)
                : Py_NewRef(Py_None)) &&
        add(fields, &n, text_object(changelog_transaction_context(transaction))) &&
        add(fields, &n, Py_XNewRef(table ? PyTuple_GetItem(self->described, 0) : Py_None)) &&
        add(fields, &n,
            old_row ? row_object(self, change, changelog_change_before) : Py_NewRef(Py_None)) &&
        add(fields, &n,
            has_after ? row_object(self, change, changelog_change_after) : Py_NewRef(Py_None)) &&
        add(fields, &n,
            op == CHANGELOG_UPDATE ? changed_names(self, change) : Py_NewRef(Py_None)) &&
        add(fields, &n, PyBool_FromLong(old_row == CHANGELOG_OLD_EXACT)) &&
        add(fields, &n, details(self, change.batch)))
        result = PyObject_CallObject(self->change_type, fields);
    Py_XDECREF(fields);
    return result;
}
