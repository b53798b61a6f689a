/* The table has a row for each visited state, in ascending order: its key, then the action. */
#define MOTEHELM_ROW_BYTES (4ul * MOTEHELM_KEY_LENGTH + 1)

/* Return the greedy action for the MOTEHELM_KEY_LENGTH elements of `key`, or -1 if the mote never
 * visited that state. Of equally good actions, it is the lowest. */
static inline int motehelm_find_action(const uint32_t *key)
{
    uint32_t low = 0, high = MOTEHELM_STATE_COUNT;
    while (low < high) {
        uint32_t row = low + (high - low) / 2, offset = row * MOTEHELM_ROW_BYTES;
        int order = 0;
        for (int element = 0; element < MOTEHELM_KEY_LENGTH && !order; element++, offset += 4) {
            uint32_t stored = motehelm_read_integer(offset, 4);
            order = (key[element] > stored) - (key[element] < stored);
        }
        if (order == 0)
            return motehelm_read_byte(offset);
        if (order < 0)
            high = row;
        else
            low = row + 1;
    }
    return -1;
}

/* Return the greedy action, or MOTEHELM_DEFAULT_ACTION in a state that the mote never visited. */
#ifdef MOTEHELM_STATE_IDS
/* `states` has the state of each mote in MOTEHELM_STATE_IDS, or MOTEHELM_UNKNOWN_STATE. */
static inline uint8_t motehelm_select_action(const uint32_t *states)
{
    int action = motehelm_find_action(states);
#else
static inline uint8_t motehelm_select_action(uint32_t state)
{
    int action = motehelm_find_action(&state);
#endif
    return (uint8_t)(action < 0 ? MOTEHELM_DEFAULT_ACTION : action);
}
