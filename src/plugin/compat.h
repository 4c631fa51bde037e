/* Every difference between the supported versions of PostgreSQL. */
#ifndef PG_CHANGELOG_COMPAT_H
#define PG_CHANGELOG_COMPAT_H

#include "postgres.h"

#if PG_VERSION_NUM < 140000
#error "pg_changelog needs PostgreSQL 14 or later"
#endif

#include "access/htup_details.h"
#include "access/xlog.h"
#include "catalog/pg_publication.h"
#include "catalog/pg_publication_rel.h"
#include "replication/logical.h"
#include "replication/reorderbuffer.h"
#include "replication/syncrep.h"
#include "rewrite/rewriteHandler.h"
#include "utils/rel.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#if PG_VERSION_NUM >= 150000
#include "access/xlogrecovery.h"
#endif
#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

/* Only START_REPLICATION sets update_progress. */
#define is_replicating(ctx) ((ctx)->update_progress != NULL)
#define has_synchronous_standbys() (SyncRepStandbyNames && *SyncRepStandbyNames)
/* The first member of Port, whose header would make the build need GSSAPI's and OpenSSL's. */
#define client_socket() (*(pgsocket *)MyProcPort)

#if PG_VERSION_NUM >= 170000
#define change_tuple(stored) (stored)
#define interval_is_infinite(interval) INTERVAL_NOT_FINITE(interval)
#else
#define change_tuple(stored) ((stored) ? &(stored)->tuple : NULL)
#define interval_is_infinite(interval) false
#endif

#if PG_VERSION_NUM >= 160000
#define relation_storage(relation) ((relation)->rd_locator.relNumber)
/* The server reports progress by itself during a long transaction. */
#define PLUGIN_REPORTS_PROGRESS false
#else
#define relation_storage(relation) ((relation)->rd_node.relNode)
#define PLUGIN_REPORTS_PROGRESS true
#endif

#if PG_VERSION_NUM >= 180000
#define attribute_is_virtual(attribute) ((attribute)->attgenerated == ATTRIBUTE_GENERATED_VIRTUAL)
#define attribute_is_not_null(tuple, index)                                                        \
    (TupleDescCompactAttr(tuple, index)->attnullability == ATTNULLABLE_VALID)
#define counts_generated_columns(publication)                                                      \
    ((publication)->pubgencols_type == PUBLISH_GENCOLS_STORED)
#define expand_virtual_columns(node, relation) expand_generated_columns_in_expr(node, relation, 1)
#else
#define attribute_is_virtual(attribute) false
#define attribute_is_not_null(tuple, index) (TupleDescAttr(tuple, index)->attnotnull)
#define counts_generated_columns(publication) (PG_VERSION_NUM < 160000)
#define expand_virtual_columns(node, relation) (node)
#endif

#if PG_VERSION_NUM >= 150000
#define txn_time(txn) ((txn)->xact_time.commit_time)
#define update_progress(ctx, skipped) OutputPluginUpdateProgress(ctx, skipped)
#define SERVER_REPORTS_SKIPPED_COMMITS true
#define flushed_wal() GetFlushRecPtr(NULL)
#define PUBLICATION_CACHES PUBLICATIONOID, PUBLICATIONRELMAP, PUBLICATIONNAMESPACEMAP
#define schema_publications(namespace) GetSchemaPublications(namespace)
#define PUBLISHED_FILTER Anum_pg_publication_rel_prqual
#define PUBLISHED_COLUMNS Anum_pg_publication_rel_prattrs
#else
#define txn_time(txn) ((txn)->commit_time)
#define update_progress(ctx, skipped) OutputPluginUpdateProgress(ctx)
#define SERVER_REPORTS_SKIPPED_COMMITS false
#define flushed_wal() GetFlushRecPtr()
#define PUBLICATION_CACHES PUBLICATIONOID, PUBLICATIONRELMAP
#define schema_publications(namespace) NIL
#define PUBLISHED_FILTER InvalidAttrNumber
#define PUBLISHED_COLUMNS InvalidAttrNumber
#endif

#endif
