/* A reader's changes as records for Kinesis: Kafka's messages, with their key and headers inside.
 */
#include "native.h"

#include "sink/debezium/json.h"
#include "sink/debezium/messages.h"

enum { LONGEST_KEY = 256, KEPT_OF_LONG_KEY = 200 };

typedef struct gathering {
    PyObject *list;
    size_t bytes;
    cl_buffer key, data;
} gathering;

/* The table's name and the row's key. If that is too long, a hash stands for its end. */
static void set_partition_key(cl_buffer *key, const sink_message *next)
{
    const changelog_table *table = changelog_change_table(next->change);

    key->size = 0;
    if (next->kind == MESSAGE_OF_TABLE)
        text_format(key, "%s.%s", changelog_table_schema(table, CHANGELOG_REPORTED),
                    changelog_table_name(table, CHANGELOG_REPORTED));
    else
        text_add(key, next->kind == MESSAGE_OF_DDL ? "ddl" : "message");
    text_add_bytes(key, next->key->text, next->key->size);
    if (key->size > LONGEST_KEY) {
        unsigned long long whole = text_digest(key);

        for (key->size = KEPT_OF_LONG_KEY; (key->data[key->size] & 0xC0) == 0x80;)
            key->size--;
        text_format(key, "%016llX", whole);
    }
}

static void set_data(cl_buffer *data, const sink_message *next)
{
    data->size = 0;
    text_add_bytes(data, next->value->text, next->value->size - 1);
    text_add(data, ",\"key\":");
    if (next->key->size > 0 && next->kind != MESSAGE_OF_DDL)
        text_add_bytes(data, next->key->text, next->key->size);
    else
        text_add(data, "null");
    text_add(data, ",\"headers\":{");
    for (size_t i = 0; i < next->headers->count; i++) {
        cl_span value = header_value(next->headers, i);

        json_add_member(data, next->headers->names[i]);
        json_add_string(data, (const char *)value.data, value.size);
    }
    text_add(data, "}}");
}

static changelog_status take(void *context, const sink_message *next, changelog_error *error)
{
    gathering *all = context;
    changelog_op op = changelog_change_op(next->change);
    bool adds_keyless =
        next->key->size == 0 && (op == CHANGELOG_INSERT || op == CHANGELOG_SNAPSHOT);

    if (next->value == NULL)
        return CHANGELOG_OK;
    set_partition_key(&all->key, next);
    set_data(&all->data, next);
    all->bytes += all->data.size;

    unsigned long long lsn =
        changelog_transaction_lsn(changelog_batch_transaction(next->change.batch));
    PyObject *record = Py_BuildValue(
        "Ny#KN", PyUnicode_DecodeUTF8(all->key.text, (Py_ssize_t)all->key.size, "replace"),
        all->data.text, (Py_ssize_t)all->data.size, lsn, PyBool_FromLong(adds_keyless));
    int failed = record == NULL || PyList_Append(all->list, record) < 0;

    Py_XDECREF(record);
    return failed ? cl_fail_memory(error) : CHANGELOG_OK;
}

static PyObject *render_records(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    message_options chosen = {.format = FORMAT_DEBEZIUM};
    gathering all = {0};
    changelog_status status = CHANGELOG_OK;
    changelog_change change;
    changelog_error error;
    Py_ssize_t most;
    int decimal_strings;
    PyObject *capsule;
    reader_state *self;

    if (!PyArg_ParseTuple(arguments, "nsspO", &most, &chosen.prefix, &chosen.database,
                          &decimal_strings, &capsule) ||
        !(self = reader_enter(capsule)))
        return NULL;
    if (!(all.list = PyList_New(0)))
        return reader_leave(self, NULL);
    chosen.decimal_strings = decimal_strings;

    message_writer writer = {.chosen = &chosen, .send = take, .context = &all};
    while (status == CHANGELOG_OK && all.bytes < (size_t)most)
        if ((status = reader_advance(self, &change, &error)) == CHANGELOG_OK)
            status = messages_send(&writer, change, &error);
    messages_free(&writer);
    cl_buffer_free(&all.key);
    cl_buffer_free(&all.data);
    if (status >= 0)
        return reader_leave(self, Py_BuildValue("NN", all.list, PyBool_FromLong(status > 0)));
    Py_DECREF(all.list);
    return reader_leave(self, raise_error(&error));
}

PyMethodDef record_methods[] = {
    {"render_records", render_records, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};
