/* The greedy policy that one mote learned with `$learner`, exported by motehelm.
 * C99, with no allocation and no static RAM. Include one mote's header in its firmware. */
#ifndef MOTEHELM_MOTE_${mote_index}_H
#define MOTEHELM_MOTE_${mote_index}_H

#include <stdint.h>

/* Ids are UTF-8. A list of ids ends with a null pointer, and takes no memory unless it is used. */
$constants

/* An AVR copies `const` data to RAM unless it is in program memory, and limits an array to 32 KiB. */
#ifdef __AVR__
#include <avr/pgmspace.h>
#define MOTEHELM_FLASH PROGMEM
#else
#define MOTEHELM_FLASH
#endif

#if defined(__AVR_HAVE_ELPM__)
#define MOTEHELM_LOAD(page, index) pgm_read_byte_far(pgm_get_far_address(page) + (index))
#elif defined(__AVR__)
#define MOTEHELM_LOAD(page, index) pgm_read_byte((page) + (index))
#else
#define MOTEHELM_LOAD(page, index) (page)[index]
#endif

$pages

static inline uint8_t motehelm_read_byte(uint32_t offset)
{
    uint16_t index = (uint16_t)(offset % ${page_bytes}u);
    switch (offset / ${page_bytes}u) {
$page_cases
    default: return 0;
    }
}

/* Read a little-endian integer from the table. */
static inline uint32_t motehelm_read_integer(uint32_t offset, uint8_t byte_count)
{
    uint32_t value = 0;
    while (byte_count--)
        value = value << 8 | motehelm_read_byte(offset + byte_count);
    return value;
}

$functions
#endif
