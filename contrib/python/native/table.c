/* Descriptions as tuples. */
#include "native.h"

PyObject *description_bytes(const changelog_table *table)
{
    size_t size;
    const char *bytes = changelog_table_bytes(table, &size);

    return PyBytes_FromStringAndSize(bytes, (Py_ssize_t)size);
}

int load_table(PyObject *bytes, void *table)
{
    changelog_error error;
    Py_ssize_t size;
    char *data;

    if (!bytes) {
        changelog_table_release(*(const changelog_table **)table);
        return 1;
    }
    if (PyBytes_AsStringAndSize(bytes, &data, &size) < 0)
        return 0;
    if (changelog_table_load(data, (size_t)size, table, &error) == CHANGELOG_OK)
        return Py_CLEANUP_SUPPORTED;
    raise_error(&error);
    return 0;
}

/* Steals `item`. On failure it clears `*tuple`. */
static void set_item(PyObject **tuple, size_t index, PyObject *item)
{
    if (!item || PyTuple_SetItem(*tuple, (Py_ssize_t)index, item) < 0)
        Py_CLEAR(*tuple);
}

static PyObject *fill_tuple(changelog_value fill)
{
    changelog_state state = changelog_value_state(fill);

    return Py_BuildValue("NN", PyBool_FromLong(state <= CHANGELOG_NULL),
                         state == CHANGELOG_VALUE ? value_text(fill) : Py_NewRef(Py_None));
}

static PyObject *relation_tuple(const changelog_table *table, changelog_relation which)
{
    return Py_BuildValue("INN", changelog_table_id(table, which),
                         text_object(changelog_table_schema(table, which)),
                         text_object(changelog_table_name(table, which)));
}

static PyObject *type_tuple(const changelog_column *column, changelog_type_level level)
{
    return Py_BuildValue("INi", changelog_column_type_oid(column, level),
                         text_object(changelog_column_type_name(column, level)),
                         changelog_column_type_modifier(column, level));
}

static PyObject *column_tuples(const changelog_table *table)
{
    size_t count = changelog_table_column_count(table);
    PyObject *columns = PyTuple_New((Py_ssize_t)count);

    for (size_t i = 0; columns && i < count; i++) {
        const changelog_column *column = changelog_table_column(table, i);

        set_item(&columns, i,
                 Py_BuildValue("iNIN(NNN)", changelog_column_id(column),
                               text_object(changelog_column_name(column)),
                               changelog_column_flags(column),
                               fill_tuple(changelog_column_fill(column)),
                               type_tuple(column, CHANGELOG_TYPE_DECLARED),
                               type_tuple(column, CHANGELOG_TYPE_BASE),
                               type_tuple(column, CHANGELOG_TYPE_ELEMENT)));
    }
    return columns;
}

static PyObject *key_tuple(const changelog_table *table,
                           const size_t *(*get)(const changelog_table *, size_t *))
{
    size_t count;
    const size_t *indexes = get(table, &count);
    PyObject *key = PyTuple_New((Py_ssize_t)count);

    for (size_t i = 0; key && i < count; i++)
        set_item(&key, i, PyLong_FromSize_t(indexes[i]));
    return key;
}

static PyObject *describe(PyObject *Py_UNUSED(module), PyObject *bytes)
{
    const changelog_table *table = NULL;
    PyObject *result;

    if (!load_table(bytes, (void *)&table))
        return NULL;
    result = Py_BuildValue(
        "(NNN)NCNNN", relation_tuple(table, CHANGELOG_REPORTED),
        relation_tuple(table, CHANGELOG_LEAF), relation_tuple(table, CHANGELOG_ROOT),
        PyBool_FromLong(changelog_table_is_partitioned(table)),
        (int)changelog_table_identity(table), column_tuples(table),
        key_tuple(table, changelog_table_key), key_tuple(table, changelog_table_primary_key));
    changelog_table_release(table);
    return result;
}

static PyObject *difference_tuples(const changelog_table *before, const changelog_table *after)
{
    size_t count = changelog_table_diff(before, after, NULL, 0);
    changelog_difference *found = PyMem_Calloc(count, sizeof(*found));
    PyObject *result = found ? PyTuple_New((Py_ssize_t)count) : PyErr_NoMemory();

    if (found)
        changelog_table_diff(before, after, found, count);
    for (size_t i = 0; found && result && i < count; i++)
        set_item(&result, i,
                 Py_BuildValue("iiiN", (int)found[i].kind,
                               found[i].before ? changelog_column_id(found[i].before) : 0,
                               found[i].after ? changelog_column_id(found[i].after) : 0,
                               fill_tuple(found[i].fill)));
    PyMem_Free(found);
    return result;
}

static PyObject *diff(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const changelog_table *before;
    const changelog_table *after;
    PyObject *result;

    if (!PyArg_ParseTuple(arguments, "O&O&", load_table, &before, load_table, &after))
        return NULL;
    result = difference_tuples(before, after);
    changelog_table_release(before);
    changelog_table_release(after);
    return result;
}

PyMethodDef table_methods[] = {
    {"describe", describe, METH_O, NULL},
    {"diff", diff, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};
