/* All of libchangelog. A program may instead include only the parts that it uses. */
#ifndef CHANGELOG_H
#define CHANGELOG_H

#include "changelog/arrow.h"
#include "changelog/log.h"
#include "changelog/reader.h"

#endif
