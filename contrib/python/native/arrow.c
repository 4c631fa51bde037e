/* The exporter, and the capsules of Arrow's PyCapsule interface. */
#include "native.h"

#include <stdlib.h>

#define RECORDS "pg_changelog.records"

/* Defines a function that makes an empty capsule, and the destructor that the interface asks for.
 */
#define ARROW_CAPSULE(type, name)                                                                  \
    static void destroy_##name(PyObject *capsule)                                                  \
    {                                                                                              \
        struct type *held = PyCapsule_GetPointer(capsule, #name);                                  \
                                                                                                   \
        if (held->release)                                                                         \
            held->release(held);                                                                   \
        free(held);                                                                                \
    }                                                                                              \
                                                                                                   \
    static PyObject *new_##name(struct type **held)                                                \
    {                                                                                              \
        PyObject *capsule;                                                                         \
                                                                                                   \
        *held = calloc(1, sizeof(**held));                                                         \
        capsule = *held ? PyCapsule_New(*held, #name, destroy_##name) : PyErr_NoMemory();          \
        if (!capsule)                                                                              \
            free(*held);                                                                           \
        return capsule;                                                                            \
    }

ARROW_CAPSULE(ArrowSchema, arrow_schema)
ARROW_CAPSULE(ArrowArray, arrow_array)
ARROW_CAPSULE(ArrowArrayStream, arrow_array_stream)

static PyObject *unless_failed(PyObject *capsule, changelog_status status,
                               const changelog_error *error)
{
    if (status == CHANGELOG_OK)
        return capsule;
    Py_DECREF(capsule);
    return raise_error(error);
}

static PyObject *records_schema(PyObject *Py_UNUSED(module), PyObject *held)
{
    const changelog_records *records = PyCapsule_GetPointer(held, RECORDS);
    struct ArrowSchema *schema;
    PyObject *capsule = records ? new_arrow_schema(&schema) : NULL;
    changelog_error error;

    if (!capsule)
        return NULL;
    return unless_failed(capsule, changelog_records_schema(records, schema, &error), &error);
}

static PyObject *records_array(PyObject *Py_UNUSED(module), PyObject *held)
{
    const changelog_records *records = PyCapsule_GetPointer(held, RECORDS);
    struct ArrowArray *array;
    PyObject *capsule = records ? new_arrow_array(&array) : NULL;
    changelog_error error;

    if (!capsule)
        return NULL;
    return unless_failed(capsule, changelog_records_array(records, array, &error), &error);
}

static void destroy_records(PyObject *capsule)
{
    changelog_records_release(PyCapsule_GetPointer(capsule, RECORDS));
}

/* Takes over the records. */
static PyObject *records_tuple(const changelog_records *records)
{
    PyObject *capsule = PyCapsule_New((void *)records, RECORDS, destroy_records);

    if (!capsule) {
        changelog_records_release(records);
        return NULL;
    }
    return Py_BuildValue(
        "NKKKnnN", description_bytes(records->table), (unsigned long long)records->first_lsn,
        (unsigned long long)records->first_seq, (unsigned long long)records->last_lsn,
        (Py_ssize_t)records->rows, (Py_ssize_t)records->bytes, capsule);
}

/* Reads (flags, after, names). The plan's names point into `given` and `*texts`. */
static bool read_plan(PyObject *given, const changelog_table *table, changelog_plan *plan,
                      const char ***texts)
{
    size_t count = changelog_table_column_count(table);
    unsigned long long after;
    PyObject *names;

    if (!PyArg_ParseTuple(given, "IKO", &plan->flags, &after, &names))
        return false;
    plan->after = after;
    if (names == Py_None)
        return true;
    PyMem_Free((void *)*texts);
    plan->names = *texts = (const char **)PyMem_Calloc(count, sizeof(char *));
    if (!*texts)
        return PyErr_NoMemory() != NULL;
    for (size_t i = 0; i < count; i++) {
        PyObject *name = PyTuple_GetItem(names, (Py_ssize_t)i);

        if (!name || !PyArg_Parse(name, "s", &(*texts)[i]))
            return false;
    }
    return true;
}

static PyObject *fills(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const changelog_records *records;
    const changelog_table *table;
    changelog_plan plan = {0};
    const char **texts = NULL;
    PyObject *result = NULL;
    changelog_error error;
    PyObject *given;

    if (!PyArg_ParseTuple(arguments, "O!O&", &PyTuple_Type, &given, load_table, &table))
        return NULL;
    if (read_plan(given, table, &plan, &texts))
        result = changelog_table_fills(table, &plan, &records, &error) == CHANGELOG_OK
                     ? records_tuple(records)
                     : raise_error(&error);
    PyMem_Free((void *)texts);
    changelog_table_release(table);
    return result;
}

static bool call_handler(reader_state *self, changelog_change change, changelog_plan *plan)
{
    const changelog_table *table = changelog_change_table(change);
    uint64_t lsn = changelog_transaction_lsn(changelog_batch_transaction(change.batch));
    PyObject *result;

    if (plan)
        result = PyObject_CallMethod(self->handler, "plan", "NKK", description_bytes(table),
                                     (unsigned long long)lsn,
                                     (unsigned long long)changelog_change_seq(change));
    else
        result = PyObject_CallMethod(self->handler, "event", "(N)",
                                     change_object(&self->converter, change));
    Py_XDECREF(self->names);
    self->names = result;
    return result && (!plan || read_plan(result, table, plan, &self->name_texts));
}

static bool handle(void *context, changelog_change change, changelog_plan *plan)
{
    PyGILState_STATE state;
    bool go_on;

    if (changelog_change_op(change) == CHANGELOG_MESSAGE)
        return true;
    state = PyGILState_Ensure();
    go_on = call_handler(context, change, plan);
    PyGILState_Release(state);
    return go_on;
}

static PyObject *take_all(changelog_exporter *exporter)
{
    PyObject *list = PyList_New(0);

    while (list) {
        const changelog_records *records = changelog_exporter_take(exporter);

        if (!records)
            break;

        PyObject *item = records_tuple(records);
        if (!item || PyList_Append(list, item) < 0)
            Py_CLEAR(list);
        Py_XDECREF(item);
    }
    return list;
}

static PyObject *read_records(reader_state *self, size_t max_bytes)
{
    changelog_status status;
    changelog_error error;
    PyThreadState *thread;
    uint64_t position;
    bool whole;

    if (self->iterated)
        return raise_usage("a reader that has been iterated over cannot be exported");
    if (!self->exporter &&
        !(self->exporter = changelog_exporter_new(self->reader, 0, handle, self)))
        return PyErr_NoMemory();
    thread = PyEval_SaveThread();
    status = changelog_exporter_read(self->exporter, max_bytes, &error);
    PyEval_RestoreThread(thread);
    if (status < 0)
        return PyErr_Occurred() ? NULL : raise_error(&error);
    position = changelog_exporter_position(self->exporter, &whole);
    if (position > self->position)
        self->position = position;
    return Py_BuildValue("NNN", take_all(self->exporter), PyBool_FromLong(whole),
                         PyBool_FromLong(status != CHANGELOG_OK));
}

static PyObject *export_chunk(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    Py_ssize_t max_bytes;
    PyObject *handler;
    PyObject *capsule;
    reader_state *self;

    if (!PyArg_ParseTuple(arguments, "nOO", &max_bytes, &handler, &capsule) ||
        !(self = reader_enter(capsule)))
        return NULL;
    self->handler = handler;
    return reader_leave(self, read_records(self, max_bytes < 0 ? 0 : (size_t)max_bytes));
}

static PyObject *stream_of(reader_state *self, unsigned flags)
{
    changelog_reader *reader = self->reader;
    struct ArrowArrayStream *stream;
    PyObject *capsule;
    changelog_status status;
    changelog_error error;
    PyThreadState *thread;

    if (self->iterated || self->exporter)
        return raise_usage("a reader that has been read from cannot become a stream");
    if (!(capsule = new_arrow_array_stream(&stream)))
        return NULL;
    /* A consumer may read on a thread that must not wait for the GIL. */
    changelog_reader_on_warning(reader, NULL, NULL);
    self->reader = NULL;
    thread = PyEval_SaveThread();
    status = changelog_reader_stream(reader, flags, stream, &error);
    PyEval_RestoreThread(thread);
    return unless_failed(capsule, status, &error);
}

static PyObject *export_stream(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    unsigned flags;
    PyObject *capsule;
    reader_state *self;

    if (!PyArg_ParseTuple(arguments, "IO", &flags, &capsule) || !(self = reader_enter(capsule)))
        return NULL;
    return reader_leave(self, stream_of(self, flags));
}

PyMethodDef arrow_methods[] = {
    {"records_schema", records_schema, METH_O, NULL},
    {"records_array", records_array, METH_O, NULL},
    {"fills", fills, METH_VARARGS, NULL},
    {"export_chunk", export_chunk, METH_VARARGS, NULL},
    {"export_stream", export_stream, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};
