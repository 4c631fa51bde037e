#include "capture/repair/causes.h"

#include <string.h>

#define BATCH_THEM "Do that less often, or leave the table out with the option exclude-tables."

static const cause_words words[CAUSES] = {
    [CAUSE_NONE] = {"none", "", ""},
    [CAUSE_UNIDENTIFIED] = {"no-identity", "an update or delete did not say which row it was for",
                            "Give the table a primary key, or REPLICA IDENTITY FULL."},
    [CAUSE_JOINED] = {"attached",
                      "it was attached or detached, and the stream does not move its rows",
                      "Attach a partition before you fill it."},
    [CAUSE_FILL] = {"forgotten-default",
                    "the server has forgotten what its older rows hold in an added column",
                    "Let capture see a new column before VACUUM FULL or CLUSTER."},
    [CAUSE_RETYPED] = {"retyped", "a column's new type has changed the text of its values",
                       BATCH_THEM},
    [CAUSE_RELABELLED] = {"relabelled",
                          "an enum's label or a composite type has changed the text of its values",
                          BATCH_THEM},
    [CAUSE_SELECTION] = {"selection", "the options now select other rows or columns of it",
                         "Keep the table's name and its publications as they are."},
    [CAUSE_COUNT] = {"unsent-rows", "its rows changed while it was unlogged or not selected",
                     "Keep the table logged and selected while it is written to."},
    [CAUSE_UNSENT_VALUE] = {"unsent-value", "a row came without one of its large values",
                            "Give the table REPLICA IDENTITY FULL."},
    [CAUSE_OUTDATED_COPY] = {"outdated-copy", "it was altered during its copy", BATCH_THEM},
    [CAUSE_LEDGER_LOST] = {"ledger-lost", "capture has lost its record of the log's tables",
                           "Check the disk that the log is on."},
    [CAUSE_REWRITTEN] = {"rewritten", "it was rewritten, and pgoutput does not send those rows",
                         BATCH_THEM},
    [CAUSE_UNSURE_COLUMNS] =
        {"unsure-columns", "pgoutput does not say which of its columns a change was for",
         "Add and drop columns in separate steps, and let capture run between them."},
    [CAUSE_UNSENT_GENERATED] =
        {"unsent-generated",
         "pgoutput does not send a generated column, and capture could not compute it",
         "Give the table REPLICA IDENTITY FULL, or leave the column out with the option "
         "exclude-columns."},
    [CAUSE_LOST_PARTITION] = {"lost-partition",
                              "a partition was dropped, detached or emptied, and pgoutput does not "
                              "say which rows it had",
                              "Turn publish_via_partition_root off in the publication."},
    [CAUSE_UNKEPT] = {"unkept-rows", "--whole-rows does not have all its rows",
                      "Give the table REPLICA IDENTITY FULL, or leave it out of --whole-rows."},
    [CAUSE_CREATED] = {"created", "it is new, and the log has not described it", ""},
    [CAUSE_ALTERED] = {"altered", "its name, columns or key are not those in the log", ""},
    [CAUSE_MOVED] = {"moved", "it was attached or detached", ""},
    [CAUSE_DROPPED] = {"dropped", "it was dropped, or is no longer selected", ""},
    [CAUSE_EXCLUSION] = {"exclusion", "exclude-columns no longer fits it, so a column could leak",
                         "Name the column and its table as they are called now, and run capture "
                         "once with --change-options."},
    [CAUSE_UNWATCHED] = {"unwatched", "", ""},
};

const cause_words *words_for(repair_cause cause)
{
    return &words[cause];
}

repair_cause cause_named(const char *name)
{
    for (int cause = 0; cause < CAUSES; cause++)
        if (strcmp(words[cause].name, name) == 0)
            return (repair_cause)cause;
    return CAUSE_NONE;
}
