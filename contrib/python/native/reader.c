/* Readers, as capsules. Whatever may wait for a disk lets go of the GIL. */
#include "native.h"

#define SOURCE "pg_changelog.source"

reader_state *reader_enter(PyObject *capsule)
{
    reader_state *self = PyCapsule_GetPointer(capsule, SOURCE);

    if (self && (self->busy || !self->reader)) {
        raise_usage(self->busy ? "the reader is in use by another call" : "the reader is closed");
        return NULL;
    }
    if (self)
        self->busy = true;
    return self;
}

PyObject *reader_leave(reader_state *self, PyObject *result)
{
    self->busy = false;
    return result;
}

static PyObject *finish(reader_state *self, changelog_status status, const changelog_error *error)
{
    return reader_leave(self, status < 0 ? raise_error(error) : PyBool_FromLong(!status));
}

static void close_source(reader_state *self)
{
    changelog_exporter_free(self->exporter);
    changelog_reader_free(self->reader);
    if (self->subscriber)
        changelog_subscriber_close(self->subscriber);
    converter_clear(&self->converter);
    Py_XDECREF(self->names);
    PyMem_Free((void *)self->name_texts);
    *self = (reader_state){.position = self->position};
}

static void destroy(PyObject *capsule)
{
    reader_state *self = PyCapsule_GetPointer(capsule, SOURCE);

    close_source(self);
    PyMem_Free(self);
}

static void warn(void *Py_UNUSED(context), const char *message)
{
    PyGILState_STATE state = PyGILState_Ensure();

    if (PyErr_WarnFormat(PyExc_UserWarning, 2, "%s", message) < 0)
        PyErr_WriteUnraisable(NULL);
    PyGILState_Release(state);
}

static PyObject *new_reader(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    converter given = {0};
    PyObject *capsule;
    reader_state *self;

    if (!PyArg_ParseTuple(arguments, "OOO!O", &given.change_type, &given.table_of, &PyTuple_Type,
                          &given.parsers, &given.time_of))
        return NULL;
    self = PyMem_Calloc(1, sizeof(*self));
    capsule = self ? PyCapsule_New(self, SOURCE, destroy) : PyErr_NoMemory();
    if (!self || !capsule) {
        PyMem_Free(self);
        return NULL;
    }
    self->converter = (converter){Py_NewRef(given.change_type),
                                  Py_NewRef(given.table_of),
                                  Py_NewRef(given.parsers),
                                  Py_NewRef(given.time_of),
                                  NULL,
                                  NULL};
    if (!(self->reader = changelog_reader_new())) {
        Py_DECREF(capsule);
        return PyErr_NoMemory();
    }
    changelog_reader_on_warning(self->reader, warn, NULL);
    return capsule;
}

/* The last converter of a format, so that nothing can fail after it. */
static int enter(PyObject *capsule, void *self)
{
    return (*(reader_state **)self = reader_enter(capsule)) != NULL;
}

static PyObject *set(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *name;
    const char *value;
    changelog_error error;
    reader_state *self;

    if (!PyArg_ParseTuple(arguments, "ssO&", &name, &value, enter, &self))
        return NULL;
    return finish(self, changelog_reader_set(self->reader, name, value, &error), &error);
}

static PyObject *add_input(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *path;
    int is_log;
    int follow;
    unsigned long long after;
    changelog_error error;
    reader_state *self;

    if (!PyArg_ParseTuple(arguments, "yppKO&", &path, &is_log, &follow, &after, enter, &self))
        return NULL;
    changelog_reader_resume(self->reader, self->position = after);
    if (!is_log)
        return finish(self, changelog_reader_add_file(self->reader, path, &error), &error);
    return finish(
        self, changelog_reader_add_log(self->reader, path, follow ? CHANGELOG_FOLLOW : 0, &error),
        &error);
}

