/* The table has an entry for each destination: the next hop's index plus 1, or 0. */
#define MOTEHELM_NO_ROUTE (-1)

/* Return the next hop, as an index into MOTEHELM_NEIGHBOUR_IDS. `destination` is 0 for the sinks,
 * or an index into MOTEHELM_DESTINATION_IDS if that is defined. It is MOTEHELM_NO_ROUTE if the mote
 * has no route, if it is the destination, or if `destination` is out of range. */
static inline int32_t motehelm_select_next_hop(uint32_t destination)
{
    if (destination >= MOTEHELM_DESTINATION_COUNT)
        return MOTEHELM_NO_ROUTE;
    return (int32_t)motehelm_read_integer(destination * MOTEHELM_ENTRY_BYTES, MOTEHELM_ENTRY_BYTES) - 1;
}
