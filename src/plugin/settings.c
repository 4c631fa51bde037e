#include "plugin/settings.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

enum { DATES = 1, INTERVALS = 2, FLOATS = 4, BYTES = 8, MONEY = 16, NAMES = 32, EVERYTHING = 63 };

const Settings naming_settings = NAMES;
const Settings all_settings = EVERYTHING;

static const struct {
    const char *name;
    const char *value;
    Settings group;
} canonical[] = {
    {"DateStyle", "ISO, MDY", DATES},         {"TimeZone", "UTC", DATES},
    {"IntervalStyle", "postgres", INTERVALS}, {"extra_float_digits", "3", FLOATS},
    {"bytea_output", "hex", BYTES},           {"lc_monetary", "C", MONEY},
    {"search_path", "pg_catalog", NAMES},     {"quote_all_identifiers", "off", NAMES},
};

static const struct {
    Oid type;
    Settings settings;
} known_types[] = {
    {BOOLOID, 0},
    {INT2OID, 0},
    {INT4OID, 0},
    {INT8OID, 0},
    {NUMERICOID, 0},
    {TEXTOID, 0},
    {VARCHAROID, 0},
    {BPCHAROID, 0},
    {NAMEOID, 0},
    {CHAROID, 0},
    {UUIDOID, 0},
    {JSONOID, 0},
    {JSONBOID, 0},
    {INETOID, 0},
    {CIDROID, 0},
    {MACADDROID, 0},
    {MACADDR8OID, 0},
    {BITOID, 0},
    {VARBITOID, 0},
    {OIDOID, 0},
    {XIDOID, 0},
    {XID8OID, 0},
    {LSNOID, 0},
    {TSVECTOROID, 0},
    {DATEOID, DATES},
    {TIMEOID, DATES},
    {TIMETZOID, DATES},
    {TIMESTAMPOID, DATES},
    {TIMESTAMPTZOID, DATES},
    {INTERVALOID, INTERVALS},
    {FLOAT4OID, FLOATS},
    {FLOAT8OID, FLOATS},
    {POINTOID, FLOATS},
    {BYTEAOID, BYTES},
    {MONEYOID, MONEY},
};

Settings settings_of_type(Oid type)
{
    check_stack_depth();
    type = getBaseType(type);
    for (size_t i = 0; i < lengthof(known_types); i++)
        if (known_types[i].type == type)
            return known_types[i].settings;
    switch (get_typtype(type)) {
    case TYPTYPE_ENUM:
        return 0;
    case TYPTYPE_RANGE:
        return settings_of_type(get_range_subtype(type));
    case TYPTYPE_MULTIRANGE:
        return settings_of_type(get_multirange_range(type));
    default:
        return type_is_array(type) ? settings_of_type(get_element_type(type)) : EVERYTHING;
    }
}

/* Even a setting that is already right is set, so that a reload of the configuration cannot move
 * it. */
void settings_pin(Settings needed, Settings *pinned)
{
    needed &= ~*pinned;
    for (size_t i = 0; needed && i < lengthof(canonical); i++)
        if (needed & canonical[i].group)
            set_config_option(canonical[i].name, canonical[i].value, PGC_USERSET, PGC_S_SESSION,
                              GUC_ACTION_LOCAL, true, 0, false);
    *pinned |= needed;
}