static PyObject *feed(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *bytes;
    Py_ssize_t size;
    unsigned long long after;
    changelog_error error;
    reader_state *self;

    if (!PyArg_ParseTuple(arguments, "y#KO&", &bytes, &size, &after, enter, &self))
        return NULL;
    if (after > self->position)
        changelog_reader_resume(self->reader, self->position = after);
    return finish(self, changelog_reader_feed(self->reader, bytes, (size_t)size, &error), &error);
}

/* Returns the filters that the subscriber has, which are those given only if it is new. */
static PyObject *create_subscriber(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    enum { COUNT = 5 };
    const char *filters[2 * COUNT + 1] = {"tables",          NULL, "exclude-tables", NULL,
                                          "exclude-columns", NULL, "watch-columns",  NULL,
                                          "messages"};
    const char *path, *name;
    changelog_subscriber *subscriber;
    changelog_error error;
    PyObject *given;

    if (!PyArg_ParseTuple(arguments, "ysO!", &path, &name, &PyDict_Type, &given))
        return NULL;
    for (const char **pair = filters; *pair; pair += 2) {
        PyObject *value = PyDict_GetItemString(given, pair[0]);

        if (value && !PyArg_Parse(value, "s", &pair[1]))
            return NULL;
    }
    if (changelog_subscriber_open(path, name, CHANGELOG_CREATE, filters, &subscriber, &error) < 0)
        return raise_error(&error);

    PyObject *stored = PyDict_New();
    for (const char **pair = filters; *pair && stored; pair += 2) {
        PyObject *value = text_object(changelog_subscriber_filter(subscriber, pair[0]));

        if (!value || PyDict_SetItemString(stored, pair[0], value) < 0)
            Py_CLEAR(stored);
        Py_XDECREF(value);
    }
    changelog_subscriber_close(subscriber);
    return stored;
}

static PyObject *subscribe(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *path;
    const char *name;
    int follow;
    int move;
    unsigned long long after;
    changelog_status status;
    changelog_error error;
    PyThreadState *thread;
    reader_state *self;

    if (!PyArg_ParseTuple(arguments, "ysppKO&", &path, &name, &follow, &move, &after, enter, &self))
        return NULL;
    thread = PyEval_SaveThread();
    status =
        changelog_subscriber_open(path, name, CHANGELOG_CREATE, NULL, &self->subscriber, &error);
    if (status == CHANGELOG_OK && move)
        status = changelog_subscriber_move(self->subscriber, after, &error);
    if (status == CHANGELOG_OK) {
        self->position = changelog_subscriber_position(self->subscriber);
        status = changelog_reader_subscribe(self->reader, self->subscriber,
                                            follow ? CHANGELOG_FOLLOW : 0, &error);
    }
    PyEval_RestoreThread(thread);
    return finish(self, status, &error);
}

static PyObject *acknowledge(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    unsigned long long lsn;
    changelog_status status;
    changelog_error error;
    PyThreadState *thread;
    reader_state *self;

    if (!PyArg_ParseTuple(arguments, "KO&", &lsn, enter, &self))
        return NULL;
    if (!self->subscriber)
        return reader_leave(self, raise_usage("only a reader with a subscriber can acknowledge"));
    thread = PyEval_SaveThread();
    status = changelog_subscriber_acknowledge(self->subscriber, lsn, &error);
    PyEval_RestoreThread(thread);
    return finish(self, status, &error);
}

static PyObject *wait_for_more(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    int timeout_ms;
    changelog_status status;
    changelog_error error;
    PyThreadState *thread;
    reader_state *self;

    if (!PyArg_ParseTuple(arguments, "iO&", &timeout_ms, enter, &self))
        return NULL;
    thread = PyEval_SaveThread();
    status = changelog_reader_wait(self->reader, timeout_ms, &error);
    PyEval_RestoreThread(thread);
    return finish(self, status, &error);
}

