/*
 * From PostgreSQL's text form of a value to Debezium's JSON. Working from text lets one function
 * serve a column and the elements of an array.
 */
#ifndef DEBEZIUM_CONVERT_H
#define DEBEZIUM_CONVERT_H

#include "common/program/text.h"

/*
 * `text` is as the plugin pins it, and `modifier` is the typmod. False means that Debezium's type
 * cannot hold the value; the caller then drops whatever was appended.
 */
typedef bool json_converter(cl_buffer *out, const char *text, int32_t modifier);

json_converter convert_bool, convert_integer, convert_float;
json_converter convert_decimal, convert_variable_decimal, convert_money;
json_converter convert_date, convert_time, convert_timetz, convert_timestamp, convert_timestamptz;
json_converter convert_interval;
json_converter convert_string, convert_bytea, convert_bits, convert_point, convert_hstore;

/* Only for one dimension that is counted from 1. */
bool convert_array(cl_buffer *out, const char *text, json_converter *element, int32_t modifier);

static inline bool counts_milliseconds(int32_t modifier)
{
    return modifier >= 0 && modifier <= 3;
}

static inline int numeric_precision(int32_t modifier)
{
    return (modifier - 4) >> 16;
}

/* Eleven bits with a sign. */
static inline int numeric_scale(int32_t modifier)
{
    return (((modifier - 4) & 0x7FF) ^ 0x400) - 0x400;
}

#endif
