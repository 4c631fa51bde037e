#ifndef CL_CRC32C_H
#define CL_CRC32C_H

#include "common/memory.h"

/* Continues the checksum `crc`, which is 0 at first, over more bytes. */
uint32_t cl_crc32c(uint32_t crc, cl_span bytes);
/* The same without the processor's CRC instruction. */
uint32_t cl_crc32c_portable(uint32_t crc, cl_span bytes);

#endif