changelog_status reader_advance(reader_state *self, changelog_change *change,
                                changelog_error *error)
{
    for (;;) {
        const changelog_transaction *transaction;
        changelog_status status = CHANGELOG_END;
        PyThreadState *thread;

        if (self->in_transaction)
            status = changelog_reader_next_change(self->reader, change, error);
        if (status != CHANGELOG_END)
            return status;
        if (self->in_transaction)
            self->position = changelog_reader_position(self->reader);
        thread = PyEval_SaveThread();
        status = changelog_reader_next(self->reader, &transaction, error);
        PyEval_RestoreThread(thread);
        self->in_transaction = status == CHANGELOG_OK;
        if (status > 0 && changelog_reader_position(self->reader) > self->position)
            self->position = changelog_reader_position(self->reader);
        if (status != CHANGELOG_OK)
            return status;
    }
}

static PyObject *next_change(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    reader_state *self = reader_enter(capsule);
    changelog_change change;
    changelog_status status;
    changelog_error error;

    if (!self)
        return NULL;
    if (self->exporter)
        return reader_leave(self, raise_usage("the reader's changes go to an exporter"));
    self->iterated = true;
    status = reader_advance(self, &change, &error);
    if (status == CHANGELOG_OK)
        return reader_leave(self, change_object(&self->converter, change));
    return reader_leave(self, status < 0 ? raise_error(&error) : Py_NewRef(Py_None));
}

static PyObject *position(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    const reader_state *self = PyCapsule_GetPointer(capsule, SOURCE);

    return self ? PyLong_FromUnsignedLongLong(self->position) : NULL;
}

static PyObject *source_field(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *name;
    reader_state *self;

    if (!PyArg_ParseTuple(arguments, "sO&", &name, enter, &self))
        return NULL;
    return reader_leave(self, text_object(changelog_reader_source(self->reader, name)));
}

static PyObject *close_reader(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    reader_state *self = PyCapsule_GetPointer(capsule, SOURCE);

    if (!self || (self->reader && !reader_enter(capsule)))
        return NULL;
    close_source(self);
    return Py_NewRef(Py_None);
}

static PyObject *log_state(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *path;
    changelog_error error;
    changelog_log *log;
    PyObject *state;

    if (!PyArg_ParseTuple(arguments, "y", &path))
        return NULL;
    if (changelog_log_open(path, &log, &error) != CHANGELOG_OK)
        return raise_error(&error);
    state =
        Py_BuildValue("KKKNNNNNNN", (unsigned long long)changelog_log_get(log, CHANGELOG_LOG_START),
                      (unsigned long long)changelog_log_get(log, CHANGELOG_LOG_LAST_LSN),
                      (unsigned long long)changelog_log_get(log, CHANGELOG_LOG_COMPLETE),
                      text_object(changelog_log_source(log, "system")),
                      text_object(changelog_log_source(log, "database")),
                      PyBool_FromLong(changelog_log_get(log, CHANGELOG_LOG_HAS_WRITER) != 0),
                      PyBool_FromLong(changelog_log_note(log, "no-snapshot") != NULL),
                      text_object(changelog_log_note(log, "system")),
                      text_object(changelog_log_note(log, "database")),
                      text_object(changelog_log_note(log, "shift")));
    changelog_log_close(log);
    return state;
}

PyMethodDef reader_methods[] = {
    {"new_reader", new_reader, METH_VARARGS, NULL},
    {"set_option", set, METH_VARARGS, NULL},
    {"add_input", add_input, METH_VARARGS, NULL},
    {"feed", feed, METH_VARARGS, NULL},
    {"create_subscriber", create_subscriber, METH_VARARGS, NULL},
    {"subscribe", subscribe, METH_VARARGS, NULL},
    {"acknowledge", acknowledge, METH_VARARGS, NULL},
    {"wait", wait_for_more, METH_VARARGS, NULL},
    {"next_change", next_change, METH_O, NULL},
    {"position", position, METH_O, NULL},
    {"source_field", source_field, METH_VARARGS, NULL},
    {"close", close_reader, METH_O, NULL},
    {"log_state", log_state, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};
