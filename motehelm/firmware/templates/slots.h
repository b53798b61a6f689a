/* The table has the slots in descending order of their values, and equal ones in ascending order. */

/* Return the slot for the frame with the index `frame_index` among those that the mote sends in a
 * round. The order repeats after MOTEHELM_SLOT_COUNT frames. */
static inline uint32_t motehelm_select_slot(uint32_t frame_index)
{
    uint32_t entry = frame_index % MOTEHELM_SLOT_COUNT;
    return motehelm_read_integer(entry * MOTEHELM_ENTRY_BYTES, MOTEHELM_ENTRY_BYTES);
}
