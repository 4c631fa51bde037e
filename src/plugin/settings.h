/* Pins the settings that text forms depend on, so that values do not depend on the connection. */
#ifndef PG_CHANGELOG_SETTINGS_H
#define PG_CHANGELOG_SETTINGS_H

#include "plugin/compat.h"

/* A set of settings, as bits. */
typedef unsigned Settings;

/* Those that decide how the names of types are spelled. */
extern const Settings naming_settings;
/* Those of a type whose output function is not known. */
extern const Settings all_settings;

/* Those that the type's output function may read. */
Settings settings_of_type(Oid type);

/*
 * Pins those of `needed` that are not in `*pinned`, as SET LOCAL would. The server ends each piece
 * of decoding by aborting its transaction or subtransaction, which restores them, even on an error.
 */
void settings_pin(Settings needed, Settings *pinned);

#endif
