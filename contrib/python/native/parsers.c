/* The parsers of src/common: lists of names, durations and points in a stream. */
#include "native.h"

#include "common/duration.h"
#include "common/point.h"
#include "common/selection.h"

static PyObject *raise_value_error(const changelog_error *error)
{
    PyObject *message = text_object(error->message);

    if (message)
        PyErr_SetObject(PyExc_ValueError, message);
    Py_XDECREF(message);
    return NULL;
}

static PyObject *pattern_text(const cl_pattern *pattern)
{
    char text[CL_SPELLED_SIZE];

    return text_object(pattern ? cl_pattern_spell(pattern, text) : NULL);
}

static PyObject *entry_tuples(const cl_entry *entry)
{
    PyObject *entries = PyList_New(0);

    for (; entries && entry; entry = entry->next) {
        bool wild = entry->table->wild || (entry->schema && entry->schema->wild);
        PyObject *item =
            Py_BuildValue("NNNN", text_object(entry->spelled), pattern_text(entry->schema),
                          pattern_text(entry->table), PyBool_FromLong(wild));

        if (!item || PyList_Append(entries, item) < 0)
            Py_CLEAR(entries);
        Py_XDECREF(item);
    }
    return entries;
}

static PyObject *list_entries(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    CL_AUTO(cl_arena) arena = {0};
    changelog_error error;
    const cl_entry *list;
    const char *text;

    if (!PyArg_ParseTuple(arguments, "s", &text))
        return NULL;
    if (cl_list_parse(text, CL_LIST_TABLES, &arena, &list, &error) != CHANGELOG_OK)
        return raise_value_error(&error);
    return entry_tuples(list);
}

static PyObject *list_covers(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    CL_AUTO(cl_arena) arena = {0};
    cl_relation relation = {0};
    changelog_error error;
    const cl_entry *list;
    const char *text;

    if (!PyArg_ParseTuple(arguments, "sss", &text, &relation.schema, &relation.name))
        return NULL;
    if (cl_list_parse(text, CL_LIST_TABLES, &arena, &list, &error) != CHANGELOG_OK)
        return raise_value_error(&error);
    return PyBool_FromLong(cl_list_covers(list, (cl_lineage){&relation, 1}));
}

static PyObject *parse_duration(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    changelog_error error;
    const char *text;
    int64_t micros;

    if (!PyArg_ParseTuple(arguments, "s", &text))
        return NULL;
    if (cl_duration_parse(text, &micros, &error) != CHANGELOG_OK)
        return raise_value_error(&error);
    return PyLong_FromLongLong(micros);
}

static PyObject *parse_point(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    changelog_error error;
    const char *text;
    cl_point point;

    if (!PyArg_ParseTuple(arguments, "s", &text))
        return NULL;
    if (cl_point_parse(text, &point, &error) != CHANGELOG_OK)
        return raise_value_error(&error);
    if (point.kind == CL_POINT_POSITION)
        return Py_BuildValue("KK", (unsigned long long)point.lsn, (unsigned long long)point.seq);
    return point.kind == CL_POINT_TIME ? PyLong_FromLongLong(point.micros) : Py_NewRef(Py_None);
}

PyMethodDef parser_methods[] = {
    {"list_entries", list_entries, METH_VARARGS, NULL},
    {"list_covers", list_covers, METH_VARARGS, NULL},
    {"parse_duration", parse_duration, METH_VARARGS, NULL},
    {"parse_point", parse_point, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};
