/* The plugin's lists of names. */
#include "native.h"

#include "common/selection.h"

static PyObject *raise_problem(const char *problem)
{
    PyObject *message = text_object(problem);

    if (message)
        PyErr_SetObject(PyExc_ValueError, message);
    Py_XDECREF(message);
    return NULL;
}

static PyObject *pattern_text(const cl_pattern *pattern)
{
    char text[CL_PROBLEM_SIZE];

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
    char problem[CL_PROBLEM_SIZE];
    cl_arena arena = {0};
    const cl_entry *list;
    const char *text;
    PyObject *result;

    if (!PyArg_ParseTuple(arguments, "s", &text))
        return NULL;
    if (cl_list_parse(text, CL_LIST_TABLES, &arena, &list, problem))
        result = entry_tuples(list);
    else
        result = raise_problem(problem);
    cl_arena_free(&arena);
    return result;
}

static PyObject *list_covers(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    char problem[CL_PROBLEM_SIZE];
    cl_relation relation = {0};
    cl_arena arena = {0};
    const cl_entry *list;
    const char *text;
    PyObject *result;

    if (!PyArg_ParseTuple(arguments, "sss", &text, &relation.schema, &relation.name))
        return NULL;
    if (cl_list_parse(text, CL_LIST_TABLES, &arena, &list, problem))
        result = PyBool_FromLong(cl_list_covers(list, (cl_lineage){&relation, 1}));
    else
        result = raise_problem(problem);
    cl_arena_free(&arena);
    return result;
}

PyMethodDef selection_methods[] = {
    {"list_entries", list_entries, METH_VARARGS, NULL},
    {"list_covers", list_covers, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};
