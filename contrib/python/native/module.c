/* The module, and what all its parts use. */
#include "native.h"

#include "common/duration.h"
#include "common/memory.h"

PyObject *text_object(const char *text)
{
    return text ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "backslashreplace")
                : Py_NewRef(Py_None);
}

static PyObject *raise_with(changelog_status code, const char *message, const char *hint,
                            uint64_t offset)
{
    PyObject *module = PyImport_ImportModule("pg_changelog.errors");
    PyObject *error =
        module ? PyObject_CallMethod(module, "Error", "iNNK", (int)code, text_object(message),
                                     text_object(hint), (unsigned long long)offset)
               : NULL;

    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    Py_XDECREF(module);
    return NULL;
}

PyObject *raise_error(const changelog_error *error)
{
    return raise_with(error->code, error->message, error->hint, error->offset);
}

PyObject *raise_usage(const char *message)
{
    return raise_with(CHANGELOG_ERROR_USAGE, message, "", 0);
}

static int fill_module(PyObject *module)
{
    PyMethodDef *parts[] = {reader_methods, table_methods, arrow_methods, parser_methods,
                            record_methods};

    for (size_t i = 0; i < CL_LENGTH(parts); i++)
        if (PyModule_AddFunctions(module, parts[i]) < 0)
            return -1;
    if (PyModule_AddIntMacro(module, CHANGELOG_DELTA_TYPES) < 0 ||
        PyModule_AddIntMacro(module, CHANGELOG_NO_BEFORE_IMAGE) < 0 ||
        PyModule_AddIntMacro(module, CHANGELOG_LEAVE_OUT) < 0 ||
        PyModule_AddStringMacro(module, CL_AMBIGUOUS_UNIT) < 0)
        return -1;
    return PyModule_AddStringConstant(module, "VERSION", changelog_version());
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
    static PyModuleDef_Slot slots[] = {{Py_mod_exec, (void *)fill_module}, {0, NULL}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "pg_changelog._native",
                                     .m_slots = slots};

    return PyModuleDef_Init(&definition);
}
