/* What changes a table's rows without showing in its description: its selection, and its types. */
#ifndef CAPTURE_TRAITS_H
#define CAPTURE_TRAITS_H

#include "capture/repair/watch.h"

/* Marks the table as due or doubted if the look differs from the last, and remembers this one. */
void traits_judge(ledger *book, ledger_table *table, const catalog_table *now, const look *seen);
/* Only remembers it. */
void traits_survey(ledger *book, ledger_table *table, const catalog_table *now,
                   const server_catalog *found);
/* Whether the table's description would show a column that is meant to be excluded. */
bool traits_would_leak(const ledger_table *table, const catalog_table *now);

#endif
